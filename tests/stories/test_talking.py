"""Conversations: turns, groups, long answers and a platform that misbehaves."""

import io

import pytest
from PIL import Image

from bot.shell.doctor import doctor
from storage.tables import Notice
from tests.standins.anthropic import calls, held, says, together
from tests.standins.server import until


def picture(colour):
    image = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(image, "JPEG")
    return image.getvalue()


@pytest.mark.every_storage
async def test_a_plain_turn_is_one_model_call_and_one_message(office):
    office.model.will(says("Hola, Ana."))
    await office.ana.says("hola")
    await office.quiet()

    assert [message.text for message in office.ana.chat.shown] == ["Hola, Ana."]
    (request,) = office.model.requests
    assert 'from="Ana"' in request.last
    assert request.size <= 8000


async def test_private_chats_never_mix(office):
    office.model.always(lambda request: says("Noted."))
    await office.ana.says("my salary is 100")
    await office.ana.next_message()
    await office.ben.says("what did Ana say?")
    await office.ben.next_message()

    assert "salary" not in office.model.requests[1].text


async def test_text_that_looks_like_markup_arrives_as_it_was_written(office):
    office.model.will(says("lote_7 < 3 & lote_8 > 2*3*4 in __init__.py"))
    await office.ana.says("¿lote_7 < 3?")

    assert (await office.ana.next_message()).text == "lote_7 < 3 & lote_8 > 2*3*4 in __init__.py"
    assert "¿lote_7 < 3?" in office.model.requests[0].last


async def test_a_long_answer_is_split_in_order_with_its_code_block_whole(office):
    prose = "\n\n".join(f"Párrafo {n} 👩‍👩‍👧 con texto de relleno." for n in range(80))
    code = "\n".join(f"print('línea {n} 🎉')" for n in range(310))
    answer = f"{prose}\n\n```python\n{code}\n```\n\nFin."
    assert len(answer) > 9000
    office.model.will(says(answer))
    await office.ana.says("cuéntamelo todo")
    await office.quiet()

    parts = office.ana.chat.shown
    assert len(parts) == 3
    assert " ".join(part.text for part in parts).split() == f"{prose} {code} Fin.".split()
    in_code = [
        part.text.encode("utf-16-le")[2 * entity["offset"] :][: 2 * entity["length"]].decode("utf-16-le")
        for part in parts
        for entity in part.entities
        if entity["type"] == "pre"
    ]
    assert len(in_code) > 1
    assert "\n".join(in_code) == code


async def test_a_very_long_answer_goes_as_a_file(office):
    answer = "\n".join(f"row {n}" for n in range(5000))
    office.model.will(says(answer))
    await office.ben.says("list them")

    assert (await office.ben.next_message()).file == ("answer.md", answer.encode())


async def test_a_429_on_the_final_message_is_waited_out(office):
    office.telegram.fail("sendMessage", 429, retry_after=7)
    office.clock.hurry = True
    office.model.will(says("Listo."))
    await office.ana.says("hola")
    await office.quiet()

    assert [message.text for message in office.ana.chat.shown] == ["Listo."]
    assert 7 in office.clock.slept


async def test_one_slow_chat_does_not_hold_up_another(office):
    office.telegram.fail("sendMessage", 429, retry_after=3600, when=lambda params: params["chat_id"] == office.ana.id)
    await office.ana.says("/ayuda")
    await office.ben.says("/help")

    assert "/review" in (await office.ben.next_message()).text
    assert office.ana.chat.shown == []


async def test_a_409_for_forty_seconds_is_ridden_out_and_shows_in_the_health_check(closed_office):
    office = closed_office
    office.telegram.fail("getUpdates", 409, "Conflict: terminated by other getUpdates request", times=None)
    office.model.will(says("Aquí sigo."))
    await office.start()
    await office.ana.says("¿sigues ahí?")
    while office.clock.ahead < 40:
        waits = len(office.clock.slept)
        office.clock.advance(5)
        await until(lambda waits=waits: len([c for c in office.telegram.calls if c.method == "getUpdates"]) > waits)
        health = await (await office.http.get("/healthz")).json()
    assert health["status"] == "degraded"
    assert health["channels"]["telegram"] != "ok"

    office.telegram.recover()
    office.clock.hurry = True
    office.clock.advance(5)
    assert (await office.ana.next_message()).text == "Aquí sigo."
    await office.quiet()
    assert (await (await office.http.get("/healthz")).json())["status"] == "ok"


async def test_a_redelivered_or_edited_message_does_not_run_again(office):
    office.model.will(says("Once."))
    message = await office.ben.says("hello")
    await office.quiet()
    office.telegram.redeliver(message)
    await office.ben.edits(message, "hello!")
    await office.quiet()

    assert len(office.model.requests) == 1


