"""`relevo doctor`: tries each part for real, and gives the fix for each fault."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass
from typing import Literal

from rich.console import Console
from rich.text import Text

from bot import app, hosting
from bot.channels import PLATFORMS, Platform, listed_members
from bot.settings import Settings, misspelt
from engine.agents.model import NOT_CONFIGURED
from engine.kernel import homes, outbox
from engine.kernel.addresses import TERMINAL, channel_of
from engine.kernel.clock import Clock
from engine.kernel.masking import Mask
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.tools.mail import mailbox, smtp
from engine.tools.shell import sandbox
from engine.tools.upkeep.holding import HOLD
from jobs.browser.driver import find_chromium
from storage.tables import Notice

MAX_FAILED_SHOWN = 5
RECENT_S = 7 * 86400
_MARKS = {"ok": ("✓", "green"), "note": ("–", "yellow"), "fault": ("✗", "red")}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "fault"]
    part: Phrase
    text: Phrase


async def doctor(settings: Settings) -> bool:
    """Whether all is well."""
    console, mask, well = Console(), Mask(settings.credentials), True
    async for finding in _findings(settings):
        line = mask(f" {settings.locale.say(finding.part)}: {settings.locale.say(finding.text)}")
        console.print(Text.assemble(_MARKS[finding.level], line), soft_wrap=True)
        well &= finding.level != "fault"
    return well


async def check_model(settings: Settings) -> str:
    model = app.model_of(settings)
    try:
        await model.check()
    finally:
        await model.close()
    return model.name


async def check_channel(platform: Platform, settings: Settings) -> str:
    channel = platform.channel(settings, Clock())
    try:
        return await channel.check()
    finally:
        await channel.close()


async def check_smtp(settings: Settings) -> str:
    return await smtp.check(app.mail_of(settings))


async def check_imap(settings: Settings) -> str:
    return await mailbox.check(app.mail_of(settings))


async def _findings(settings: Settings) -> AsyncIterator[Finding]:
    part = Phrase("Settings", "Ajustes")
    for phrase in misspelt(settings):
        yield Finding("fault", part, phrase)
    yield await _tried(part, _check_settings(settings))
    part = Phrase("Database", "Base de datos")
    try:
        async with app.opened(settings) as kernel:
            yield Finding("ok", part, Phrase.literal(str(kernel.db.backend.file or "PostgreSQL")))
            for finding in await kernel.read(_deliveries, settings):
                yield finding
            if not await kernel.read(homes.is_shared):
                yield Finding("note", Phrase("Workspaces", "Espacios de trabajo"), homes.not_shared().phrase)
    except Refusal as refusal:
        yield Finding("fault", part, refusal.phrase)
    if settings.redis_url:
        yield await _tried(Phrase.literal("Redis"), hosting.check_redis(settings.redis_url))
    part = Phrase("Model", "Modelo")
    if app.model_of(settings).configured:
        yield await _tried(part, check_model(settings))
    else:
        yield Finding("note", part, NOT_CONFIGURED)
    for name, platform in PLATFORMS.items():
        part = Phrase.literal(platform.title)
        if platform.is_wanted(settings):
            yield await _tried(part, check_channel(platform, settings))
        else:
            yield _not_set_up(part, name)
    for part, url, check in (
        (Phrase("Sending mail", "Envío de correo"), settings.relevo_smtp_url, check_smtp),
        (Phrase("Mailbox", "Buzón"), settings.relevo_imap_url, check_imap),
    ):
        yield await _tried(part, check(settings)) if url else _not_set_up(part, "mail")
    yield _sandbox()
    yield _browser(settings)


def _browser(settings: Settings) -> Finding:
    part = Phrase("Browser", "Navegador")
    try:
        return Finding("ok", part, Phrase.literal(find_chromium(settings.relevo_chromium)))
    except Refusal as refusal:
        return Finding("fault" if settings.relevo_chromium else "note", part, refusal.phrase)


def _not_set_up(part: Phrase, step: str) -> Finding:
    add = Phrase("not set up. To add it: relevo setup {n}", "sin configurar. Añádelo con: relevo setup {n}", n=step)
    return Finding("note", part, add)


async def _tried(part: Phrase, check: Awaitable[str]) -> Finding:
    try:
        return Finding("ok", part, Phrase.literal(await check))
    except Refusal as refusal:
        return Finding("fault", part, refusal.phrase)


async def _check_settings(settings: Settings) -> str:
    listed_members(settings)
    return f"{settings.locale.language}, {settings.locale.zone}, {settings.relevo_home}"


def _deliveries(tx: Tx, settings: Settings) -> list[Finding]:
    part, findings = Phrase("Messages", "Mensajes"), []
    failed = [n for n in tx.find_all(Notice, state=outbox.State.FAILED) if n.created_at > tx.now - RECENT_S]
    counts = Counter(notice.address for notice in failed)
    for notice in list({notice.address: notice for notice in failed}.values())[-MAX_FAILED_SHOWN:]:
        lost = Phrase(
            "{n:# message|# messages} did not reach {address}, the last on {at:when}. {reason}",
            "{n:# mensaje no llegó|# mensajes no llegaron} a {address}; el último, el {at:when}. {reason}",
            n=counts[notice.address],
            address=notice.address,
            at=notice.created_at,
            reason=Phrase.load(notice.reason) if notice.reason else "",
        )
        findings.append(Finding("note", part, lost))
    for name in sorted({channel_of(address) for address in outbox.addresses_waiting(tx) if address != TERMINAL}):
        if name in PLATFORMS and not PLATFORMS[name].is_wanted(settings):
            stuck = Phrase(
                "Some wait for {name}, which is not set up. Run: relevo setup {name}",
                "Hay algunos esperando a {name}, que no está configurado. Ejecuta: relevo setup {name}",
                name=name,
            )
            findings.append(Finding("fault", part, stuck))
    if tx.fact(HOLD):
        held = Phrase(
            "Work and messages are held since a restore. Run: relevo held",
            "Hay trabajo y mensajes retenidos desde una restauración. Ejecuta: relevo retenido",
        )
        findings.append(Finding("note", part, held))
    return findings


def _sandbox() -> Finding:
    part = Phrase("Sandbox", "Aislamiento")
    if sandbox.available():
        return Finding("ok", part, Phrase.literal("bubblewrap"))
    unconfined = Phrase(
        "none, so every shell command needs an admin's approval. On Linux, install bubblewrap and allow user "
        "namespaces.",
        "no hay, así que cada comando necesita la aprobación de un administrador. En Linux, instala bubblewrap y "
        "permite los espacios de nombres de usuario.",
    )
    return Finding("note", part, unconfined)
