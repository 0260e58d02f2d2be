// The document as lines of text with its controls marked, in one string, so that it can be masked in one pass:
//   lines  SECTION  the surroundings of controls, one a line  SECTION  the next free ref  SECTION  "cut" or nothing
// A control is OPEN ref, role, name, states, value, options, key, surroundings CLOSE, with FIELD between them.

const [OPEN, CLOSE, SECTION, FIELD, ITEM] = ["\x01", "\x02", "\x03", "\x04", "\x05"];
const BREAK = "\n";
const MAX_CHARS = 600_000;
const MAX_NAME_CHARS = 150; // With more text than this, a control is shown as a mark followed by its text.
const MAX_CELL_CHARS = 600; // With more, the table is there for layout.
const MAX_SURROUNDING_TOKENS = 80;
const UNSEEN = ["script", "style", "noscript", "template", "head", "datalist", "title", "desc", "defs"];
const SEALED = [...FIELDS, "iframe", "frame", "embed", "object", "canvas", "img"];

const refs = new WeakMap();
const elements = new Map();

const isText = (token) => typeof token === "string";
const textOf = (tokens) => tidy(tokens.map((token) => (isText(token) ? token : ` ${token.name} `)).join(""));
const isDrawn = (element) => element.checkVisibility({ visibilityProperty: true });

function hasArea(element) {
  const box = element.getBoundingClientRect();
  return box.width > 1 && box.height > 1;
}

// Styled check boxes hide the real one, and are clicked through its label.
function standIn(element) {
  if (!["checkbox", "radio"].includes(element.type)) return null;
  const style = getComputedStyle(element);
  if (isDrawn(element) && hasArea(element) && style.opacity !== "0" && style.clip === "auto") return null;
  return [...(element.labels ?? [])].find(isDrawn) ?? null;
}

function isFolded(element, style) {
  if (style.display === "none" || style.contentVisibility === "hidden" || element.inert === true) return true;
  const clipped = style.overflowY === "hidden" && !["inline", "contents"].includes(style.display);
  return clipped && element.offsetHeight === 0 && element !== document.body && element !== document.documentElement;
}

function scrolls(element, style) {
  const own = element !== document.documentElement && /auto|scroll/.test(style.overflowY);
  return own && element.scrollHeight > element.clientHeight + 20;
}

class Outline {
  tokens = []; // Text, BREAK and controls.
  surroundings = [];
  chars = 0;
  depthInCell = 0;

  text(node, style) {
    if (style.visibility !== "visible") return;
    const data = node.data.slice(0, MAX_CHARS);
    const lines = style.whiteSpace.startsWith("pre") ? data.split("\n") : [data];
    this.chars += data.length;
    this.tokens.push(lines.map(spaced).join(BREAK));
  }

  node(node, parentStyle) {
    if (this.chars >= MAX_CHARS) return;
    if (node.nodeType === Node.TEXT_NODE) return this.text(node, parentStyle);
    if (node.nodeType !== Node.ELEMENT_NODE || UNSEEN.includes(node.localName)) return;
    const style = getComputedStyle(node);
    if (node.localName === "input" && standIn(node)) return;
    // File inputs are nearly always hidden behind a button, and can be used all the same.
    if (node.localName === "input" && node.type === "file") return this.control(node, "file");
    if (isFolded(node, style)) return;
    if (node.localName === "br") return this.tokens.push(BREAK);

    const block = !/^(inline|contents|ruby)/.test(style.display) || node.localName === "text";
    const inRow = /flex/.test(parentStyle?.display) && parentStyle.flexDirection === "row" && !node.childElementCount;
    const edge = block && !inRow ? BREAK : style.display === "inline" || style.display === "contents" ? "" : " ";
    this.tokens.push(edge);
    const start = this.tokens.length;
    this.element(node, style, parentStyle);
    if (block) this.surround(start);
    if (/^h[1-6]$/.test(node.localName) && this.tokens.length > start) this.tokens.splice(start, 0, "# ");
    if (node.localName === "dialog" || /^(alert)?dialog$/.test(node.role)) this.tokens.splice(start, 0, "[dialog]\n");
    if (/^(del|s|strike)$/.test(node.localName)) {
      this.tokens.splice(start, 0, "~~"); // An old price must not read as the present one.
      this.tokens.push("~~");
    }
    this.tokens.push(edge);
  }

  element(element, style, parentStyle) {
    const visible = style.visibility === "visible";
    const role = visible ? roleOf(element) : null;
    if (SEALED.includes(element.localName) || (role === "textbox" && element.isContentEditable)) {
      const kind = role ?? (visible && clickability(element, style, parentStyle) ? "clickable" : null);
      if (kind && (kind === "textbox" || hasArea(element))) this.control(element, kind);
      return;
    }
    const start = this.tokens.length;
    if (element.localName === "tr" || element.getAttribute("role") === "row") this.row(element, style);
    else this.children(element, style);

    if (element.localName === "label" && element.control && visible) return this.label(element, start);
    const clickable = visible && !role && clickability(element, style, parentStyle);
    if (role || clickable) this.enclose(element, role ?? "clickable", start, clickable !== "maybe");
    else if (scrolls(element, style)) this.control(element, "scrollable", "", start);
  }

