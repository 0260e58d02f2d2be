import json
import logging
import subprocess
import sys
import traceback

import pytest
from structlog.testing import capture_logs

from adapters.slack.manifest import manifest
from conversations.port import HookRequest, MenuEntry
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater
from tests.standins import slack_fixtures, slack_rules
from tests.standins.server import until

bench, live, either = slack_fixtures.bench, slack_fixtures.live, slack_fixtures.either


def dm(bench, text="hola", **more):
    return {
        "type": "message",
        "channel": bench.ana.chat.id,
        "user": "U0ANA",
        "ts": bench.slack.ts(),
        "text": text,
    } | more


async def request(bench, payload, **signing):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return await bench.channel.webhook(HookRequest("POST", bench.slack.delivery.signed(body, **signing), body))


# Acknowledging


async def test_one_event_delivered_three_times_has_one_key(either):
    said = await either.ana.says("hola")
    either.slack.redeliver(said)
    either.slack.redeliver(said)
    await either.ana.says("hola")
    await either.slack.confirmed()
    keys = [event.key for event in either.door.events]
    assert sorted(map(keys.count, set(keys))) == [1, 3]


async def test_an_event_whose_only_copy_is_marked_as_a_retry_is_handled(either):
    either.slack.push(dm(either), retries=2)
    assert (await either.heard()).text == "hola"


async def test_an_event_is_not_acknowledged_before_its_commit_is_done(either):
    either.door.open.clear()
    said = await either.ana.says("hola")
    await either.door.next()
    later = either.slack.push({"type": "reaction_added"})
    await until(lambda: later.acknowledged)
    assert not said.update.acknowledged
    either.door.open.set()
    await until(lambda: said.update.acknowledged)


async def test_what_cannot_be_stored_is_not_acknowledged_and_comes_again(either):
    either.door.broken, either.slack.delivery.ack_seconds = True, 0.05
    said, command = await either.ana.says("hola"), await either.ana.says("/job")
    await until(lambda: said.update.retries >= 2 and command.update.done and either.channel.fault)
    assert not command.update.acknowledged
    assert "cannot be stored" in str(either.channel.fault)

    either.door.broken = False
    assert (await either.heard()).text == "hola"
    assert either.channel.fault is None


async def test_200_events_at_once_from_new_people_are_each_acknowledged_within_3_s(either):
    either.slack.hold("users.info", times=None)
    people = [either.slack.person(number, f"Person {number}") for number in range(100, 300)]
    said = [await person.says("hola", in_=either.team if person.id > "U199" else None) for person in people]
    await either.slack.confirmed()
    assert either.slack.delivery.missed == []
    assert max(each.update.took for each in said) < 3
    assert {event.sender.account for event in either.door.events} == {person.account for person in people}
    assert {event.sender.organisation for event in either.door.events} == {None}


async def test_a_message_that_waits_for_a_name_is_not_overtaken(live):
    live.slack.person("U0LUIS", "Luis")
    hold = live.slack.hold("users.info", when=lambda params: params["user"] == "U0LUIS")
    await live.ana.says("ask @Luis")
    await live.ana.says("today")
    await hold.reached()
    elsewhere = await live.ana.says("lunch?", in_=live.team)
    await until(lambda: elsewhere.update.acknowledged)
    hold.release()
    assert [(await live.door.next()).text for _ in range(3)] == ["lunch?", "ask @Luis", "today"]


async def test_malformed_payloads_are_acknowledged_and_do_not_hold_up_the_rest(either):
    either.slack.push(dm(either, text=["no"]))
    either.slack.push(dm(either, ts="yesterday"))
    either.slack.push({"type": "message"})
    either.slack.push({"type": "something_new", "user": "U0ANA"})
    either.slack.push(dm(either, text="half an emoji \ud83d"))
    assert (await either.heard()).text == "half an emoji ?"
    assert either.door.events == []


# Socket Mode


async def test_a_socket_that_drops_is_reconnected_and_nothing_is_lost(live):
    live.door.open.clear()
    await live.ana.says("one")
    first = await live.door.next()
    live.slack.delivery.drop()
    live.door.open.set()
    await live.ana.says("two")
    await live.slack.confirmed()
    assert {event.text: event.key == first.key for event in live.door.events} == {"one": True, "two": False}
    assert (live.slack.delivery.connections, live.channel.fault) == (2, None)


async def test_a_socket_that_slack_retires_still_carries_its_acknowledgements(live):
    live.door.open.clear()
    said = await live.ana.says("hola")
    await live.door.next()
    await live.slack.delivery.refresh()
    await live.slack.connected()
    live.door.open.set()
    await live.slack.confirmed()
    assert (said.update.retries, live.slack.delivery.connections) == (0, 2)


async def test_a_socket_that_keeps_dropping_is_reconnected_ever_more_slowly(live):
    live.clock.hurry = True
    for _ in range(4):
        live.slack.delivery.drop()
        await live.slack.connected()
    assert live.clock.slept == [0.5, 1, 2]


