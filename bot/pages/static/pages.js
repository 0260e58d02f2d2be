// Every page works without this. It fills in a link's token, keeps a page up to date, and plays a replay.
"use strict";

const SOONEST_MS = 1000;
const USUAL_MS = 3000;
const LATEST_MS = 30000;
const FRAME_MS = 1200;

const main = document.querySelector("main");
const all = (selector) => [...main.querySelectorAll(selector)];
let playing = null;

function takeToken() {
  const field = document.getElementById("whole-link");
  if (field && location.hash) {
    field.querySelector("input").value = location.hash.slice(1);
    field.hidden = true;
  }
}

function showPlayer() {
  document.getElementById("player")?.removeAttribute("hidden");
}

function isInUse() {
  const isTyping = (field) => field === document.activeElement || field.value !== field.defaultValue;
  return all("textarea, input[type=search]").some(isTyping) || !getSelection().isCollapsed || main.matches(":active");
}

/** Swap the content, and leave the reader where they were. */
function replaceWith(fresh) {
  const controls = "a, button, summary, [tabindex]";
  const scrollers = ".scroll, .board";
  const nameOf = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;
  const focused = main.contains(document.activeElement) ? nameOf(document.activeElement) : null;
  const opened = all("details").map((details) => details.open);
  const scrolled = all(scrollers).map((box) => box.scrollLeft);
  const state = () => document.getElementById("state")?.textContent;
  const earlier = state();

  main.replaceChildren(...fresh.childNodes);
  main.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
  all("details").forEach((details, n) => (details.open = opened[n] ?? details.open));
  all(scrollers).forEach((box, n) => (box.scrollLeft = scrolled[n] ?? 0));
  all(controls).find((control) => nameOf(control) === focused)?.focus({ preventScroll: true });
  if (state() !== earlier) document.getElementById("news").textContent = state();
  showPlayer();
}

/** Ask again, less often while nothing changes, and not at all while the page is out of sight. */
async function follow() {
  const usual = () => (main.querySelector("#state .running") ? SOONEST_MS : USUAL_MS);
  let shown = main.innerHTML;
  let wait = usual();
  while (main.hasAttribute("data-live")) {
    await new Promise((resume) => setTimeout(resume, wait));
    if (document.hidden) {
      await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
    }
    wait = Math.min(wait * 1.3, LATEST_MS);
    try {
      const response = await fetch(location.href);
      if (response.status === 401) return location.reload();
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
      if (response.ok && fresh.innerHTML !== shown && !isInUse()) {
        shown = fresh.innerHTML;
        replaceWith(fresh);
        wait = usual();
      }
    } catch {
      // The service is restarting, or the network is away. The next round will tell.
    }
  }
}

function showStep(step) {
  main.querySelector("[aria-current=step]")?.removeAttribute("aria-current");
  step.setAttribute("aria-current", "step");
  main.querySelector("#screen img").src = step.dataset.shot;
  main.querySelector("#screen figcaption").textContent = step.textContent;
}

function stepAt(offset) {
  const steps = all("[data-shot]");
  return steps[steps.findIndex((step) => step.hasAttribute("aria-current")) + offset];
}

function play(on) {
  clearInterval(playing);
  main.querySelector("[data-play]")?.setAttribute("aria-pressed", on);
  if (on && !stepAt(1)) showStep(all("[data-shot]")[0]);
  playing = on ? setInterval(() => (stepAt(1) ? showStep(stepAt(1)) : play(false)), FRAME_MS) : null;
}

main.addEventListener("click", (event) => {
  const control = event.target.closest("[data-shot], [data-move], [data-play], [data-back]");
  if (!control) return;
  if ("back" in control.dataset) {
    if (!document.referrer) return;
    history.back(); // What they had typed is still there.
  } else if ("play" in control.dataset) {
    play(playing === null);
  } else {
    play(false);
    const step = control.dataset.move ? stepAt(Number(control.dataset.move)) : control;
    if (step) showStep(step);
    main.querySelector("#screen").scrollIntoView({ block: "nearest" });
  }
  event.preventDefault();
});

addEventListener("hashchange", takeToken);

follow();
takeToken();
showPlayer();