  children(element, style) {
    const shut = element.localName === "details" && !element.open;
    for (const child of childrenOf(element)) if (!shut || child.localName === "summary") this.node(child, style);
  }

  row(row, style) {
    const cells = [];
    this.depthInCell++;
    for (const child of childrenOf(row)) {
      const start = this.tokens.length;
      if (child.nodeType === Node.ELEMENT_NODE) this.node(child, style);
      if (this.tokens.length > start) cells.push(this.tokens.splice(start));
    }
    this.depthInCell--;
    const layout = row.querySelector("tr") || cells.some((cell) => textOf(cell).length > MAX_CELL_CHARS);
    cells.forEach((cell, index) => {
      if (index && !layout) this.tokens.push(ITEM);
      for (const token of cell) this.tokens.push(isText(token) && !layout ? token.replaceAll(BREAK, " ") : token);
    });
  }

  // A label's words are its control's name, so they are not said twice.
  label(label, start) {
    const control = label.control;
    const hidden = standIn(control) === label;
    if (!FIELDS.includes(control.localName) || !(hidden || isDrawn(control))) return;
    const inside = this.tokens.splice(start);
    const named = givenName(control).includes(textOf(inside.filter(isText)));
    if (hidden) this.control(control, roleOf(control));
    for (const token of inside) if (!named || !isText(token)) this.tokens.push(token);
  }

  // A control takes the place of what it holds, if that is little more than its name. Otherwise it goes before it.
  enclose(element, role, start, sure) {
    const inside = this.tokens.slice(start);
    const controls = inside.filter((token) => !isText(token) && token.role !== "img");
    const lines = inside.filter(isText).join("").split(BREAK).filter(tidy).length;
    const length = textOf(inside).length;
    const nested = controls.some((control) => control.real);
    const isRow = element.localName === "tr" || inside.includes(ITEM);
    const wrapsLink = role !== "clickable" && !lines && controls.length === 1 && controls[0].role === "link";
    const simple = sure ? !nested && controls.length <= 1 : !controls.length && lines < 3;
    if (!isRow && length <= MAX_NAME_CHARS && (simple || wrapsLink)) {
      if (!length && !hasArea(element)) return;
      this.tokens.length = start;
      this.control(element, role, textOf(inside.filter((token) => isText(token) || token.worded)));
    } else if (sure || (lines && (isRow || (!nested && length <= MAX_CELL_CHARS)))) {
      this.control(element, role, null, start);
    } else if (scrolls(element, getComputedStyle(element))) {
      this.control(element, "scrollable", "", start);
    }
  }

  // With `text` null, the control's own text follows it in the outline.
  control(element, role, text = "", at = this.tokens.length) {
    const given = givenName(element);
    const name = text === null ? given : given || text || fallbackName(element, role);
    const real = !["clickable", "scrollable"].includes(role);
    const shown = given && text && !given.includes(text) ? text : "";
    this.chars += name.length + 20;
    this.tokens.splice(at, 0, { element, role, name, shown, real, worded: Boolean(given || text) || role === "img" });
  }

  // What tells one "Open" from another: the words of its row, or of the smallest block that has any.
  surround(start) {
    if (this.depthInCell || this.tokens.length - start > MAX_SURROUNDING_TOKENS) return;
    const inside = this.tokens.slice(start);
    const orphans = inside.filter((token) => !isText(token) && token.around === undefined);
    if (!orphans.length || !inside.some((token) => isText(token) && token.trim())) return;
    const pieces = inside.map((token) => (isText(token) ? token : ` ${token.name} `)).join("");
    this.surroundings.push(pieces.split(/[\n\x05]/).map(tidy).filter(Boolean).join(ITEM));
    for (const orphan of orphans) orphan.around = this.surroundings.length - 1;
  }
}

// While a modal dialog is open, nothing behind it can be used.
function rootOf() {
  const modals = [...document.querySelectorAll("dialog:modal")];
  const inFront = (modal) => {
    const box = modal.getBoundingClientRect();
    return isDrawn(modal) && modal.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
  };
  return modals.findLast(inFront) ?? document.documentElement;
}

function outline(nextRef) {
  const found = new Outline();
  const root = rootOf();
  if (root) found.node(root, null);
  for (const [ref, element] of elements) if (!element.deref()) elements.delete(ref);

  function marked({ element, role, name, shown, around }) {
    if (!refs.has(element)) {
      refs.set(element, `e${nextRef++}`);
      elements.set(refs.get(element), new WeakRef(element));
    }
    const [states, options] = [statesOf(element).join(" "), optionsOf(element).join(ITEM)];
    const value = valueOf(element, role) || shown;
    const fields = [refs.get(element), role, name, states, value, options, keyOf(element), around ?? ""];
    return ` ${OPEN}${fields.join(FIELD)}${CLOSE} `;
  }
  const lines = found.tokens.map((token) => (isText(token) ? token : marked(token))).join("");
  const compact = lines.replace(/ +/g, " ").replace(/ ?\n[ \n]*/g, BREAK).replace(/ ?\x05 ?/g, ITEM).trim();
  const sections = [compact, found.surroundings.join(BREAK), nextRef, found.chars >= MAX_CHARS ? "cut" : ""];
  return sections.join(SECTION);
}
