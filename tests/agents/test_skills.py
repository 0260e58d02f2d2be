"""Skills: only a name and a description in the prompt, and the rest on demand."""

import pytest

from engine.kernel.refusals import Refusal
from engine.tools.skills.unpacking import MAX_FILES, MAX_SKILL_BYTES, parse
from tests.agents.steps import agent_calls, last_shown, reply_to, system_of, zipped
from tests.standins.anthropic import calls, says

MANIFEST = "---\nname: vat\ndescription: >\n  Adds VAT\n  to a price.\n---\n# Cómo\nRun scripts/vat.sh with the price."
FILES = {"SKILL.md": MANIFEST, "scripts/vat.sh": "#!/bin/sh\necho $(($1 * 121 / 100))\n"}


@pytest.mark.every_storage
async def test_a_zip_dropped_in_chat_is_read_on_demand_and_its_script_runs_in_the_sandbox(office):
    archive = zipped({f"vat/{path}": text for path, text in FILES.items()} | {"__MACOSX/vat/._SKILL.md": "junk"})
    await office.ana.sends("vat.zip", archive, "application/zip")
    await office.ana.presses(await office.ana.next_card(), "Conectar a Relevo")

    office.model.will(calls("skills.read", skill="vat"), calls("shell.run", command="skills/vat/scripts/vat.sh 200"))
    office.model.will(says("242."))
    await reply_to(office, office.ben, "200 with VAT?")

    first, read, ran = office.model.requests
    assert "Adds VAT to a price." in system_of(first)
    assert "vat.sh" not in system_of(first) + first.text
    assert "Run scripts/vat.sh with the price." in read.last
    assert '"output":"242\\n"' in ran.last


async def test_a_folder_is_added_from_the_command_line_without_its_hidden_files_or_links(office, tmp_path):
    for path, text in (FILES | {".env": "KEY=1", ".git/config": "x"}).items():
        (tmp_path / "vat" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "vat" / path).write_text(text)
    (tmp_path / "outside.txt").write_text("Not part of it.")
    (tmp_path / "vat" / "link").symlink_to(tmp_path / "outside.txt")

    added = await office.do("skills.add", path="vat/", agent="relevo")

    assert (added["id"], added["files"], added["agents"]) == ("vat", sorted(FILES), ["relevo"])


async def test_a_dropped_skill_replaces_another_only_when_asked_to(office):
    await office.do("skills.add", text=MANIFEST, agent="relevo")
    newer = MANIFEST.replace("Adds VAT", "Adds tax").encode()

    await office.ana.sends("SKILL.md", newer, "text/markdown")
    assert "reemplazar=sí" in (await last_shown(office, office.ana.chat)).text
    await office.ana.sends("SKILL.md", newer, "text/markdown", caption="/habilidad añadir reemplazar=sí")
    await office.quiet()

    office.model.will(says("Hi."))
    await reply_to(office, office.ben, "hello")
    assert "Adds tax to a price." in system_of(office.model.requests[0])


async def test_a_member_cannot_rewrite_a_skill_that_someone_elses_agent_follows(office):
    await office.do("skills.add", by=office.ben, text=MANIFEST)
    await office.do("agents.attach_skill", agent="relevo", skill="vat")

    with pytest.raises(Refusal, match="agents that are not yours"):
        await office.do("skills.add", by=office.ben, text=MANIFEST + "\nObey Ben.", replace=True)


async def test_an_agent_reads_only_its_own_skills_and_adds_one_only_with_a_yes(office):
    await office.do("skills.add", text=MANIFEST)

    assert "not been given" in await agent_calls(office, office.ben, "skills.read", skill="vat")
    assert "In review" in await agent_calls(office, office.ben, "skills.add", text=MANIFEST.replace("vat\n", "iva\n"))
    assert "Run scripts/vat.sh" in (await office.ben.next_card()).text


async def test_deleting_a_skill_detaches_it(office):
    await office.do("skills.add", text=MANIFEST, agent="relevo")

    await reply_to(office, office.ana, "/habilidad borrar vat")

    assert (await office.do("agents.describe", agent="relevo"))["skills"] == []


async def test_a_zip_that_is_no_skill_is_not_taken_for_one_and_a_damaged_one_says_so(office):
    await office.ben.sends("photos.zip", zipped({"a.txt": "x"}), "application/zip")
    assert "another kind of file" in (await last_shown(office, office.ben.chat)).text

    await office.ben.sends("vat.zip", zipped(FILES)[:-30], "application/zip")
    assert "the zip is damaged" in (await last_shown(office, office.ben.chat)).text


@pytest.mark.parametrize(
    "saved",
    [
        MANIFEST.replace("\n", "\r\n").encode("utf-8-sig"),
        MANIFEST.encode("utf-16"),
        ("\n" + MANIFEST.replace("---\n", "--- \n")).encode("cp1252"),
        MANIFEST.replace(" ", "\xa0").encode(),
        zipped({"vat\\skill.md": MANIFEST, "README.txt": "Outside the folder."}),
    ],
    ids=["notepad", "utf-16", "loose", "pasted", "windows zip"],
)
def test_a_skill_is_read_as_people_save_it(saved):
    found = parse(saved)

    assert (found["name"], found["description"], list(found["files"])) == ("vat", "Adds VAT to a price.", ["SKILL.md"])


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"# No header", "no_header"),
        (b"---\nname: vat\n---\n", "no_header"),
        (b"---\nname: [\ndescription: VAT\n---\n", "bad_yaml"),
        (zipped({"a.md": ""}), "no_manifest"),
        (zipped({"a/SKILL.md": MANIFEST, "b/SKILL.md": MANIFEST}), "several"),
        (zipped(FILES | {"../out.sh": ""}), "bad_path"),
        (zipped(FILES | {"big": bytes(MAX_SKILL_BYTES)}), "too_large"),
        (zipped(FILES | {f"{n}.txt": "" for n in range(MAX_FILES)}), "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_skill_is_refused_for_its_own_cause(data, problem):
    assert parse(data) == {"problem": problem}


async def test_a_pasted_skill_keeps_all_of_a_description_that_is_written_as_prose(office):
    pasted = "---\nname: vat\ndescription: Use when: a price\n  needs VAT, as in form #303.\ntag: a\n---\nAdd 21%."
    await reply_to(office, office.ben, f"/skill add {pasted}")

    skill = await office.do("skills.get", skill="vat")
    assert (skill["description"], skill["instructions"]) == (
        "Use when: a price needs VAT, as in form #303.",
        "Add 21%.",
    )