@pytest.mark.parametrize(
    ("method", "error", "advice"),
    [
        ("auth.test", "token_revoked", "SLACK_BOT_TOKEN"),
        ("auth.test", 502, "SLACK_API_URL"),
        ("apps.connections.open", "invalid_auth", "SLACK_APP_TOKEN"),
        ("apps.connections.open", 429, "slow down"),
    ],
)
async def test_an_outage_shows_with_its_fix_and_is_ridden_out(bench, method, error, advice):
    bench.clock.hurry = True
    bench.slack.fail(method, error, retry_after=17, times=None)
    await bench.ana.says("hola")
    async with bench.listening():
        await until(lambda: len(bench.clock.slept) >= 3)
        assert advice in str(bench.channel.fault)
        bench.slack.recover()
        assert (await bench.heard()).text == "hola"
        assert bench.channel.fault is None
    assert bench.clock.slept[:3] == ([17, 17, 17] if error == 429 else [0.5, 1, 2])


async def test_socket_mode_that_is_switched_off_is_named(bench):
    bench.clock.hurry = bench.slack.delivery.link_disabled = True
    async with bench.listening():
        await until(lambda: "Socket Mode is switched off" in str(bench.channel.fault))


# Signed HTTP


@pytest.mark.parametrize("signing", [{"secret": "another"}, {"at": 1_700_000_000}, {"at": 9_700_000_000}])
async def test_a_wrong_or_stale_signature_is_refused(bench, signing):
    async with bench.serving():
        payload = {"type": "event_callback", "event": dm(bench)}
        assert (await request(bench, payload, **signing)).status == 401
        assert (await bench.channel.webhook(HookRequest("POST", {}, json.dumps(payload).encode()))).status == 401
        assert bench.door.events == []
        assert (await request(bench, payload, at=bench.clock.now() - 280)).status == 200


async def test_the_handshake_is_answered_before_we_listen_and_events_are_not(bench):
    bench.channel = bench.another_process(signing_secret=bench.slack.signing_secret)
    answer = await request(bench, {"type": "url_verification", "challenge": "abc"})
    assert (answer.status, json.loads(answer.body), answer.media_type) == (
        200,
        {"challenge": "abc"},
        "application/json",
    )
    assert (await request(bench, {"type": "event_callback", "event": dm(bench)})).status == 503


@pytest.mark.parametrize("body", [b"{not json", b"payload=7"])
async def test_a_signed_body_that_makes_no_sense_is_a_bad_request(bench, body):
    async with bench.serving():
        assert (await request(bench, body)).status == 400


async def test_there_is_no_webhook_in_socket_mode(bench):
    bench.channel = bench.another_process(app_token=bench.slack.app_token, signing_secret=bench.slack.signing_secret)
    assert (await request(bench, {"type": "url_verification", "challenge": "abc"})).status == 404


# Setting up


async def test_check_says_who_we_are_and_opens_no_socket(bench):
    assert await bench.channel.check() == "@relevo (Acme)"
    assert bench.slack.delivery.connections == 0


async def test_check_names_the_setting_or_the_scopes_at_fault(bench):
    async def refusal(*token, **settings):
        with pytest.raises(Refusal) as raised:
            await bench.another_process(*token, **settings).check()
        return raised.value.code, str(raised.value)

    slack = bench.slack
    for token in ("xoxb-wrong", slack.app_token):
        code, text = await refusal(token)
        assert (code, "SLACK_BOT_TOKEN" in text) == (Code.UNAUTHENTICATED, True)
    for token in ("xapp-wrong", slack.token):
        assert "SLACK_APP_TOKEN and restart" in (await refusal(app_token=token))[1]
    assert "SLACK_SIGNING_SECRET" in (await refusal(signing_secret=" "))[1]
    slack.fail("auth.test", 503)
    assert (await refusal())[0] == Code.UNAVAILABLE
    slack.scopes -= {"files:read", "im:history"}
    assert "files:read, im:history" in (await refusal())[1]


async def test_no_secret_reaches_a_log_or_an_error(bench, caplog):
    caplog.set_level(logging.DEBUG)
    bench.clock.hurry = True
    bench.slack.fail("apps.connections.open", "invalid_auth")
    bench.slack.fail("chat.postMessage", "invalid_auth")
    with capture_logs() as logs:
        async with bench.listening():
            await bench.ana.says("/job")
            await bench.heard()
            with pytest.raises(TryLater) as raised:
                await bench.post(bench.ana.account, "hola")
        with pytest.raises(Refusal) as refused:
            await bench.another_process(f"{bench.slack.token}\nsplit").check()
    errors = [traceback.format_exception(each.value) for each in (raised, refused)]
    written = f"{logs} {caplog.text} {errors} {bench.channel.fault}"
    assert not any(secret in written for secret in ("stand-in-token", "ticket=", "/response/"))


@pytest.mark.parametrize("language", ["en", "es"])
@pytest.mark.parametrize("public_url", [None, "https://relevo.example/"])
def test_the_manifest_is_valid_however_many_commands_there_are(language, public_url):
    menu = [MenuEntry(Phrase(f"job{n}", f"programa{n}"), Phrase("Your jobs", "Tus tareas")) for n in range(300)]
    for entries in ([], menu):
        written = manifest(entries, Locale(language), public_url=public_url)
        slack_rules.check_manifest(written)
    (command,) = written["features"]["slash_commands"]
    assert command["usage_hint"].startswith("job0 | job1" if language == "en" else "programa0 | programa1")
    assert command.get("url") == (public_url and "https://relevo.example/hooks/slack")
    assert written["settings"]["socket_mode_enabled"] == (public_url is None)


@pytest.mark.slow
def test_the_manifest_loads_no_slack_library_and_sending_does_not_load_bolt():
    script = (
        "import sys, adapters.slack.manifest; assert 'slack_sdk' not in sys.modules;"
        "import adapters.slack.channel; assert 'slack_bolt' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
