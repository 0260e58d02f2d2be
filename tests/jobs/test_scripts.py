import psutil
import pytest

from engine.kernel.refusals import Refusal
from tests.standins.anthropic import calls, held, says, together
from tests.standins.server import until

pytestmark = pytest.mark.slow

SECRET = "hunter2-hunter2"


async def write_job(office, script, files=None, **more):
    """The agent writes it, as only an agent can."""
    writes = [calls("files.write", path=f"job/{name}", text=text) for name, text in (files or {}).items()]
    folder = {"folder": "job"} if files else {}
    office.model.will(
        together(*writes, calls("jobs.create", name="Script", script=script, **folder, **more)), says("Ok.")
    )
    await office.ben.says("set it up")
    await office.quiet()
    office.ben.chat.unread.clear()
    return office.model.requests[-1].last


async def run(office, **args):
    await office.do("jobs.run", by=office.ben, job="script", **args)
    return await office.ben.next_message(30)


@pytest.mark.every_storage
async def test_a_script_runs_its_frozen_files_with_state_of_its_own_and_no_model_call(office):
    count = 'echo x >> "$STATE_DIR/runs"; wc -l < "$STATE_DIR/runs"; touch here 2>/dev/null || echo read-only'
    await write_job(office, "./count.sh", {"count.sh": count, "empty.txt": ""})
    next(office.home.glob("workspaces/*/*/job/count.sh")).write_text("echo changed")

    assert [(await run(office)).text for _ in range(2)] == [f"Script · J-1\n{n}\nread-only" for n in (1, 2)]
    assert len(office.model.requests) == 2


async def test_a_hybrid_script_makes_exactly_the_calls_that_it_asks_for_in_its_own_conversation(office):
    await write_job(office, 'a=$(echo "disk 91%" | relevo-ask "Is this bad?" -); echo "$a / $(kj-ask And then?)"')
    office.model.will(says("Yes."), says("Clean up."))

    assert (await run(office)).text.endswith("Yes. / Clean up.")
    first, second = office.model.requests[2:]
    assert "<data>\ndisk 91%" in first.last
    assert ("Is this bad?" in second.text, "set it up" in second.text) == (True, False)
    assert (await office.do("jobs.history", job="script"))["items"][0]["cost_usd"] > 0


async def test_an_ask_that_fails_exits_non_zero(office):
    await write_job(office, 'relevo-ask "Well?" || echo "exit $?"')
    office.model.will(says("", stop="refusal"))

    assert (await run(office)).text.endswith("Try putting it another way.\nexit 1")


async def test_network_and_secrets_are_approved_once_by_an_admin_who_sees_the_files(office):
    await office.do("secrets.set", name="CRM", value=SECRET)
    fetch = f"import os, urllib.request as r; r.urlopen('{office.venue.url}'); print('key', os.environ['CRM'])"
    assert "In review" in await write_job(office, "python3 a.py", {"a.py": fetch}, network=True, secrets=["crm"])
    next(office.home.glob("workspaces/*/*/job/a.py")).write_text("print('swapped')")
    attached, card = office.ana.chat.shown
    assert fetch in attached.file.data.decode()
    assert "con acceso a la red, con los secretos CRM" in card.text
    office.model.will(says("Created."))
    await office.ana.presses(card, "Aprobar")
    await office.ben.next_message()

    assert [(await run(office)).text for _ in range(2)] == ["Script · J-1\nkey ***"] * 2
    assert len(office.venue.requests) == 2
    office.model.will(calls("jobs.edit", job="script", folder="job"), says("Asked."))
    await office.ben.says("update it")
    await office.quiet()
    assert "In review" in office.model.requests[-1].last


async def test_a_command_that_holds_a_stored_secret_is_refused(office):
    await office.do("secrets.set", name="CRM", value=SECRET)

    assert "hold a stored secret" in await write_job(office, f"curl -u {SECRET}")


