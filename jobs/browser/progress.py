"""What a run leaves as it goes: its steps, a screenshot of each, its files, and its card."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sqlalchemy import select, update
from sqlmodel import col

from engine.kernel import outbox, pacing, runs
from engine.kernel.catalog import Feature
from engine.kernel.claims import Claim, Fenced
from engine.kernel.events import Tidying
from engine.kernel.tx import Tx
from jobs.browser.driver import BrowserLost, File, Step
from jobs.browser.finding import file_ref
from storage import files
from storage.errors import StorageUnavailable
from storage.tables import Run, StoredFile
from storage.tables.bots import BotRun, BotStep

feature = Feature()

CARD = "bot_progress"
SCREENSHOTS_KEPT_DAYS = 30
BYTES_A_WRITE = 2 * files.CHUNK_BYTES
"""A larger transaction would keep chat waiting."""


def _subject_of(run_id: int) -> str:
    return f"{CARD}:{run_id}"


def show(tx: Tx, run: Run) -> None:
    if run.address:
        outbox.post(tx, run.address, CARD, {"run": run.id}, subject=_subject_of(run.id), reader_id=run.requester_id)


def refresh(tx: Tx, run: Run) -> None:
    if run.address:
        (outbox.refresh if runs.is_over(run) else pacing.refresh)(tx, _subject_of(run.id), CARD, {"run": run.id})


class Diary:
    """Screenshots are taken beside the run, while the model thinks. Steps that come faster than that share one."""

    def __init__(self, claim: Claim, shoot: Callable[[], Awaitable[bytes | None]]) -> None:
        self._claim, self._shoot = claim, shoot
        self.steps = self._latest = self._pictured = 0
        self._camera: asyncio.Task[None] | None = None
        self._picture: tuple[bytes, int] | None = None

    async def note(self, step: Step) -> None:
        await self.add(step)
        self.look()

    async def add(self, step: Step) -> None:
        self._latest = await self._claim.write(_add, step)
        self.steps += 1

    def look(self) -> None:
        if self._camera is None or self._camera.done():
            self._camera = asyncio.create_task(self._photograph())

    async def caught_up(self) -> None:
        if self._camera:
            await asyncio.wait([self._camera])

    async def close(self) -> None:
        if self._camera:
            self._camera.cancel()
            await asyncio.gather(self._camera, return_exceptions=True)

    async def keep(self, file: File) -> str:
        first, write = file.data[:BYTES_A_WRITE], self._claim.write
        kept = await write(lambda tx, run: files.save(tx, file.name, file.media_type, first, run_id=run.id, now=tx.now))
        for start in range(BYTES_A_WRITE, len(file.data), BYTES_A_WRITE):
            kept = await write(_extend, kept, file.data[start : start + BYTES_A_WRITE])
        await write(_list_download, kept.id)
        return file_ref(kept.id)

    async def _photograph(self) -> None:
        # The run itself meets any of these at its next step.
        with suppress(BrowserLost, Fenced, StorageUnavailable):
            while self._pictured < self._latest:
                self._pictured = self._latest
                if jpeg := await self._shoot():
                    self._picture = jpeg, await self._claim.write(self._attach, jpeg, self._pictured)

    def _attach(self, tx: Tx, run: Run, jpeg: bytes, last_step: int) -> int:
        same = self._picture[1] if self._picture and self._picture[0] == jpeg else None
        file_id = same or save_screenshot(tx, run, jpeg)
        bare = (col(BotStep.run_id) == run.id, col(BotStep.id) <= last_step, col(BotStep.screenshot_id).is_(None))
        tx.execute(update(BotStep).where(*bare).values(screenshot_id=file_id))
        return file_id


def save_screenshot(tx: Tx, run: Run, jpeg: bytes) -> int:
    return files.save(tx, "screenshot.jpg", "image/jpeg", jpeg, run_id=run.id, now=tx.now).id


def _add(tx: Tx, run: Run, step: Step) -> int:
    refresh(tx, run)
    return tx.insert(BotStep, run_id=run.id, at=tx.now, **tx.mask.deep(vars(step))).id


def _extend(tx: Tx, run: Run, file: StoredFile, data: bytes) -> StoredFile:
    return files.extend(tx, file, data)


def _list_download(tx: Tx, run: Run, file_id: int) -> None:
    entry = tx.get(BotRun, run.id)
    tx.update(entry, downloads=[*entry.downloads, file_id])


@feature.on(Tidying)
def _drop_old_screenshots(tx: Tx, event: Tidying) -> None:
    is_old = col(BotStep.at) < tx.now - SCREENSHOTS_KEPT_DAYS * 86400
    old = select(col(BotStep.screenshot_id)).where(col(BotStep.screenshot_id).is_not(None), is_old)
    event.delete(tx, StoredFile, col(StoredFile.id).in_(old), most=50)
