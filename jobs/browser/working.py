"""One run of a bot: a browser, the last run's routine, and then the agent loop with the browser's two tools."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from engine.agents import loop, moves, transcript
from engine.agents.duties import Duty, Tool
from engine.agents.replies import Block
from engine.kernel import access, journal, members, runs
from engine.kernel.catalog import Feature, RunKind, Work
from engine.kernel.claims import Claim
from engine.kernel.events import ServiceStarted
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS
from engine.tools.mail.waiting import wait_for
from engine.tools.web.verbs import PrivateHosts
from jobs.browser import briefing, codes, driver, finishing, passwords, progress, reports, starting, variables
from jobs.browser.driver import folders
from jobs.browser.finding import BOT_KIND, file_ref, is_none
from storage import files
from storage.tables import Member, Run
from storage.tables.bots import Bot, BotRun

if TYPE_CHECKING:
    from jobs.browser.driver.session import Browser

feature = Feature()

SEGMENT_TOKENS = 40_000
COST_A_STEP = MICROS // 25
MAX_MAIL_CHARS = 3000


@dataclass(frozen=True)
class Browsers:
    chromium: str | None = None
    """A path or a command. By default it is looked for."""


def _begin(tx: Tx, run: Run) -> Work | None:
    if journal.began_to_act(tx, run):
        raise Refusal(
            Code.UNKNOWN_RESULT,
            "The service stopped after the bot had acted on the site. Check there what was done before retrying.",
            "El servicio se detuvo cuando el bot ya había actuado en el sitio. Comprueba allí qué se hizo antes de "
            "reintentarlo.",
        )
    access.require(tx.get(Member, run.requester_id), Permission.BOT_RUN)
    bot = tx.get(Bot, tx.get(BotRun, run.id).bot_id)
    values = variables.values_for(bot, run.input["inputs"])
    # A routine may hold the very step that the attempt before this one already carried out.
    recording = None if briefing.acting_attempt(tx, run) else bot.recording
    visit = _Visit(bot, values, passwords.opened(tx, bot), recording, members.locale_of(tx, None).zone)
    # A routine acts on the site, so it is not played unless the model will be there to go on.
    may_ask = moves.may_ask(tx, run, visit.duty)
    progress.refresh(tx, run)
    return visit.carry_out if may_ask else None


feature.kind(RunKind(BOT_KIND, _begin, retry=starting.retry, open_to=Permission.BOT_RUN))


@dataclass
class _Visit:
    bot: Bot
    values: dict[str, Any]
    secrets: dict[str, str] = field(repr=False)
    recording: object
    zone: str
    browser: "Browser" = field(init=False)
    diary: progress.Diary = field(init=False)
    page: str = ""
    """What the model was last told, with the page in full."""
    calls: int = 0

    @property
    def duty(self) -> Duty:
        return Duty(
            finishing.nudge,
            max_steps=self.bot.max_steps + finishing.MAX_TRIES + 1,  # `_act` keeps the bot's own limit.
            max_cost=max(Duty.max_cost, self.bot.max_steps * COST_A_STEP),
            model=self.bot.model,
            rules=briefing.RULES,
            verbs=None,
            tools=(
                Tool("act", driver.ACT_DESCRIPTION, driver.ACT_SCHEMA, self._act),
                Tool("finish", briefing.FINISH_DESCRIPTION, briefing.FINISH_SCHEMA, self._finish),
            ),
            segment_tokens=SEGMENT_TOKENS,
            recap=self._recap,
        )

    async def carry_out(self, claim: Claim) -> None:
        self.diary = progress.Diary(claim, lambda: self.browser.screenshot())
        async with driver.open_browser(self._setup(claim)) as self.browser:
            try:
                await self._open(claim)
                if work := await claim.write(self._brief):
                    await work(claim)
                if self.browser.acted:
                    await claim.kernel.write(_give_up_if_parked, claim.run.id)
            finally:
                await self.diary.close()

    def _setup(self, claim: Claim) -> driver.Setup:
        async def before_change() -> None:
            await claim.write(journal.append, journal.Kind.INTENT, {"verb": "bots.run"})

        return driver.Setup(
            self.bot.start_url,
            self.values,
            self.secrets,
            allow_hosts=claim.kernel.part(PrivateHosts).allowed,
            chromium=claim.kernel.part(Browsers).chromium,
            zone=self.zone,
            before_change=before_change,
            on_step=self.diary.note,
            keep_file=self.diary.keep,
            file_to_upload=partial(_file_to_upload, claim),
            wait_for_mail=partial(_mail, claim, self.bot.mail_from),
        )

    async def _open(self, claim: Claim) -> None:
        await self.diary.add(driver.Step("goto", text=self.bot.start_url, replayed=self.recording is not None))
        outcome = await self.browser.start(self.recording)
        if outcome.failed:
            raise Refusal(
                Code.UNAVAILABLE,
                "The start page did not load. Check its address. ({cause})",
                "La página de inicio no cargó. Comprueba su dirección. ({cause})",
                cause=outcome.text.partition("\n")[0],
            )
        self.diary.look()
        self.page = outcome.whole

    def _brief(self, tx: Tx, run: Run) -> Work | None:
        def opening() -> list[Block]:
            return [*briefing.mission(tx, run, self.bot, self.values), briefing.page(self.page)]

        # If it was cut short or parked before it acted, the refs that it knew went with that browser.
        return (loop.begin_afresh if run.conversation_id else loop.begin_with)(tx, run, self.duty, opening)

    def _recap(self, tx: Tx, run: Run) -> list[Block]:
        mission = briefing.mission(tx, run, self.bot, self.values)
        return [*mission, *briefing.so_far(tx, run), briefing.page(self.page)]

    async def _act(self, claim: Claim, given: dict[str, Any]) -> str | list[Block]:
        self.calls += 1
        asked = len(given["actions"]) if isinstance(given.get("actions"), list) else 0
        if max(self.calls, self.diary.steps + asked) > self.bot.max_steps:
            await self.diary.caught_up()
            raise loop.Abort(_out_of_steps(self.bot))
        try:
            outcome = await self.browser.act(given)
        except driver.BrowserLost as lost:
            raise loop.Abort(lost) from None
        self.page = outcome.whole or self.page
        if outcome.screenshot is None:
            return outcome.text
        file_id = await claim.write(progress.save_screenshot, outcome.screenshot)
        source = {"type": transcript.STORED, "file": file_id, "media_type": "image/jpeg"}
        return [{"type": "text", "text": outcome.text}, {"type": "image", "source": source}]

    async def _finish(self, claim: Claim, given: dict[str, Any]) -> str:
        await self.diary.caught_up()
        await claim.finish(self._end, given)
        return "Ended."

    def _end(self, tx: Tx, run: Run, given: dict[str, Any]) -> None:
        downloads = tx.get(BotRun, run.id).downloads

        def file(ref: str) -> dict[str, Any]:
            if (file_id := number_in(ref, "F")) in downloads:
                return vars(reports.file_view(tx, file_id))
            raise ValueError(f"give the id of a file that you downloaded ({', '.join(map(file_ref, downloads))})")

        output = finishing.output_in(tx, run, given, self.bot.captures, file)
        if output is not None:
            if not briefing.acting_attempt(tx, run):  # What finishes another attempt's work is no routine.
                unchanged = {"id": self.bot.id, "edition": self.bot.edition}
                tx.update_where(Bot, unchanged, recording=tx.mask.deep(self.browser.recording))
            runs.complete(tx, run, output)


def _out_of_steps(bot: Bot) -> Refusal:
    return Refusal(
        Code.FAILED,
        "It did not finish within its {n:# step|# steps}. An admin can make the mission clearer, or raise max_steps.",
        "No terminó en su límite de {n:# paso|# pasos}. Un administrador puede aclarar la misión o subir max_steps.",
        n=bot.max_steps,
    )


def _give_up_if_parked(tx: Tx, run_id: int) -> None:
    """Waiting holds no browser, and without its browser a run that has acted cannot go on."""
    stranded = Refusal(
        Code.UNKNOWN_RESULT,
        "The day's budget ran out, or the model stopped answering, after the bot had acted on the site. Check there "
        "what was done before retrying.",
        "Se agotó el presupuesto del día, o el modelo dejó de responder, cuando el bot ya había actuado en el sitio. "
        "Comprueba allí qué se hizo antes de reintentarlo.",
    )
    runs.fail(tx, tx.get(Run, run_id), stranded)  # It does nothing to one that has ended.


async def _file_to_upload(claim: Claim, ref: str) -> driver.File:
    def load(tx: Tx) -> driver.File:
        own = [*claim.run.input.get("uploads", ()), *tx.get(BotRun, claim.run.id).downloads]
        for file in (reports.file_view(tx, file_id) for file_id in own):
            if ref in (file.id, file.name):
                return driver.File(*files.content(tx, number_in(file.id, "F") or 0))
        listed = ", ".join(map(file_ref, own)) or "none"
        raise Refusal.of(Code.NOT_FOUND, Phrase.literal(f"This run has no such file. It has: {listed}."))

    return await claim.kernel.read(load)


async def _mail(claim: Claim, sender: str | None, words: str) -> driver.Mail | None:
    if sender and is_none(sender):
        raise Refusal.of(Code.FORBIDDEN, Phrase.literal("This bot may not read mail."))
    mail = await wait_for(claim, since=claim.run.started_at or 0, sender=sender, containing=words or None)
    if mail is None:
        return None
    link = codes.link_in(mail.links)
    links = () if link else mail.links[: codes.MAX_LINKS_TOLD]
    text = " ".join([shortened(f"From {mail.sender}. {mail.subject}: {mail.text}", MAX_MAIL_CHARS), *links])
    return driver.Mail(text, codes.code_in(f"{mail.subject}\n{mail.text}"), link)


@feature.on(ServiceStarted)
def _clear_away_what_a_kill_left(tx: Tx, event: ServiceStarted) -> None:
    tx.after_commit(lambda: asyncio.get_running_loop().run_in_executor(None, folders.remove_abandoned))
