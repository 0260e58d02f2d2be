// What an element is, what it is called and what state it is in. Nothing is cut short here: text is masked first,
// outside the page.

const CONTROL_ROLES = new Set(
  ("button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem " +
    "textbox searchbox combobox slider spinbutton").split(" "),
);
const INPUT_ROLES = {
  button: "button", submit: "button", reset: "button", image: "button", checkbox: "checkbox", radio: "radio",
  range: "slider", number: "spinbutton", search: "searchbox", file: "file",
};
const TAG_ROLES = {
  button: "button", summary: "button", textarea: "textbox", canvas: "canvas",
  iframe: "frame", frame: "frame", embed: "document", object: "document",
};
const TELLING_TYPES = ["password", "date", "time", "datetime-local", "month", "week", "color"];
const LISTS = ["ul", "ol", "tbody"];
const MAX_CLASSES = 2; // The last ones tend to say the most.
const FIELDS = ["input", "textarea", "select"];

// Control characters are ours, to mark up the outline; the invisible ones could split a secret.
const spaced = (text) => String(text ?? "").replace(/[\u00ad\u200b\ufeff]/g, "").replace(/[\s\x00-\x1f]+/g, " ");
const tidy = (text) => spaced(text).trim();

function roleOf(element) {
  const tag = element.localName;
  const given = element.getAttribute("role")?.trim().split(" ")[0];
  if (tag === "select") return element.multiple || element.size > 1 ? "listbox" : "combobox";
  if (CONTROL_ROLES.has(given)) return given;
  if (tag === "input") return element.type === "hidden" ? null : (INPUT_ROLES[element.type] ?? "textbox");
  if (tag === "a" && element.hasAttribute("href")) return "link";
  if (tag === "img" && tidy(element.alt)) return "img";
  if (element.isContentEditable && !element.parentElement?.isContentEditable) return "textbox";
  return Object.hasOwn(TAG_ROLES, tag) ? TAG_ROLES[tag] : null;
}

// "sure", or "maybe" for an element that may only be listening on behalf of those inside it.
function clickability(element, style, parentStyle) {
  if (element === document.body || element === document.documentElement) return null;
  if (style.cursor !== parentStyle?.cursor && /pointer|move|grab|resize/.test(style.cursor)) return "sure";
  if (element.getAttribute("draggable") === "true") return "sure";
  if (LISTS.includes(element.localName)) return null;
  // A list listens for its items.
  const list = LISTS.includes(element.parentElement?.localName) && element.parentElement;
  return isHandled(element) || (list && isHandled(list)) || element.getAttribute("tabindex") === "0" ? "maybe" : null;
}

const isHandled = (element) => listening.has(element) || element.onclick || element.onmousedown || element.ondblclick;

function wordsOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.nodeType !== Node.ELEMENT_NODE || [...FIELDS, "script", "style"].includes(node.localName)) return "";
  return [...childrenOf(node)].map(wordsOf).join("");
}

function givenName(element) {
  const root = element.getRootNode();
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const named = ids.map((id) => root.getElementById(id)).filter(Boolean);
  const labels = FIELDS.includes(element.localName) ? [...(element.labels ?? [])] : [];
  return (
    tidy(named.map(wordsOf).join(" ")) ||
    tidy(element.getAttribute("aria-label")) ||
    tidy(labels.map(wordsOf).join(" "))
  );
}

function fallbackName(element, role) {
  if (element.localName === "input" && role === "button") return tidy(element.value || element.alt || element.type);
  const said = ["alt", "placeholder", "title"].map((name) => tidy(element.getAttribute(name))).find(Boolean);
  if (said || FIELDS.includes(element.localName)) return said || keyOf(element);
  if (["frame", "scrollable", "textbox"].includes(role)) return "";
  return tidy(element.querySelector("title")?.textContent) || looksOf(element);
}

// For an icon, the words that its makers used are all there is to go by.
function looksOf(element) {
  const inner = element.querySelector("img, use, i, svg, span");
  const clues = [element, inner].filter(Boolean).flatMap((one) => {
    const source = one.getAttribute("src") ?? one.getAttribute("href") ?? one.getAttribute("data");
    const classes = [...one.classList].slice(-MAX_CLASSES);
    return [one.getAttribute("aria-label"), one.id, ...classes, !source?.startsWith("data:") && source];
  });
  if (element instanceof SVGGeometryElement) clues.push(element.localName, element.getAttribute("fill"));
  else clues.push(element.style?.backgroundColor);
  return tidy(clues.filter(Boolean).join(" "));
}

const keyOf = (element) => tidy(element.getAttribute("name") || element.getAttribute("id"));

function statesOf(element) {
  const aria = (name) => element.getAttribute(`aria-${name}`);
  const expanded = element.localName === "summary" ? String(element.parentElement.open) : aria("expanded");
  return [
    element.localName === "input" && TELLING_TYPES.includes(element.type) && element.type,
    (element.checked === true || aria("checked") === "true" || aria("pressed") === "true") && "checked",
    aria("selected") === "true" && "selected",
    expanded === "true" && "expanded",
    expanded === "false" && "collapsed",
    (element.matches(":disabled") || aria("disabled") === "true") && "disabled",
    element.readOnly === true && "readonly",
    (element.matches(":user-invalid") || aria("invalid") === "true") && "invalid",
  ].filter(Boolean);
}

function valueOf(element, role) {
  const tag = element.localName;
  if (["button", "checkbox", "radio", "switch"].includes(role)) return "";
  if (tag === "select") return [...element.selectedOptions].map((option) => tidy(option.label)).join(", ");
  if (role === "file") return [...element.files].map((file) => tidy(file.name)).join(", ");
  const value = FIELDS.includes(tag) ? element.value : element.isContentEditable ? element.innerText : "";
  if (value && isSecret(element)) return "***";
  return tidy(value || element.getAttribute("aria-valuetext") || element.getAttribute("aria-valuenow"));
}

function optionsOf(element) {
  if (element.localName !== "select") return [];
  const offered = [...element.options].filter((option) => !option.disabled && !option.hidden);
  return offered.map((option) => tidy(option.label));
}

function addressOf(element) {
  const address = element.currentSrc || element.src || element.href || element.data;
  return typeof address === "string" ? address : "";
}
