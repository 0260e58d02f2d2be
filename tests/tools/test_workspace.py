import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from engine.kernel.refusals import Code, Refusal
from engine.tools.files.folders import MAX_DEPTH_FOLDERS
from engine.tools.files.workspace import (
    MAX_ENTRIES,
    MAX_FILE_BYTES,
    MAX_WORKSPACE_BYTES,
    MEGABYTE,
    Entry,
    Workspace,
)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspaces" / "ana")


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "key").write_text("private")
    return folder


def refusal_of(action, *arguments):
    with pytest.raises(Refusal) as caught:
        action(*arguments)
    return caught.value


def sparse(path, size):
    path.touch()
    os.truncate(path, size)


def test_a_new_workspace_is_private(workspace):
    assert workspace.root.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("path", ["notas/año.md", "/workspace/notas/año.md", "./otra/../notas//año.md"])
def test_a_file_is_found_however_its_path_is_spelt(workspace, path):
    workspace.write("notas/año.md", b"plan")
    assert workspace.read(path) == b"plan"


@pytest.mark.parametrize("path", ["../luis/a", "/etc/a", "/workspace/../a", "/workspace2/a", "a/../../b"])
def test_a_path_that_leaves_the_workspace_is_refused(workspace, path):
    assert refusal_of(workspace.write, path, b"").code is Code.FORBIDDEN
    for action in (workspace.read, workspace.entries, workspace.delete):
        assert refusal_of(action, path).code is Code.FORBIDDEN


@pytest.mark.parametrize("path", ["", ".", "/workspace", "a\0b", "a\ud800", "ñ" * 200, "a/" * 100])
def test_a_path_that_cannot_name_a_file_is_refused(workspace, path):
    assert refusal_of(workspace.write, path, b"").code is Code.INVALID
    assert refusal_of(workspace.delete, path).code is Code.INVALID


def test_a_missing_file_is_named_without_the_real_folder(workspace):
    for action in (workspace.read, workspace.entries, workspace.delete):
        refusal = refusal_of(action, "notes/plan.md")
        assert refusal.code is Code.NOT_FOUND
        assert "notes/plan.md" in str(refusal)
        assert str(workspace.root) not in str(refusal)


def test_links_are_never_followed(workspace, outside):
    (workspace.root / "folder").symlink_to(outside)
    (workspace.root / "inbox").symlink_to(outside)
    (workspace.root / "file").symlink_to(outside / "key")

    assert refusal_of(workspace.read, "file").code is Code.INVALID
    assert refusal_of(workspace.read, "folder/key").code is Code.INVALID
    assert refusal_of(workspace.write, "folder/key", b"mine").code is Code.INVALID
    assert refusal_of(workspace.add, "key", b"mine").code is Code.INVALID
    assert refusal_of(workspace.entries, "folder").code is Code.INVALID
    assert refusal_of(workspace.delete, "folder/key").code is Code.INVALID
    assert workspace.entries() == []

    workspace.write("file", b"mine")
    workspace.delete("folder")
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"key": "private"}


def test_a_pipe_blocks_nothing(workspace):
    os.mkfifo(workspace.root / "pipe")
    assert refusal_of(workspace.read, "pipe").code is Code.INVALID
    assert refusal_of(workspace.read, "pipe/file").code is Code.INVALID
    assert workspace.entries() == []
    workspace.write("pipe", b"a file now")
    assert workspace.read("pipe") == b"a file now"


def test_swapping_a_folder_for_a_link_or_a_pipe_mid_call_never_leads_outside(workspace, outside):
    done = threading.Event()
    place, link, pipe, aside = (workspace.root / name for name in ("place", "link", "pipe", "aside"))
    link.symlink_to(outside)
    os.mkfifo(pipe)

    def keep_swapping():
        while not done.is_set():
            for source, target in (
                (place, aside),
                (link, place),
                (place, link),
                (pipe, place),
                (place, pipe),
            ):
                with suppress(OSError):
                    source.rename(target)
            with suppress(OSError):
                aside.rename(place)

    with ThreadPoolExecutor() as threads:
        threads.submit(keep_swapping)
        try:
            for _ in range(300):
                with suppress(Refusal):
                    workspace.write("place/key", b"mine")
                with suppress(Refusal):
                    assert workspace.read("place/key") == b"mine"
                with suppress(Refusal):
                    workspace.delete("place/key")
                assert all(entry.size == len(b"mine") for entry in workspace.entries())
        finally:
            done.set()
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"key": "private"}


