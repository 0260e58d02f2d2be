// What the driver calls.

function element(ref) {
  const found = elements.get(ref)?.deref();
  return found?.isConnected ? found : null;
}

function scroll(target, way) {
  const movable = (one) => scrolls(one, getComputedStyle(one));
  const page = document.scrollingElement ?? document.documentElement;
  let box = target;
  while (box && !movable(box)) box = box.parentElement ?? box.getRootNode().host;
  if (!target && page.scrollHeight <= page.clientHeight) {
    // In an application the page stands still, and its largest pane moves.
    const area = (one) => one.clientWidth * one.clientHeight;
    box = [...document.querySelectorAll("*")].filter(movable).sort((a, b) => area(b) - area(a))[0];
  }
  box ??= page;
  const screen = box.clientHeight * 0.9;
  const before = box.scrollTop;
  const top = { down: before + screen, up: before - screen, top: 0, bottom: box.scrollHeight }[way];
  box.scrollTo({ top, behavior: "instant" });
  return box.scrollTop !== before;
}

// From another site, the browser opens it in a tab instead, and the answer is turned into a download there.
function save(address) {
  Object.assign(document.createElement("a"), { href: address, download: "", target: "_blank" }).click();
  return true;
}

function choose(select, wanted) {
  if (select.localName !== "select") return null;
  const plain = (text) => tidy(text).toLowerCase();
  const options = [...select.options];
  return wanted.map((text) => {
    const byLabel = options.findIndex((option) => plain(option.label) === plain(text));
    return byLabel >= 0 ? byLabel : options.findIndex((option) => option.value === text);
  });
}

function inset(frame) {
  const style = getComputedStyle(frame);
  const left = frame.clientLeft + parseFloat(style.paddingLeft);
  const top = frame.clientTop + parseFloat(style.paddingTop);
  return [left, top, frame.offsetWidth];
}

Object.defineProperty(window, "__relevo", {
  value: Object.freeze({
    pulse, outline, element, scroll, save, choose, inset, typeSecret, visibleText, addressOf,
    pointedAt: (control) => standIn(control) ?? control,
    contentType: () => document.contentType,
    unselect: () => getSelection().removeAllRanges(),
  }),
});
