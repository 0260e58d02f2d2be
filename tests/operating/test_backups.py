"""A backup is whole, private and portable, and a restore is all or nothing."""

import asyncio
import gzip
import os

import pytest
from sqlalchemy import select

from bot import app
from engine.kernel import runs
from engine.kernel.refusals import Refusal
from storage import files
from storage.backups import as_migrated
from storage.schema import metadata, revisions
from storage.tables import Conversation, Run, Step
from tests.office import eventually
from tests.samples import making
from tests.standins.anthropic import says

HELD = {"run", "decision", "notice", "fact", "conversation"}
"""The tables in which a restore marks what it holds."""


def everything(tx):
    return {t.name: tx.execute(select(t).order_by(*t.primary_key)).all() for t in metadata().sorted_tables}


async def contents(office):
    async with app.opened(office.settings) as kernel:
        return await kernel.read(everything)


@pytest.fixture(params=["sqlite→sqlite", "sqlite→postgres", "postgres→postgres", "postgres→sqlite"])
def target(request, closed_office, tmp_path):
    """The settings of a new, empty place to restore into."""

    def url(kind):
        return request.getfixturevalue("postgres").new_database("template0") if kind == "postgres" else None

    source, to = request.param.split("→")
    closed_office.env |= {"DATABASE_URL": url(source), "RELEVO_SECRET_KEY": making.KEY}
    return {"DATABASE_URL": url(to), "RELEVO_HOME": str(tmp_path / "elsewhere")}


@pytest.mark.slow
async def test_every_kind_of_record_comes_back_the_same(closed_office, backups, target):
    office = closed_office
    await making.fill(office)
    await office.kernel.write(files.save, "a.bin", "image/png", bytes(range(256)) * 5000, run_id=None, now=0)
    await office.stop()
    before = await contents(office)
    await backups.take()
    office.env |= target
    await backups.restore()
    after = await contents(office)

    for name, rows in before.items():
        if name in HELD:
            assert {row[0] for row in after[name]} - {"hold", "restored_at"} == {row[0] for row in rows}
        else:
            assert sorted(after[name], key=repr) == sorted(rows, key=repr), name


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sqlite→postgres", "postgres→sqlite"], indirect=True)
async def test_a_backup_taken_under_load_is_of_one_moment_and_every_turn_in_it_is_finished(
    closed_office, backups, target
):
    office, answered = closed_office, []
    await office.start()
    await office.do("tables.create", name="Log", columns="N:number")
    office.model.always(lambda request: says("Noted."))

    async def talk(person):
        while True:
            await person.says("hello")
            answered.append(await person.next_message())

    async def add_rows():
        while True:
            await office.do("rows.add", table="Log", values={"N": 1})

    async def is_busy():
        return len(answered) > 10

    load = [asyncio.create_task(work) for work in (talk(office.ben), talk(office.carla), add_rows())]
    await eventually(is_busy)
    await backups.take()
    for task in load:
        assert task.cancel()
    await office.stop()
    office.env |= target
    await backups.restore()
    await office.start()
    await office.do("held.resume")
    await office.quiet()

    data = await office.kernel.read(everything)
    assert data["sheet"][0].row_count == len(data["sheet_row"]) == sum(a.verb == "rows.add" for a in data["audit"]) > 0
    turns = await office.rows(Run, kind="turn")
    assert {turn.state for turn in turns} == {runs.State.COMPLETED}
    assert len(await office.rows(Step, kind="reply")) == len(turns) > 10
    assert not any(conversation.turn_id for conversation in await office.rows(Conversation))


@pytest.mark.every_storage
async def test_a_button_from_after_the_backup_never_reaches_something_newer(office, backups):
    await office.do("tables.create", name="Log", columns="N:number")
    await office.do("rows.add", table="Log")
    await backups.take()
    lost_row = await office.do("rows.add", table="Log")
    await office.do("decisions.ask", question="Lunch?", to="ben")
    lost = await office.ben.next_card()
    await office.stop()
    await backups.restore(replace=True)
    await office.start()
    new = await office.do("decisions.ask", question="Wire the money?", to="ben")
    await office.ben.next_card()
    await office.ben.presses(lost, "Approve")

    assert (await office.do("decisions.get", decision=new["id"]))["state"] == "open"
    assert new["id"] != "D-1"
    assert (await office.do("rows.add", table="Log"))["id"] not in ("L-1", lost_row["id"])


