// Runs before the page's scripts, to learn what cannot be asked afterwards: closed shadow roots, who listens for
// clicks, and whether work is still to come.

const HORIZON_MS = 800; // Work that goes on for longer is a clock or a carousel, not an answer to an action.
const ANIMATION_TICK_MS = 100;
const POINTER_EVENTS = ["click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup", "contextmenu"];

const now = performance.now.bind(performance);
const shadowRoots = new WeakMap();
const listening = new WeakSet();

let changes = 0;
const observer = new MutationObserver(() => changes++);
const observe = (root) =>
  observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
observe(document);

function wrap(owner, name, apply) {
  owner[name] = new Proxy(owner[name], { apply });
}

wrap(Element.prototype, "attachShadow", (attach, host, args) => {
  const root = Reflect.apply(attach, host, args);
  shadowRoots.set(host, root);
  observe(root);
  return root;
});

wrap(EventTarget.prototype, "addEventListener", (add, target, args) => {
  if (target instanceof Element && POINTER_EVENTS.includes(args[0])) listening.add(target);
  return Reflect.apply(add, target, args);
});

const timers = new Map(); // Id -> until when it is worth waiting for.
const animationFrames = new Map();
let chainStart = null; // While a callback runs: when the first of its chain was scheduled.

function track(name, pending, repeats) {
  wrap(window, name, (schedule, self, [callback, ...rest]) => {
    if (typeof callback !== "function") return Reflect.apply(schedule, window, [callback, ...rest]);
    const start = chainStart ?? now();
    const delay = Number(rest[0]) || 0;
    function run(...args) {
      if (!repeats) pending.delete(id);
      chainStart = start;
      try {
        return Reflect.apply(callback, this, args);
      } finally {
        chainStart = null;
      }
    }
    const id = Reflect.apply(schedule, window, [run, ...rest]);
    const soon = now() + delay <= start + HORIZON_MS && (!repeats || delay <= ANIMATION_TICK_MS);
    if (soon) pending.set(id, repeats || pending === animationFrames ? start + HORIZON_MS : start + 2 * HORIZON_MS);
    return id;
  });
}

function trackCancelling(name, pending) {
  wrap(window, name, (cancel, self, args) => {
    pending.delete(args[0]);
    return Reflect.apply(cancel, window, args);
  });
}

track("setTimeout", timers, false);
track("setInterval", timers, true);
track("requestAnimationFrame", animationFrames, false);
trackCancelling("clearTimeout", timers);
trackCancelling("clearInterval", timers);
trackCancelling("cancelAnimationFrame", animationFrames);

function endsSoon(animation) {
  return animation.playState === "running" && animation.effect?.getComputedTiming().endTime <= HORIZON_MS;
}

// "loading", "busy", or else a mark that stays the same for as long as the document does.
function pulse() {
  if (document.readyState === "loading") return "loading";
  for (const pending of [timers, animationFrames]) {
    for (const [id, until] of pending) if (until < now()) pending.delete(id);
  }
  const busy = timers.size || animationFrames.size || document.readyState !== "complete";
  return busy || document.getAnimations().some(endsSoon) ? "busy" : `${performance.timeOrigin} ${changes}`;
}

// The children as they are drawn: through shadow roots and slots.
function childrenOf(element) {
  const root = element.shadowRoot ?? shadowRoots.get(element);
  if (root) return root.childNodes;
  const assigned = element.localName === "slot" ? element.assignedNodes?.() : null;
  return assigned?.length ? assigned : element.childNodes;
}
