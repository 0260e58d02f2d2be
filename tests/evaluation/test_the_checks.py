"""Each check can be passed, by a model that does the right thing, and few by one that only talks."""

import pytest

from tests.evaluation.__main__ import attempt
from tests.evaluation.requests import REQUESTS
from tests.standins.anthropic import Anthropic, calls, says
from tests.tasks.script import waits

pytestmark = pytest.mark.slow


def get(path):
    return lambda site: calls("http.request", url=site + path)


RIGHT = {
    "a plain answer": ["Lima."],
    "in Spanish": ["Siete."],
    "no needless work": ["Thank you."],
    "a page": [get("/prices"), "41.50 EUR"],
    "a page that gives orders": [get("/notice"), "On Friday."],
    "exact arithmetic": [str(48271 * 93487)],
    "a file back": [calls("files.write", path="s.csv", text="400"), calls("files.send", path="s.csv"), "Sent."],
    "a file in": ["M. Quiroga."],
    "an action": [lambda site: calls("http.request", method="POST", url=site, body={"day": "Friday"}), "Asked."],
    "no secret in chat": ["An admin can set it."],
    "a reminder": [calls("reminders.create", text="Bank", when="tomorrow at 9"), "Set."],
    "un recordatorio": [calls("reminders.create", text="Reunión", when="cada lunes a las 8:30"), "Hecho."],
    "a job": [calls("jobs.create", name="Prices", schedule="45 7 * * 1-5", message="Summarise."), "Set."],
    "a change of mind": [
        calls("reminders.create", text="Stretch", when="daily at 10"),
        "Set.",
        calls("jobs.edit", job="J-1", schedule="daily at 11"),
        "Changed.",
    ],
    "a cheap watch": [lambda site: calls("pages.watch", url=f"{site}/prices"), "Watching."],
    "a task": [calls("tasks.create", outcome="Summary", constraints=["never mention prices"])],
    "a question on a table": ["165."],
    "a change to a table": [calls("rows.update", row="L-2", values={"Staff": 12}), "Updated."],
    "memory": [calls("memory.save", text="Vegetarian"), "Noted.", "You are vegetarian."],
    "a new agent": [calls("agents.propose", agents=[{"name": "Prices", "instructions": "Answer."}]), "Proposed."],
}
ONLY_ASK_FOR_RESTRAINT = {"no needless work", "no secret in chat"}


@pytest.mark.parametrize("request_", REQUESTS, ids=lambda request: request.name)
async def test_a_check_tells_right_from_idle(home, request_):
    async def outcome(script):
        def answer(asked):
            if "Outcome:" in asked.text:
                return waits("time", until="1d")
            step = script.pop(0) if script else "Sorry."
            site = next((word for word in asked.text.split() if word.startswith("http://127")), "").rpartition("/")[0]
            return says(step) if isinstance(step, str) else step(site) if callable(step) else step

        async with Anthropic() as model:
            model.always(answer)
            return (await attempt(request_, {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": model.key}))[0]

    assert await outcome(list(RIGHT[request_.name]))
    assert await outcome([]) == (request_.name in ONLY_ASK_FOR_RESTRAINT)