async def test_workspaces_come_back_and_nothing_outside_them_is_followed(office, backups, tmp_path, capsys):
    await office.do("files.write", by=office.ben, path="año/notes.txt", text="Mine.")
    await office.do("secrets.set", name="CRM", value="hunter2-hunter2")
    (folder,) = office.home.glob("workspaces/*/*")
    (folder / "empty").mkdir()
    (folder / "run.sh").write_bytes(big := os.urandom(1_200_000))
    (folder / "run.sh").chmod(0o755)
    (folder / "key").symlink_to(office.home / "secret.key")
    (folder / "home").symlink_to(office.home)
    os.mkfifo(folder / "pipe")
    await backups.take()
    (folder / "later.txt").write_text("Since.")
    await backups.go_back()

    assert sorted(path.name for path in folder.iterdir()) == ["año", "empty", "run.sh"]
    assert ((folder / "run.sh").read_bytes(), (folder / "run.sh").stat().st_mode & 0o777) == (big, 0o755)
    assert "Mine." in str(await office.do("files.read", by=office.ben, path="año/notes.txt"))
    assert next(office.home.glob("before-restore-*/workspaces/*/*/later.txt")).read_text() == "Since."
    assert "Left out: 3 links" in capsys.readouterr().out
    assert backups.file.stat().st_mode & 0o777 == 0o600
    plain = gzip.decompress(backups.file.read_bytes())
    assert (office.home / "secret.key").read_bytes() not in plain
    assert b"hunter2" not in plain


def rewritten(old, new):
    return lambda data: gzip.compress(gzip.decompress(data).replace(old, new, 1))


@pytest.mark.every_storage
async def test_a_restore_that_is_refused_or_fails_halfway_changes_nothing(office, backups):
    await office.do("files.write", path="a.txt", text="Before.")
    await backups.take()
    await office.do("files.write", path="a.txt", text="After.")
    with pytest.raises(Refusal, match="already running"):
        await backups.restore(replace=True)
    await office.stop()
    whole, before = backups.file.read_bytes(), await contents(office)

    with pytest.raises(Refusal, match="add --replace"):
        await backups.restore()
    for spoil, refusal in (
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:], "damaged"),
        (lambda data: b"", "not a backup"),
        (lambda data: b"SQLite format 3", "not a backup"),
        (rewritten(f'"revision":"{revisions()[-1]}"'.encode(), b'"revision":"9999"'), "newer release"),
        (rewritten(b'{"end":true}\n', b""), "cut short"),
        (rewritten(b'"item":"workspaces/', b'"item":"workspaces/../'), "damaged"),
        (rewritten(b'["telegram:1001",', b'["telegram:1002",'), "database failed"),
    ):
        backups.file.write_bytes(spoil(whole))
        with pytest.raises(Refusal, match=refusal):
            await backups.restore(replace=True)
    backups.file.write_bytes(whole)
    office.env["RELEVO_SECRET_KEY"] = "another-key-of-enough-length"
    with pytest.raises(Refusal, match="needs the encryption key"):
        await backups.restore(replace=True)
    del office.env["RELEVO_SECRET_KEY"]

    assert await contents(office) == before
    assert next(office.home.glob("workspaces/*/*/a.txt")).read_text() == "After."
    assert [path.name for path in office.home.glob("*restore*")] == []


async def test_a_new_machine_without_the_key_is_told_so_and_is_given_no_other(office, backups, tmp_path):
    await backups.take()
    office.env["RELEVO_HOME"] = str(tmp_path / "new")
    with pytest.raises(Refusal, match="copy the old secret"):
        await backups.restore()

    assert not (tmp_path / "new").exists()


async def test_a_backup_replaces_only_another_backup_and_needs_data(office, backups, tmp_path):
    await backups.take()
    await backups.take()
    backups.file = office.home / "secret.key"
    with pytest.raises(Refusal, match="is no backup"):
        await backups.take()
    backups.file = tmp_path / "missing" / "b"
    with pytest.raises(Refusal, match="No such file"):
        await backups.take()
    backups.file, office.env = tmp_path / "b", {"RELEVO_HOME": str(tmp_path / "misspelt")}
    with pytest.raises(Refusal, match="no data to back up"):
        await backups.take()

    assert not backups.file.exists()


def test_an_older_databases_tables_are_known_from_the_migrations():
    def shapes(tables):
        return {table.name: ({c.name for c in table.c}, table.autoincrement_column is None) for table in tables}

    assert shapes(as_migrated(revisions()[-1])) == shapes(metadata().sorted_tables)


@pytest.mark.slow
async def test_it_all_works_from_the_command_line_with_no_service(office, tmp_path):
    await office.do("decisions.ask", question="Ship?")
    await office.stop()
    (tmp_path / "my backups").mkdir()
    code, said, _ = await office.shell("backup", "my backups", RELEVO_LANGUAGE="es")
    assert (code, "sin la clave no se puede restaurar" in said) == (0, True)
    (file,) = (tmp_path / "my backups").iterdir()
    await office.start()
    await office.do("decisions.withdraw", decision="D-1")
    await office.stop()

    assert "1 open decision" in (await office.shell("restore", str(file), "--replace"))[1]
    assert "may already have happened" in (await office.shell("held"))[1]
    assert "Resumed." in (await office.shell("held", "resume"))[1]
    await office.start()
    assert (await office.do("decisions.answer", decision="D-1", choice="yes"))["state"] == "answered"
