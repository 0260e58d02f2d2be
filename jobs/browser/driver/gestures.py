"""What a person does with the mouse and the keyboard."""

import re
from contextlib import suppress

from playwright.async_api import ElementHandle, Error, Page

from jobs.browser.driver import scripts
from jobs.browser.driver.actions import point_in
from jobs.browser.driver.values import Failed

MAX_KEYSTROKES = 40
"""Suggestions, input masks and one-box-a-digit codes need real keys. Longer text is put in at once."""
DRAG_STEPS = 8
WAYS = ("down", "up", "top", "bottom")

_KEYS = {
    **{key.lower(): key for key in ("Enter", "Tab", "Escape", "Space", "Backspace", "Delete", "Home", "End", "Shift")},
    **{key.lower(): key for key in ("PageUp", "PageDown", "Control", "Alt", "Meta")},
    **{f"{start}{way.lower()}": f"Arrow{way}" for way in ("Up", "Down", "Left", "Right") for start in ("", "arrow")},
} | {"ctrl": "Control", "cmd": "Meta", "esc": "Escape", "return": "Enter", " ": "Space"}
_TYPED_BY_KEY = "e => e.isContentEditable || /^(text|textarea|search|email|tel|url|password|number)$/.test(e.type)"


async def point(page: Page, do: str, target: ElementHandle | tuple[float, float]) -> None:
    clicks, right = 2 if do == "double_click" else 1, do == "right_click"
    if isinstance(target, tuple):
        await page.mouse.move(*target)
        if do != "hover":
            await page.mouse.click(*target, click_count=clicks, button="right" if right else "left")
        return
    element = (await target.evaluate_handle("e => window.__relevo.pointedAt(e)")).as_element() or target
    if do == "hover":
        await element.hover()
    else:
        # Waiting for the page that follows is left to the settler, so a timeout here means that nothing was clicked.
        await element.click(click_count=clicks, button="right" if right else "left", no_wait_after=True)


async def showing(page: Page, text: str) -> ElementHandle:
    """The one element with exactly this text, for the lists whose rows give no sign of being clickable."""
    found = []
    for frame in page.frames:
        if frame.url:
            with suppress(Error):
                found += await frame.get_by_text(text, exact=True).filter(visible=True).element_handles()
    if len(found) != 1:
        raise Failed(f"That exact text is on the page {len(found)} times. Use a ref, or a point in a screenshot.")
    return found[0]


async def type_(page: Page, field: ElementHandle | None, text: str) -> None:
    if field is None:
        await page.keyboard.type(text)
    elif len(text) <= MAX_KEYSTROKES and text.isprintable() and await field.evaluate(_TYPED_BY_KEY):
        await field.fill("")
        await page.keyboard.type(text)
    else:
        await field.fill(text)


def key_in(text: str) -> str:
    keys = [_KEYS.get(key.lower(), key) for key in re.split(r"(?<=.)\+(?=.)", text.strip() or text)]
    # The clipboard could carry a secret that a page shows to another site.
    if keys[-1].lower() in ("insert", "numpad0", "paste") or (
        keys[-1].lower() in ("v", "keyv") and set(keys[:-1]) - {"Shift"}
    ):
        raise Failed("Pasting is not possible. Type the text instead.")
    return "+".join(keys)


async def select(field: ElementHandle, text: str) -> None:
    chosen = await scripts.call_on(field, "choose", text.splitlines())
    if chosen is None:
        raise Failed("This is not a plain list. Click it, and then click the option.")
    if -1 in chosen:
        raise Failed("It has no such option. To see them all: view, with its ref.")
    await field.select_option(index=chosen)


async def drag(page: Page, source: ElementHandle, onto: ElementHandle | str) -> None:
    await scripts.call_on(source, "unselect")  # Selected text would be dragged instead, and may hold a secret.
    await source.hover()
    x, y = await _centre(source)
    await page.mouse.down()
    try:
        if isinstance(onto, str):
            across, down = point_in(onto) or (0, 0)
            end = (x + across, y + down)
        else:
            await onto.scroll_into_view_if_needed()
            end = await _centre(onto)
        await page.mouse.move(*end, steps=DRAG_STEPS)
    finally:
        await page.mouse.up()


async def scroll(page: Page, within: ElementHandle | None, way: str | None) -> bool:
    """False if it was already at that end."""
    if within and not way:
        await within.scroll_into_view_if_needed()
        return True
    way = (way or "down").strip().lower()
    if way not in WAYS:
        raise Failed(f"text must be one of {', '.join(WAYS)}.")
    frame = (await within.content_frame()) if within else page.main_frame
    if within and not frame:
        return bool(await scripts.call_on(within, "scroll", way))
    return bool(await scripts.call(frame or page.main_frame, "scroll", None, way))


async def _centre(element: ElementHandle) -> tuple[float, float]:
    box = await element.bounding_box()
    if box is None:
        raise Failed("It is not visible.")
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
