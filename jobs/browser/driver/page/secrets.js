// Putting a secret in a field, keeping it there, and saying where on the screen each piece of text is.

const holdingSecrets = new WeakSet();
const isSecret = (element) => holdingSecrets.has(element) || element.type === "password";
let inserting = false;

// One synchronous step in the field's own document. Keystrokes would go wherever the focus had moved to.
function typeSecret(field, hostname, secret) {
  if (location.hostname !== hostname || field.ownerDocument !== document) return "moved";
  if (!["input", "textarea"].includes(field.localName) || !field.matches(":read-write")) return "unfit";
  if (field.maxLength >= 0 && field.maxLength < secret.length) return "short";
  field.focus();
  field.select();
  if (field.getRootNode().activeElement !== field) return "moved";
  holdingSecrets.add(field);
  inserting = true;
  document.execCommand("insertText", false, secret);
  inserting = false;
  if (field.value !== secret) {
    field.value = "";
    return "short";
  }
  field.dispatchEvent(new KeyboardEvent("keyup", { bubbles: true, composed: true }));
  return "typed";
}

// A secret with one letter changed would no longer be recognised, and so not masked. An edit empties the field.
window.addEventListener(
  "beforeinput",
  (event) => {
    const field = event.composedPath()[0];
    const submits = event.inputType === "insertLineBreak" && field.localName === "input";
    if (inserting || submits || !holdingSecrets.has(field)) return;
    field.value = "";
    holdingSecrets.delete(field);
  },
  true,
);

// Runs of text that can be seen, each a list of [text, left, top, right, bottom]. Null stands for a secret field.
function visibleText() {
  const runs = [[]];
  const range = document.createRange();
  const onScreen = ([, left, top, right, bottom]) =>
    right > Math.max(left, 0) && bottom > Math.max(top, 0) && left < innerWidth && top < innerHeight;

  function piece(text, where) {
    const box = where.getBoundingClientRect();
    return [text?.toWellFormed() ?? null, box.left, box.top, box.right, box.bottom];
  }

  function drawnBy(element) {
    const made = ["::before", "::after"].map((part) => getComputedStyle(element, part).content);
    const field = FIELDS.includes(element.localName);
    const own = field ? [element.value, element.placeholder, ...optionsOf(element)] : [element.alt];
    return [...own, ...made.filter((content) => content.includes('"'))].filter(Boolean).join("\n");
  }

  function visit(node) {
    if (node.nodeType === Node.TEXT_NODE) {
      range.selectNodeContents(node);
      return runs.at(-1).push(piece(node.data, range));
    }
    if (node.nodeType !== Node.ELEMENT_NODE) return;
    const display = getComputedStyle(node).display;
    if (display === "none") return;
    if (onScreen(piece("", node))) {
      const text = node.value && isSecret(node) ? null : drawnBy(node);
      if (text !== "") runs.unshift([piece(text, node)]);
    }
    const apart = !/^(inline|contents)/.test(display);
    if (apart) runs.push([]);
    for (const child of childrenOf(node)) visit(child);
    if (apart) runs.push([]);
  }

  if (document.documentElement) visit(document.documentElement);
  // The replacer keeps out the toJSON that some old libraries give to arrays.
  return JSON.stringify(runs.filter((run) => run.some(onScreen)), function (key) { return this[key]; });
}
