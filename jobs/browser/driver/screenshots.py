"""JPEGs of the tab in front, with every secret painted over.

A frame may belong to anyone, so it is never told what to look for: it says where all its text is, and the
search is done here. Text that is part of a picture, a canvas or a PDF cannot be found.
"""

import asyncio
import io
from contextlib import suppress

from playwright.async_api import Error, Frame, Page
from pydantic import TypeAdapter

from engine.kernel.masking import HIDDEN
from jobs.browser.driver import scripts
from jobs.browser.driver.chromium import VIEWPORT
from jobs.browser.driver.secrecy import Secrets
from jobs.browser.driver.views import shared_start

QUALITY = 55
TRIES = 3
MARGIN_PX = 3
CAPTURE_S = 5

Box = tuple[float, float, float, float]
Piece = tuple[str | None, float, float, float, float]
_RUNS = TypeAdapter(list[list[Piece]])
_EVERYTHING: Box = (0, 0, VIEWPORT["width"], VIEWPORT["height"])
_INVISIBLE = str.maketrans("", "", "\u00ad\u200b\ufeff")


async def screenshot(page: Page, secrets: Secrets) -> bytes:
    if not secrets:
        return await _capture(page)
    boxes = await _boxes(page, secrets)
    for _ in range(TRIES):
        image = await _capture(page)
        before, boxes = boxes, await _boxes(page, secrets)
        if boxes == before:
            break
    else:
        boxes = [_EVERYTHING]  # A secret is moving, so it could be anywhere in the picture.
    return await asyncio.to_thread(_painted, image, boxes) if boxes else image


async def _capture(page: Page) -> bytes:
    return await page.screenshot(type="jpeg", quality=QUALITY, caret="initial", timeout=CAPTURE_S * 1000)


async def _boxes(page: Page, secrets: Secrets) -> list[Box]:
    found = await asyncio.gather(*(_boxes_in(frame, secrets) for frame in page.frames if frame.url))
    return [box for boxes in found for box in boxes]


async def _boxes_in(frame: Frame, secrets: Secrets) -> list[Box]:
    boxes = None
    with suppress(Error, TimeoutError, ValueError):
        runs = _RUNS.validate_json(await scripts.call(frame, "visibleText"))
        boxes = await asyncio.to_thread(lambda: [box for run in runs for box in _telling(run, secrets)])
    if boxes == [] or frame.parent_frame is None:
        return [_EVERYTHING] if boxes is None else boxes
    try:
        async with asyncio.timeout(scripts.FRAME_S):
            return await _placed(frame, boxes)
    except (Error, TimeoutError, ValueError, TypeError, ZeroDivisionError):
        return [] if frame.is_detached() else [_EVERYTHING]


async def _placed(frame: Frame, boxes: list[Box] | None) -> list[Box]:
    """A frame's boxes as places on the screen. A frame that could not be read is covered whole."""
    element = await frame.frame_element()
    outer = await element.bounding_box()
    if not outer or not outer["width"]:
        return []
    if boxes is None:
        return [(outer["x"], outer["y"], outer["x"] + outer["width"], outer["y"] + outer["height"])]
    inset_x, inset_y, width = await scripts.call_on(element, "inset")
    scale = outer["width"] / width
    x, y = outer["x"] + inset_x * scale, outer["y"] + inset_y * scale
    return [(x + a * scale, y + b * scale, x + c * scale, y + d * scale) for a, b, c, d in boxes]


def _telling(run: list[Piece], secrets: Secrets) -> list[Box]:
    """The pieces of a run that hold any part of a secret."""
    if any(piece[0] is None for piece in run):
        return [piece[1:] for piece in run]
    texts = [str(piece[0]).translate(_INVISIBLE) for piece in run]
    text = "".join(texts)
    masked = secrets.hide(text)
    if masked == text:
        spaced = " ".join(text.split())
        return [piece[1:] for piece in run] if secrets.hide(spaced) != spaced else []
    start = shared_start(text, masked)
    end = len(text) - shared_start(text[::-1], masked[::-1])
    boxes, offset = [], 0
    for piece, own in zip(run, texts, strict=True):
        if offset < end and offset + len(own) > start:
            boxes.append(piece[1:])
        offset += len(own)
    return boxes


def _painted(jpeg: bytes, boxes: list[Box]) -> bytes:
    from PIL import Image, ImageDraw

    image = Image.open(io.BytesIO(jpeg))
    draw = ImageDraw.Draw(image)
    for left, top, right, bottom in boxes:
        left, top, right, bottom = max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)
        if right > left and bottom > top:
            draw.rectangle((left - MARGIN_PX, top - MARGIN_PX, right + MARGIN_PX, bottom + MARGIN_PX), fill="#333")
            draw.text((left + MARGIN_PX, top), HIDDEN, fill="white", font_size=18)
    result = io.BytesIO()
    image.save(result, "JPEG", quality=QUALITY)
    return result.getvalue()