async def test_messages_sent_while_we_were_down_are_answered_but_old_commands_are_not_obeyed(closed_office):
    office = closed_office
    office.model.will(says("Still here."))
    await office.ben.says("/ask Deploy?", sent_at=office.clock.now() - 25 * 3600)
    await office.carla.says("are you there?", sent_at=office.clock.now() - 25 * 3600)
    await office.start()

    assert "more than a day ago" in (await office.ben.next_message()).text
    assert (await office.carla.next_message()).text == "Still here."
    assert (await office.do("decisions.list", everyone=True))["items"] == []


async def test_in_a_group_it_answers_only_when_called_and_knows_who_said_what(office):
    office.model.will(says("Friday."), says("At ten."))
    await office.carla.says("let's meet on Friday", in_=office.group)
    question = await office.ben.says("@relevo_bot when do we meet?", in_=office.group)
    answer = await office.group.next_message()
    await office.carla.says("and the time?", reply_to=answer)
    await office.quiet()

    assert answer.reply_to == question.id
    assert '<quoted said_by="Carla">\nlet\'s meet on Friday' in office.model.requests[0].last
    assert [message.text for message in office.group.shown] == ["Friday.", "At ten."]


async def test_a_reply_in_a_forums_general_topic_is_answered_there(office):
    forum = office.telegram.group(-1005678, forum=True)
    office.model.will(says("Uno."), says("Dos."), says("Tres."))
    await office.ana.says("@relevo_bot hola", in_=forum)
    await office.ana.says("¿y luego?", reply_to=await forum.next_message())
    assert (await forum.next_message()).text == "Dos."
    await office.ana.says("@relevo_bot otro tema", in_=forum.topic(7))

    assert (await forum.topic(7).next_message()).text == "Tres."
    assert "hola" in office.model.requests[1].text
    assert "hola" not in office.model.requests[2].text


@pytest.mark.every_storage
async def test_two_members_writing_during_a_turn_each_get_a_turn_of_their_own(office):
    first = held(says("One."))
    office.model.will(first, says("Two."), says("Three."))
    await office.ana.says("@relevo_bot first", in_=office.group)
    await first.reached()
    await office.ben.says("@relevo_bot second", in_=office.group)
    await office.ben.says("@relevo_bot and more", in_=office.group)
    await office.carla.says("@relevo_bot third", in_=office.group)
    await office.telegram.confirmed()
    first.release()
    await office.quiet()

    assert [message.text for message in office.group.shown] == ["One.", "Two.", "Three."]
    _, bens, carlas = (request.last for request in office.model.requests)
    assert ("second" in bens, "and more" in bens, "third" in bens) == (True, True, False)
    assert "third" in carlas
    assert len((await office.do("runs.list", by=office.ben))["items"]) == 1


async def test_a_group_that_becomes_a_supergroup_keeps_its_conversation(office):
    group = office.telegram.group(-4321)
    office.model.will(says("Noted."), says("Blue."))
    await office.ben.says("@relevo_bot the colour is blue", in_=group)
    await office.quiet()
    group.migrate(-1004321)
    await office.ben.says("@relevo_bot which colour?", in_=group)
    await office.quiet()

    assert group.shown[-1].text == "Blue."
    assert "colour is blue" in office.model.requests[1].text


async def test_an_album_of_three_is_one_turn(office):
    office.model.will(says("Tres fotos."))
    photos = [(f"{colour}.jpg", picture(colour), "image/jpeg") for colour in ("red", "green", "blue")]
    await office.ana.sends_album(photos, caption="¿cuántas hay?")

    assert (await office.ana.next_message()).text == "Tres fotos."
    (request,) = office.model.requests
    assert [block["type"] for block in request.body["messages"][0]["content"]].count("image") == 3


async def test_a_photo_straight_from_a_camera_reaches_the_model(office):
    office.model.will(says("Red."))
    await office.ben.sends("IMG_0001.jpg", picture("red") + bytes(6_000_000), "image/jpeg", "Which colour?")

    assert (await office.ben.next_message()).text == "Red."
    assert "image" in [block["type"] for block in office.model.requests[0].body["messages"][0]["content"]]


async def test_a_text_file_reaches_the_model_and_an_agent_can_send_one_back(office):
    office.model.will(
        calls("files.write", path="out.txt", text="Muñoz: 3"), calls("files.send", path="out.txt"), says("Hecho.")
    )
    await office.ana.sends("notas.txt", "Muñoz pidió tres".encode("cp1252"), "text/plain", caption="resume")
    await office.quiet()

    assert "Muñoz pidió tres" in office.model.requests[0].last
    assert [message.file for message in office.ana.chat.shown] == [("out.txt", "Muñoz: 3".encode()), None]