def test_a_failed_write_leaves_nothing_behind(workspace):
    workspace.write("notes/plan.md", b"plan")
    assert refusal_of(workspace.write, "notes", b"text").code is Code.INVALID
    assert workspace.entries() == [Entry("notes/plan.md", 4)]


def test_an_edited_script_stays_executable(workspace):
    workspace.write("run.sh", b"one")
    (workspace.root / "run.sh").chmod(0o755)
    workspace.write("run.sh", b"two")
    assert os.access(workspace.root / "run.sh", os.X_OK)


def test_a_file_over_the_limit_is_neither_read_nor_written(workspace):
    sparse(workspace.root / "big", MAX_FILE_BYTES + 1)
    assert refusal_of(workspace.read, "big").code is Code.TOO_LARGE
    assert refusal_of(workspace.write, "other", bytes(MAX_FILE_BYTES + 1)).code is Code.TOO_LARGE


def test_writers_at_the_same_time_cannot_share_the_last_of_the_quota(workspace):
    sparse(workspace.root / "big", MAX_WORKSPACE_BYTES - MEGABYTE)
    with ThreadPoolExecutor() as threads:
        writes = [threads.submit(Workspace(workspace.root).write, str(n), bytes(MEGABYTE)) for n in range(4)]
    assert [write.exception().code for write in writes if write.exception()] == [Code.TOO_LARGE] * 3


def test_a_full_workspace_can_still_be_made_smaller(workspace):
    workspace.write("log", bytes(MEGABYTE))
    sparse(workspace.root / "big", MAX_WORKSPACE_BYTES)
    workspace.write("log", b"short")
    assert refusal_of(workspace.write, "new", b"text").code is Code.TOO_LARGE
    workspace.delete("big")
    workspace.write("new", b"text")


def test_a_folder_too_deep_to_measure_cannot_hide_from_the_quota(workspace):
    workspace.root.joinpath(*["a"] * (MAX_DEPTH_FOLDERS + 1)).mkdir(parents=True)
    assert refusal_of(workspace.write, "new", b"text").code is Code.TOO_LARGE


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("Reunión de marzo.pdf", "inbox/Reunión_de_marzo.pdf"),
        ("Reunio\u0301n.pdf", "inbox/Reunión.pdf"),
        ("../../key", "inbox/key"),
        ("C:\\Users\\ana\\foto (1).jpg", "inbox/foto_1.jpg"),
        ("-rf $(x).sh", "inbox/rf_x.sh"),
        ("..", "inbox/file"),
        ("", "inbox/file"),
        ("ñ" * 500 + ".txt", "inbox/" + "ñ" * 60 + ".txt"),
    ],
)
def test_an_upload_gets_a_safe_name(workspace, name, path):
    assert workspace.add(name, b"data") == path
    assert workspace.read(path) == b"data"


def test_uploads_of_one_name_are_kept_apart_and_a_repeat_is_stored_once(workspace):
    first, second = workspace.add("foto.jpg", b"one"), workspace.add("foto.jpg", b"two")
    assert (workspace.add("foto.jpg", b"one"), workspace.add("foto.jpg", b"two")) == (first, second)
    assert (workspace.read(first), workspace.read(second)) == (b"one", b"two")
    assert len(workspace.entries()) == 2


def test_entries_are_the_files_under_a_path(workspace):
    workspace.write("b/c/d.txt", b"four")
    workspace.write("a.txt", b"1")
    assert workspace.entries() == [Entry("a.txt", 1), Entry("b/c/d.txt", 4)]
    assert workspace.entries("/workspace/b") == [Entry("b/c/d.txt", 4)]
    assert workspace.entries("a.txt") == [Entry("a.txt", 1)]


def test_a_crowded_folder_does_not_push_the_top_files_out_of_a_listing(workspace):
    workspace.write("packages/0", b"")
    for number in range(MAX_ENTRIES + 5):
        (workspace.root / "packages" / str(number)).touch()
    workspace.write("report.md", b"")
    entries = workspace.entries()
    assert len(entries) == MAX_ENTRIES
    assert Entry("report.md", 0) in entries


def test_deleting_a_folder_removes_what_it_holds_but_not_what_it_links_to(workspace, outside):
    workspace.write("old/deep/file", b"")
    (workspace.root / "old" / "link").symlink_to(outside)
    os.mkfifo(workspace.root / "old" / "pipe")
    workspace.delete("old")
    assert list(workspace.root.iterdir()) == []
    assert (outside / "key").exists()
