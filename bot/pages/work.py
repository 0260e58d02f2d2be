"""What agents and bots have done, and what it cost: runs, tasks and spending."""

from dataclasses import replace
from datetime import date

from fastapi import Response

from bot.pages.visits import Visit
from conversations.browser.runs import card_of_values
from conversations.runs.cards import run_buttons
from conversations.tasks import cards as task_cards
from engine.kernel.refusals import Refusal

LINES_A_PAGE = 50
USUAL_DAYS = 30


async def runs(visit: Visit) -> Response:
    return visit.show("runs", page=await visit.call("runs.list", limit=LINES_A_PAGE, **visit.query("cursor")))


async def run(visit: Visit) -> Response:
    """A bot's run is shown as its browser saw it, and any other as its log."""
    try:
        report = await visit.call("bots.report", run=visit.ref)
    except Refusal:
        return await log(visit)
    card = await visit.card("bots.report", replace(report, files=[], screenshot=None))  # Those would be read whole.
    pictured = [step for step in report.steps if step.screenshot]
    wanted = visit.query("step").get("step")
    return visit.show(
        "bot_run",
        run=report,
        buttons=card.buttons,
        output=card_of_values(visit.locale, report.output or {}),
        inputs=card_of_values(visit.locale, report.inputs),
        shown=next((step for step in pictured if str(step.number) == wanted), pictured[-1] if pictured else None),
    )


async def log(visit: Visit) -> Response:
    found = await visit.call("runs.log", run=visit.ref, **visit.query("cursor"))
    return visit.show("run", run=found, buttons=run_buttons(visit.locale, found))


async def tasks(visit: Visit) -> Response:
    page = await visit.call("tasks.list", limit=LINES_A_PAGE, **visit.query("closed", "cursor"))
    return visit.show("tasks", page=page, states=task_cards.STATE_NAMES)


async def task(visit: Visit) -> Response:
    found = await visit.call("tasks.get", task=visit.ref)
    fits = len((found.closing or {}).get("produced") or "") <= task_cards.MAX_FIELD_CHARS
    on_the_card = {"produced": None} if fits else {}
    return visit.show(
        "task",
        task=found,
        card=await visit.card("tasks.get", found),
        is_cut_short=len(found.outcome) > task_cards.MAX_FIELD_CHARS,
        findings=task_cards.findings(visit.locale, found.closing | on_the_card) if found.closing else [],
        timeline=await visit.call("tasks.timeline", task=visit.ref, **visit.query("cursor")),
        states=task_cards.STATE_NAMES,
        outcomes=task_cards.OUTCOME_NAMES,
    )


async def usage(visit: Visit) -> Response:
    spent = await visit.call("usage.get", days=visit.query("days").get("days", USUAL_DAYS))
    card = await visit.card("usage.get", replace(spent, by_agent=[], by_member=[]))  # The page has tables for those.
    days = [(date.fromisoformat(day.name), day) for day in spent.by_day]
    return visit.show("usage", usage=spent, card=card, days=days, peak=max(day.cost_usd for day in spent.by_day))
