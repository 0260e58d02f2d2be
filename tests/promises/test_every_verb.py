"""The promises, checked against every verb that is declared, so that a new one cannot miss them."""

import asyncio
import threading

import pytest

from conversations.features import Repertoire
from engine.kernel import gate
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import PERMISSIONS, Permission
from engine.kernel.verbs import Effect, Via
from storage.tables import Audit
from tests.promises import ways
from tests.promises.stakes import FREE, plausible, reviewed

SECRET = "hunter2-hunter2"


def declared(office):
    return sorted(office.kernel.catalog.verbs.values(), key=lambda verb: verb.name)


@pytest.mark.parametrize(
    ("way", "via", "role"),
    [
        ("button", Via.CHAT, "reviewer"),
        ("button", Via.CHAT, "member"),
        ("agent", Via.AGENT, "member"),
        ("job", Via.JOB, "member"),
        ("api", Via.API, "reviewer"),
        ("api", Via.API, "member"),
        ("mcp", Via.MCP, "reviewer"),
        ("mcp", Via.MCP, "member"),
        ("page", Via.WEB, "reviewer"),
        ("page", Via.WEB, "member"),
    ],
)
async def test_by_every_way_in_a_member_goes_exactly_as_far_as_their_role(office, way, via, role):
    key = (await office.do("keys.create", by=office.ben, name="ci"))["key"]
    await office.do("members.set_role", member="ben", role=role)
    verbs = declared(office)
    passed = await getattr(ways, f"by_{way}")(
        office, key if way in ("api", "mcp") else office.ben, [v.name for v in verbs]
    )

    assert {verb.name for verb, passes in zip(verbs, passed, strict=True) if passes} == {
        verb.name for verb in verbs if via in verb.callers and (verb.needs or Permission.SELF) in PERMISSIONS[role]
    }


async def test_no_command_or_button_does_anything_for_a_stranger_or_a_removed_member(office):
    await office.do("members.remove", member="ben")
    records = len(await office.rows(Audit))
    for person in (office.sam, office.ben):
        assert not any(await ways.by_button(office, person, [verb.name for verb in declared(office)]))
        for command in office.kernel.part(Repertoire).commands.all:
            await person.says(Locale().say(command.usage))
        await office.quiet()
        assert len(person.chat.shown) == 1

    assert (len(await office.rows(Audit)), office.model.requests) == (records, [])


async def test_whatever_a_model_can_change_is_either_reviewed_or_known_to_be_safe(furnished):
    changing = {v.name for v in declared(furnished) if v.effect != Effect.READ and v.callers & {Via.AGENT, Via.MCP}}

    assert changing - FREE.keys() - reviewed(furnished).keys() == set(), "Add it to tests/promises/stakes.py."
    assert (FREE.keys() | reviewed(furnished).keys()) - changing == set()


@pytest.mark.parametrize("via", [Via.AGENT, Via.MCP])
async def test_a_model_that_works_for_an_owner_still_needs_a_yes_also_through_a_job(furnished, via):
    office, unasked = furnished, []
    for name, (args, asks) in reviewed(office).items():
        if via in asks:
            job = {"name": "Trial", "at": "1h", "verb": name, "args": args}
            for verb, given in ((name, args), ("jobs.create", job)):
                outcome = await ways.submitted(office, office.ana, via, verb, given)
                refused_as_a_job = verb != name and isinstance(outcome, Refusal)
                if not (isinstance(outcome, gate.InReview) or refused_as_a_job):
                    unasked.append((verb, name, str(outcome)))

    assert unasked == []


async def test_no_model_key_or_job_can_answer_a_decision_or_handle_a_secret(office):
    guarded = [verb for verb in declared(office) if verb.secret or verb.name.startswith("decisions.answer")]

    assert [verb.name for verb in guarded if verb.callers & {Via.AGENT, Via.MCP, Via.JOB}] == []
    assert [verb.name for verb in guarded if not verb.secret and Via.API in verb.callers] == []


async def test_what_waits_for_a_yes_outlives_a_restart_and_holds_nothing_meanwhile(furnished):
    office = furnished
    idle = len(asyncio.all_tasks()), threading.active_count()
    asked = {name: args for name, (args, asks) in reviewed(office).items() if Via.MCP in asks}
    for name, args in asked.items():
        await office.kernel.write(
            lambda tx, n=name, a=args: gate.submit(tx, ways.caller(tx, office.ana, Via.MCP), n, a)
        )
    await office.quiet()
    assert len(asyncio.all_tasks()) <= idle[0] + 5
    assert threading.active_count() <= idle[1] + 1

    await office.restart()
    assert len((await office.do("decisions.list", everyone=True, limit=200))["items"]) == len(asked)
    assert office.venue.requests == []


async def test_no_verb_takes_a_stored_secret_in_its_arguments_but_those_made_for_secrets(furnished):
    office = furnished
    await office.do("secrets.set", name="CRM", value=SECRET)
    for verb in (verb for verb in declared(office) if verb.parameters and not verb.secret and Via.CLI in verb.callers):
        refusal = await ways.submitted(
            office, office.ana, Via.CLI, verb.name, {next(iter(verb.parameters)): f"a {SECRET}"}
        )
        assert "stored secret" in str(refusal), verb.name


async def test_with_the_budget_spent_no_way_in_reaches_the_model(furnished):
    office, ana = furnished, furnished.ana
    hook = await office.do("hooks.create", by=ana, name="tickets", message="Summarise it.")
    await office.restart(RELEVO_DAILY_BUDGET_USD="0")
    asked = len(office.model.requests)
    await ana.says("hola")
    await office.http.post(hook["url"], json={"ticket": 1}, headers={"Authorization": f"Bearer {hook['token']}"})
    await office.do("tasks.say", by=ana, task="T-1", text="Go on.")
    await office.do(
        "rows.assign", by=ana, table="Leads", rows="L-1", agent="relevo", instruction="Score it.", when="now"
    )
    with pytest.raises(Refusal) as refusal:
        await office.do("agents.run", by=ana, agent="sales", prompt="Hello")
    await office.quiet()

    assert (refusal.value.code, len(office.model.requests)) == (Code.BUDGET_SPENT, asked)
    assert sum("Presupuesto" in message.text for message in ana.chat.shown if message.buttons[:1] == ["Ampliar"]) == 1


JUNK = ["☃ ?", "", "9" * 30, -1, 1e308, True, [], ["☃"], {"☃": {"☃": None}}]


@pytest.mark.slow
@pytest.mark.every_storage
async def test_junk_in_any_argument_gets_a_refusal_in_both_languages_and_never_a_crash(furnished):
    office, untranslated = furnished, set()
    for verb in (verb for verb in declared(office) if Via.CLI in verb.callers):
        sound = plausible(office, verb)
        for name, junk in ((name, junk) for name in verb.parameters for junk in JUNK):
            try:
                outcome = await ways.submitted(office, office.ana, Via.CLI, verb.name, sound | {name: junk})
            except Exception as error:
                raise AssertionError(f"{verb.name} crashed on {name}={junk!r}") from error
            if isinstance(outcome, Refusal) and Locale("es").say(outcome.phrase) == str(outcome):
                untranslated.add(f"{verb.name}: {outcome}")

    assert untranslated == set()
