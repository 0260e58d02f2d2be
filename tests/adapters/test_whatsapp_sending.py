"""The 24-hour window, the template, and what each of Meta's errors leads to."""

import traceback

import pytest
from structlog.testing import capture_logs

from adapters.whatsapp.template import template_text
from conversations.port import Bounced
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import Hold, TryLater, Undeliverable
from tests.adapters import test_whatsapp as rig
from tests.adapters.test_whatsapp import listening, post
from tests.standins.server import Server, until

ana, channel, clock, configured = rig.ana, rig.channel, rig.clock, rig.configured
door, heard, whatsapp = rig.door, rig.heard, rig.whatsapp

HOUR_S = 3600


async def test_a_message_due_26_hours_later_is_held_until_the_template_is_answered(ana, channel, clock, heard):
    assert 23 * HOUR_S < channel.traits.window_s < 24 * HOUR_S
    clock.advance(26 * HOUR_S)
    with pytest.raises(Hold):
        await post(channel, ana.account, "El informe está listo.")
    await channel.knock(ana.account, "Por revisar · D-41\n\tReserva      del local", "es")
    knock = await ana.next_message()
    assert "novedades en Relevo: Por revisar · D-41 Reserva del local\n" in knock.text

    await ana.presses(knock, "Ver ahora")
    opened = await heard()
    assert (opened.text, opened.attachments, opened.quoted) == ("", (), None)
    await post(channel, ana.account, "El informe está listo.")
    assert ((await ana.next_message()).text, channel.fault) == ("El informe está listo.", None)


async def test_a_closed_window_that_is_told_later_bounces_with_no_reason(whatsapp, ana, channel, clock, heard):
    whatsapp.refuses_later = True
    clock.advance(26 * HOUR_S)
    await post(channel, ana.account, "El informe está listo.")
    bounced = await heard()
    assert (type(bounced), bounced.sent_key, bounced.reason, ana.shown) == (Bounced, "7.0", None, [])

    await whatsapp.confirmed()
    whatsapp.redeliver(whatsapp.webhooks.delivered[-1])
    assert (await heard()).key == bounced.key
    await post(channel, ana.account, "El informe está listo.")
    assert (await heard()).key != bounced.key


async def test_a_bounce_is_handed_in_before_the_message_that_releases_it(whatsapp, ana, channel, heard):
    whatsapp.fail_later(131047)
    with whatsapp.batch():
        await ana.says("hola")
        await post(channel, ana.account, "El informe está listo.")
    assert isinstance(await heard(), Bounced)
    assert (await heard()).text == "hola"


@pytest.mark.parametrize(
    ("code", "words"), [(131026, "Revisa el número"), (131042, "método de pago"), (131053, "PDF"), (999, "999: Odd")]
)
async def test_any_other_late_failure_bounces_with_what_to_do(whatsapp, ana, channel, heard, code, words):
    whatsapp.fail_later(code, "Odd")
    await post(channel, ana.account, "Hola")
    assert words in Locale("es").say((await heard()).reason)


async def test_with_no_template_a_knock_does_nothing(whatsapp, ana, configured):
    channel = configured(template=None)
    await channel.knock(ana.account, "D-41", "es")
    assert (whatsapp.calls, channel.fault) == ([], None)


@pytest.mark.parametrize("summary", ["", " \n", "🙂" * 3000])
async def test_a_template_missing_in_one_language_goes_in_the_other(whatsapp, ana, channel, summary):
    del whatsapp.templates[whatsapp.template, "es"]
    await channel.knock(ana.account, summary, "es")
    assert ((await ana.next_message()).buttons, channel.fault) == (["Show me"], None)


async def test_a_template_that_meta_refuses_is_a_fault_until_one_goes(whatsapp, ana, channel):
    approved, whatsapp.templates = whatsapp.templates, {}
    await channel.knock(ana.account, "D-41", "en")
    await post(channel, ana.account, "A send that works does not hide it.")
    assert "WHATSAPP_TEMPLATE" in str(channel.fault)

    whatsapp.templates = approved
    await channel.knock(ana.account, "D-41", "en")
    assert channel.fault is None


async def test_a_template_that_fails_later_is_a_fault_and_bounces_nothing(whatsapp, ana, channel, door, heard):
    whatsapp.fail_later(131049)
    whatsapp.webhook_url, url = None, whatsapp.webhook_url
    await channel.knock(ana.account, "D-41", "en")
    whatsapp.webhook_url = url
    await whatsapp.confirmed()
    assert ("Utility" in str(channel.fault), door.events) == (True, [])


async def test_a_knock_during_an_outage_can_be_tried_later(whatsapp, ana, channel):
    whatsapp.fail("send", 503)
    with pytest.raises(TryLater):
        await channel.knock(ana.account, "D-41", "en")