@pytest.mark.parametrize(
    ("script", "limit"),
    [("f() { f | f & }; f; sleep 60", "processes"), ("yes", "output"), ("sleep 4321 & echo begun; sleep 60", "time")],
)
async def test_a_script_that_misbehaves_is_stopped_with_its_whole_tree(office, script, limit):
    await write_job(office, script, timeout_s=2 if limit == "time" else 60)
    failure = await run(office)

    assert f"passed its limit of {limit}" in failure.text
    assert failure.buttons == ["Retry", "Pause"]
    assert not [child for child in psutil.Process().children(recursive=True) if "4321" in " ".join(child.cmdline())]


async def test_a_script_finds_none_of_the_services_keys_or_data(office):
    await write_job(
        office, f"env; cat /proc/*/environ; ls {office.home} /job; find / -name 'relevo.db*' -o -name secret.key; true"
    )
    seen = await run(office)
    seen = seen.file.data.decode() if seen.file else seen.text

    assert "No such file or directory" in seen
    assert not any(word in seen for word in ("ANTHROPIC", "TELEGRAM", "***", "/relevo.db", "/secret.key"))


async def test_a_runbooks_input_is_typed_stays_text_and_can_need_confirming(office):
    inputs = [{"name": "service"}, {"name": "replicas", "type": "number", "default": 2}]
    await write_job(
        office,
        'touch "$STATE_DIR/x"; echo "[$INPUT_SERVICE] $INPUT_REPLICAS"; ls "$STATE_DIR"',
        inputs=inputs,
        confirm=True,
    )
    for wrong, cause in (({}, "“service” is missing"), ({"service": "a", "replicas": "many"}, "“replicas” must be")):
        with pytest.raises(Refusal, match=cause):
            await office.do("jobs.run", job="script", inputs=wrong)
    await office.ben.says("/job run script Service=api; rm -rf x $(id)")
    card = await office.ben.next_card()
    assert "service: api; rm -rf x $(id)" in card.text
    await office.ben.presses(card, "Approve")

    assert (await office.ben.next_message()).text == "Script · J-1\n[api; rm -rf x $(id)] 2\nx"


async def test_a_script_that_is_cut_short_is_not_repeated_and_offers_retry(office):
    await write_job(
        office, 'echo x >> "$STATE_DIR/runs"; [ $(wc -l < "$STATE_DIR/runs") = 2 ] || relevo-ask wait; echo done'
    )
    office.model.will(waiting := held(says("Never.")))
    await office.do("jobs.run", job="script")
    await waiting.reached()
    await office.restart()
    failure = await office.ben.next_card()
    assert "service stopped" in failure.text

    await office.ben.presses(failure, "Retry")
    assert "done" in (await office.ben.next_message()).text


async def test_fifty_hybrid_scripts_due_together_all_finish(office):
    jobs = [
        calls("jobs.create", name=f"S{n}", at="2027-01-13T16:00", script=f'relevo-ask "number {n}"') for n in range(50)
    ]
    office.model.will(together(*jobs), says("Ok."))
    office.model.always(lambda request: says("Answered."))
    await office.ben.says("set them up")
    await office.quiet()
    office.clock.set("2027-01-13T16:00:00+01:00")

    await until(lambda: sum(message.text.endswith("Answered.") for message in office.ben.chat.shown) == 50, 100)
    assert len(office.model.requests) == 52


@pytest.mark.parametrize("verb", ["jobs.create", "monitors.create"])
@pytest.mark.parametrize(
    ("script", "folder"),
    [("python3 a.py", None), ("sh /workspace/job/a.py", None), ("python3 job/a.py", "job")],
)
async def test_a_script_that_would_not_find_its_file_is_refused_at_once(office, verb, script, folder):
    create = calls(verb, name="Script", schedule="hourly", script=script, folder=folder)
    office.model.will(together(calls("files.write", path="job/a.py", text="print(1)"), create), says("Ok."))
    await office.ben.says("set it up")
    await office.quiet()

    assert "would not find “job/a.py”" in office.model.requests[-1].last


async def test_whoever_retries_a_privileged_script_is_told_that_it_waits_for_a_yes(office):
    await write_job(office, "exit 2", network=True)
    office.model.will(says("Created."))
    await office.ana.presses(office.ana.chat.shown[-1], "Aprobar")
    await office.ben.next_message()
    await office.ben.presses(await run(office), "Retry")

    assert "waits for a yes: D-2" in (await office.ben.next_message()).text
