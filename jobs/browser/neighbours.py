"""What bots ask of schedules and tables, which they know only by their verbs."""

from contextlib import suppress
from typing import Any

from engine.kernel import gate
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from jobs.browser.finding import bot_ref
from storage.tables import Member
from storage.tables.bots import Bot


def ask(tx: Tx, caller: Caller, verb: str, /, **args: Any) -> Any:
    """The result of a verb that is one transaction, and that this caller needs no yes for."""
    outcome = gate.submit(tx, caller, verb, {name: value for name, value in args.items() if value is not None})
    if not isinstance(outcome, gate.Done):
        raise AssertionError(f"{verb} did not end in its transaction")
    return outcome.result


def in_person(member: Member) -> Caller:
    """For what follows from a change to a bot, which that member has made or had approved."""
    return Caller(member, Via.CLI, member.address)


def schedule_of(tx: Tx, member: Member, schedule: str, timezone: str | None) -> tuple[str, str]:
    """It in words, and its zone. One that cannot be read is refused."""
    preview = ask(tx, in_person(member), "jobs.preview", schedule=schedule, timezone=timezone, count=1)
    return preview["when"], preview["timezone"]


def keep_schedule(tx: Tx, member: Member, bot: Bot) -> Bot:
    """An active bot with a schedule has a job that runs it, and no other has one."""
    caller, job = in_person(member), None
    if bot.job:
        with suppress(Refusal):  # Someone has deleted it already.
            ask(tx, caller, "jobs.delete", job=bot.job)
    if bot.active and bot.schedule:
        work = {"verb": "bots.run", "args": {"bot": bot_ref(bot.id)}, "notify": "never"}
        job = ask(tx, caller, "jobs.create", name=bot.name, schedule=bot.schedule, timezone=bot.timezone, **work)["id"]
    return tx.update(bot, job=job)