@pytest.mark.parametrize("language", ["en", "es"])
def test_the_text_for_meta_has_both_languages_with_the_variable_inside(language):
    text = template_text(language)
    assert all(words in text for words in ("(en)", "(es)", "Show me", "Ver ahora", ": relevo_pending"))
    assert text.count("Relevo: {{1}}\n") == 2


@pytest.mark.parametrize(
    ("status", "code", "fault"),
    [
        *((400, code, None) for code in (4, 80007, 130429, 131056)),
        *((500, code, "not answering") for code in (131000, 131016)),
        *((401, code, "WHATSAPP_TOKEN") for code in (0, 10, 190)),
        (400, 131042, "payment method"),
        (502, None, "HTTP 502"),
        (404, None, "HTTP 404"),
    ],
)
async def test_what_may_pass_is_tried_later_and_never_lost(whatsapp, ana, channel, status, code, fault):
    whatsapp.fail("send", status, code=code)
    with pytest.raises(TryLater):
        await post(channel, ana.account, "Hola")
    assert fault in str(channel.fault) if fault else channel.fault is None
    await post(channel, ana.account, "Hola")
    assert (len(ana.shown), channel.fault) == (1, None)


@pytest.mark.parametrize(("code", "retry_after", "seconds"), [(130429, 17, 17), (131056, None, 6)])
async def test_being_throttled_says_how_long_to_wait(whatsapp, ana, channel, code, retry_after, seconds):
    whatsapp.fail("send", 429, code=code, retry_after=retry_after)
    with pytest.raises(TryLater) as raised:
        await post(channel, ana.account, "Hola")
    assert raised.value.seconds == seconds


@pytest.mark.parametrize(("code", "words"), [(131026, "cannot reach"), (131030, "test number"), (131009, "131009")])
async def test_what_will_never_work_says_why(whatsapp, ana, channel, code, words):
    whatsapp.fail("send", code=code)
    with pytest.raises(Undeliverable, match=words):
        await post(channel, ana.account, "Hola")
    assert channel.fault is None


@pytest.mark.parametrize("address", ["whatsapp:ana", "whatsapp:34600111222/7", "telegram:1001"])
async def test_an_address_that_is_nobody_is_refused_with_an_example(whatsapp, channel, address):
    with pytest.raises(Undeliverable, match="whatsapp:34600111222"):
        await post(channel, address, "Hola")
    assert whatsapp.calls == []


async def test_a_lost_answer_is_not_sent_again_behind_the_outboxs_back(ana, configured):
    class HangsUp(Server):
        requests = 0

        async def handle(self, request):
            self.requests += 1
            request.transport.close()
            raise ConnectionError

    async with HangsUp() as server:
        channel = configured(api_root=server.url)
        with pytest.raises(TryLater):
            await post(channel, ana.account, "Hola")
    assert (server.requests, "not answering" in str(channel.fault)) == (1, True)


async def test_check_says_who_we_are_and_then_there_is_an_invitation(whatsapp, configured):
    channel = configured(api_root=f"{whatsapp.url}/v26.0/")
    assert channel.invitation("RLV-AAAA") is None
    assert await channel.check() == "Relevo (+34910000000)"
    assert channel.invitation("RLV-AAAA &") == "https://wa.me/34910000000?text=RLV-AAAA%20%26"


@pytest.mark.parametrize("setting", ["token", "phone_id", "app_secret"])
async def test_check_names_the_setting_that_is_wrong(configured, setting):
    with pytest.raises(Refusal, match=f"WHATSAPP_{setting.upper()}") as raised:
        await configured(**{setting: "123"}).check()
    assert raised.value.code == Code.UNAUTHENTICATED


async def test_messages_are_taken_while_the_token_is_refused_and_the_fault_clears(whatsapp, ana, channel, door, clock):
    whatsapp.fail("number", 401, times=None)
    async with listening(whatsapp, channel, door):
        await ana.says("hola")
        assert (await door.next()).text == "hola"
        await until(lambda: clock.slept)
        assert "WHATSAPP_TOKEN" in str(channel.fault)

        whatsapp.recover()
        clock.advance(60)
        while channel.fault:
            await ana.says("¿ya?")
            await whatsapp.confirmed()
    assert channel.invitation("x")


async def test_the_token_shows_in_no_error_and_no_log(whatsapp, ana, channel):
    whatsapp.fail("send", description=f"Bad {whatsapp.token}", code=131009)
    whatsapp.fail("send", description=f"Bad {whatsapp.token}", code=132001, times=2)
    whatsapp.fail("number", 500, f"Bad {whatsapp.token}")
    with capture_logs() as logs:
        with pytest.raises(Undeliverable) as refused:
            await post(channel, ana.account, "Hola")
        await channel.knock(ana.account, "D-41", "es")
        with pytest.raises(Refusal) as checked:
            await channel.check()
    for said in (logs, channel.fault, *(traceback.format_exception(each.value) for each in (refused, checked))):
        assert "Bad ***" in str(said)
        assert whatsapp.token not in str(said)