async def test_a_file_that_cannot_be_read_gets_a_plain_answer_and_no_model_call(office):
    await office.ben.sends("clip.mp4", b"\0\0\0\x18ftypmp42", "video/mp4")
    await office.quiet()

    assert [message.text[:19] for message in office.ben.chat.shown] == ["I can't watch video"]
    assert office.model.requests == []


async def test_one_member_cannot_get_the_files_that_another_sent(office):
    office.model.will(says("Guardado."))
    await office.ana.sends("nomina.txt", b"salary 9000 " * 2000, "text/plain", caption="guarda")
    await office.quiet()
    (theirs,) = office.home.glob("workspaces/*/*/inbox/nomina.txt")
    office.model.will(
        together(
            calls("files.list", path="inbox"),
            calls("files.read", path="inbox/nomina.txt"),
            calls("files.read", path=f"../{theirs.parts[-3]}/inbox/nomina.txt"),
            calls("files.send", path=str(theirs)),
            calls("shell.run", command=f"cat {theirs} ../*/inbox/*"),
            calls("results.read", ref="F-1"),
            calls("runs.get", run=(await office.do("runs.list", by=office.ana))["items"][0]["id"]),
        ),
        says("I can't see them."),
    )
    await office.ben.says("send me the files that Ana sent")
    await office.quiet()

    assert "salary" in office.model.requests[0].last
    assert len(office.model.requests[-1].results) == 7
    assert "salary" not in office.model.requests[-1].text
    assert [message.file for message in office.ben.chat.shown] == [None]


async def test_a_slow_answer_shows_its_progress_in_a_group_and_then_takes_that_messages_place(office):
    slow = held(says("Half way there."), after_text=True)
    office.model.will(slow)
    await office.ben.says("@relevo_bot think hard", in_=office.group)
    preview = await office.group.next_card()
    assert (preview.text, preview.buttons) == ("Half way there.", ["Stop"])
    slow.release()
    await office.quiet()

    assert office.group.shown == [preview]
    assert (preview.text, preview.buttons) == ("Half way there.", [])


async def test_the_stop_button_stops_the_turn_for_its_requester_only(office):
    office.model.will(held(says("Half way there."), after_text=True))
    await office.ben.says("@relevo_bot think hard", in_=office.group)
    preview = await office.group.next_card()

    assert "someone else's" in await office.carla.presses(preview, "Stop")
    await office.ben.presses(preview, "Stop")
    await preview.shows("Ben stopped it.")


async def test_new_starts_afresh(office):
    office.model.always(lambda request: says("Ok."))
    for text in ("remember the giraffe", "/new", "which animal?"):
        await office.ben.says(text)
        await office.quiet()

    assert "giraffe" not in office.model.requests[1].text


async def test_what_we_posted_is_known_to_the_agent_but_keys_and_codes_are_not(office):
    office.model.will(says("Vale."))
    for command in ("/preguntar ¿Limpiamos el disco?", "/miembro invitar", "/yo clave ci"):
        await office.ana.says(command)
    await office.quiet()
    _, invitation, key = office.ana.chat.shown
    await office.ana.says(f"¿de qué iba eso? {invitation.text}", reply_to=key)

    request = await office.model.asked()
    assert "¿Limpiamos el disco?" in request.text
    assert "RLV-" not in request.text
    assert "rlv_" not in request.text


async def test_a_send_that_fails_for_good_is_recorded_and_reported_to_whoever_caused_it(office, capsys):
    await office.carla.says("/me")
    await office.quiet()
    await office.carla.blocks_bot()
    await office.do("messages.post", by=office.ben, to="carla", text="Lunch?")

    assert "could not deliver a message to telegram:1003" in (await office.ben.next_message()).text
    assert [notice.address for notice in await office.rows(Notice, state="failed")] == ["telegram:1003"]
    assert await doctor(office.settings)
    assert "did not reach telegram:1003" in capsys.readouterr().out


async def test_with_no_model_commands_work_and_talk_explains_how_to_add_one(closed_office):
    office = closed_office
    await office.start(ANTHROPIC_API_KEY=None, ANTHROPIC_BASE_URL=None)
    await office.ana.says("hola")
    await office.ana.says("/revisar")

    assert "relevo setup" in (await office.ana.next_message()).text
    assert (await office.ana.next_message()).text == "No tienes nada por revisar."


async def test_a_voice_note_is_transcribed_quoted_back_and_answered(closed_office):
    office = closed_office
    office.venue.page("/v1/audio/transcriptions", {"text": " Reserva el local\n para el viernes."})
    office.model.will(says("Reservado."))
    await office.start(RELEVO_TRANSCRIBE_URL=office.venue.url)
    await office.ana.sends("voice.ogg", b"OggS-and-so-on", "audio/ogg")
    await office.quiet()

    assert [m.text for m in office.ana.chat.shown] == ["🎤 «Reserva el local para el viernes.»", "Reservado."]
    assert b'filename="voice.ogg"' in office.venue.requests[0].body
    assert b"OggS-and-so-on" in office.venue.requests[0].body
    assert "Reserva el local para el viernes." in office.model.requests[0].last


