"""An environment is somebody's computer."""

import re

import pytest

from engine.kernel.refusals import Code, NotNow, Refusal
from storage.tables import Audit, Run
from storage.tables.environments import Environment
from tests.standins.anthropic import calls, says


async def answer(person, text, **where):
    await person.says(text, **where)
    return (await person.next_message()).text


async def test_the_token_is_shown_once_in_private_and_kept_only_as_a_hash(office):
    shown = await answer(office.ana, "/entorno crear Salón", in_=office.group)
    token = re.search(r"rlv_[\w-]{43}", shown)[0]
    await office.quiet()

    assert "relevo connect --name salon" in shown
    assert not any(token in message.text for message in office.group.shown)
    assert token not in str([vars(row) for model in (Environment, Audit) for row in await office.rows(model)])
    assert office.kernel.vault.mask(token) == "***"
    assert "salon · aún sin conectar · de ana" in await answer(office.ana, "/entorno")


async def test_a_token_opens_no_verb_and_an_api_key_connects_nothing(office, studio):
    as_a_key = await office.http.post("/v1/verbs/environments.list", headers={"X-API-Key": studio.token})
    studio.token = (await office.do("keys.create", by=office.ben, name="mine"))["key"]

    assert as_a_key.status == (await studio.asks("hello", name="studio", confined=True)).status == 401


@pytest.mark.parametrize("verb", ["create", "share", "unshare", "revoke"])
async def test_no_model_manages_environments(office, studio, verb):
    office.model.will(calls(f"environments.{verb}", name="studio"), says("I cannot."))
    await answer(office.ben, "do it")

    assert "cannot be called by an agent" in office.model.requests[-1].last


@pytest.mark.parametrize("name", ["server", "Servidor", "my studio", "a/b", "x" * 33, "STUDIO"])
async def test_a_name_that_is_reserved_taken_or_no_word_is_refused(office, studio, name):
    with pytest.raises(Refusal) as refused:
        await office.do("environments.create", by=office.carla, name=name)

    assert refused.value.code in (Code.INVALID, Code.CONFLICT)
    assert len(await office.rows(Environment)) == 1


@pytest.mark.every_storage
async def test_only_its_members_work_uses_it_until_they_share_it(office, studio):
    async def may(person):
        return (await studio.refuses("files.list", by=person)).code != Code.FORBIDDEN

    assert [await may(person) for person in (office.ben, office.carla, office.ana)] == [True, False, False]
    assert "studio" not in await answer(office.carla, "/env")
    assert "le corresponde" in await answer(office.ana, "/entorno compartir studio ana")

    assert "shared with ana, carla" in await answer(office.ben, "/env share Studio with Carla and @ana")
    await answer(office.ben, "/env unshare studio ana")
    assert [await may(office.carla), await may(office.ana)] == [True, False]
    await answer(office.ben, "/env share studio everyone")
    assert await may(office.ana)
    assert "with nobody" in await answer(office.ben, "/env unshare studio")
    assert not await may(office.carla)


@pytest.mark.every_storage
async def test_a_revoked_name_stays_its_members_and_gets_a_new_token(office, studio):
    await office.do("environments.share", by=office.ben, name="studio", to="carla")
    assert "up to them" in await answer(office.carla, "/env revoke studio")
    assert "ya no sirve" in await answer(office.ana, "/entorno revocar studio")

    assert (await studio.refuses("files.list")).code == Code.NOT_FOUND
    assert "belongs to another member" in await answer(office.carla, "/env create studio")
    again = await office.do("environments.create", by=office.ben, name="studio")
    assert again["shared_with"] == []
    assert (await studio.asks("hello", name="studio", confined=True)).status == 401


async def test_removing_a_member_cuts_their_computer_off(office, studio):
    await studio.greets()
    await office.do("members.remove", by=office.ana, member="ben")

    assert not await studio.is_online()
    assert (await studio.asks("poll", turn=1, holding=[])).status == 401


@pytest.mark.parametrize(
    ("verb", "args"),
    [
        ("files.list", {}),
        ("files.read", {"path": "a"}),
        ("files.write", {"path": "a", "text": "b"}),
        ("files.delete", {"path": "a"}),
        ("files.send", {"path": "a"}),
        ("shell.run", {"command": "touch a", "network": True}),
    ],
)
async def test_a_call_for_an_offline_computer_is_refused_before_it_has_a_run(office, studio, verb, args):
    refusal = await studio.refuses(verb, **args)

    assert isinstance(refusal, NotNow)
    assert "studio is offline, so this was not done, and nothing was moved" in str(refusal)
    assert await office.rows(Run, kind="verb") == []