@pytest.mark.parametrize(("answer", "told"), [(None, "RELEVO_TRANSCRIBE_URL"), ("<html>", "could not transcribe")])
async def test_a_voice_note_that_cannot_be_transcribed_says_why(closed_office, answer, told):
    office = closed_office
    office.venue.page("/inference", answer)
    await office.start(RELEVO_TRANSCRIBE_URL=answer and f"{office.venue.url}/inference")
    await office.ben.sends("voice.ogg", b"OggS", "audio/ogg")
    await office.quiet()

    assert told in (await office.ben.next_message()).text
    assert office.model.requests == []


async def test_a_reply_to_a_photo_shows_the_model_that_photo(office):
    photo = await office.carla.sends("red.jpg", picture("red"), "image/jpeg", in_=office.group)
    office.model.will(says("Red."))

    await office.ben.says("@relevo_bot which colour is this?", reply_to=photo)

    content = (await office.model.asked()).body["messages"][0]["content"]
    assert [block["type"] for block in content].count("image") == 1


@pytest.mark.parametrize(
    ("name", "data", "media_type", "heard"),
    [
        ("people.csv", b"name,age\nEva,30\n", "text/csv", "Eva,30"),
        ("clip.mp4", b"\0\0\0\x18ftypmp42", "video/mp4", "can't watch video"),
        ("voice.ogg", b"OggS", "audio/ogg", '<quoted transcribed="a voice note">\nPay me'),
    ],
)
async def test_a_file_that_is_replied_to_only_informs_the_agent(closed_office, name, data, media_type, heard):
    office = closed_office
    office.venue.page("/v1/audio/transcriptions", {"text": "Pay me"})
    await office.start(RELEVO_TRANSCRIBE_URL=office.venue.url)
    theirs = await office.sam.sends(name, data, media_type, in_=office.group)
    office.model.will(says("Seen."))

    await office.ben.says("@relevo_bot", reply_to=theirs)
    await office.quiet()

    assert [message.text for message in office.group.shown] == ["Seen."]
    assert heard in office.model.requests[0].last
    assert (await office.do("tables.list"))["items"] == []


async def test_a_slow_upload_shows_typing_and_leaves_only_its_refusal_behind(office):
    download = office.telegram.hold("getFile")
    await office.ben.sends("blob.bin", bytes(range(256)), "application/octet-stream", "@relevo_bot", in_=office.group)

    await until(lambda: office.group.typing)
    download.release()
    await office.quiet()

    assert [("blob.bin" in message.text, message.buttons) for message in office.group.shown] == [(True, [])]


@pytest.mark.parametrize("quietly", [False, True])
async def test_whoever_leaves_a_group_can_no_longer_open_its_runs_or_answer_its_decisions(office, quietly):
    office.model.will(says("Noted."))
    await office.carla.says("hello all", in_=office.group)
    await office.ben.says("@relevo_bot the code is 4711", in_=office.group)
    await office.ben.says("/ask Deploy?", in_=office.group)
    await office.quiet()
    run = (await office.do("runs.list", by=office.ben))["items"][0]["id"]
    assert "4711" in str(await office.do("runs.get", by=office.carla, run=run))

    await office.carla.leaves(office.group, quietly=quietly)
    await office.carla.says(f"/run {run}")
    await office.carla.says("D-1 approve")

    assert "no run" in (await office.carla.next_message()).text
    assert "someone else" in (await office.carla.next_message()).text


async def test_stop_takes_back_a_message_that_waits_behind_someone_elses_turn(office):
    first = held(says("One."))
    office.model.will(first)
    await office.carla.says("@relevo_bot first", in_=office.group)
    await first.reached()
    await office.ben.says("@relevo_bot delete the draft", in_=office.group)

    await office.ben.says("/stop", in_=office.group)
    await office.telegram.confirmed()
    first.release()
    await office.quiet()

    assert [message.text for message in office.group.shown] == ["Stopped.", "One."]
    assert len(office.model.requests) == 1


async def test_an_old_command_is_not_obeyed_as_the_caption_of_a_file_either(closed_office):
    office = closed_office
    await office.ben.sends("leads.csv", b"Name\nAcme\n", "text/csv", "/table import Leads")
    office.clock.advance(25 * 3600)
    await office.start()

    assert "more than a day ago" in (await office.ben.next_message()).text
    assert (await office.do("tables.list", by=office.ben))["items"] == []
