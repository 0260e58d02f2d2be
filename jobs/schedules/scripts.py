"""Runs a script job: its frozen folder read-only, a state folder of its own, and `relevo-ask` on its path."""

import asyncio
import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import Any

import orjson

from engine.kernel import access, homes
from engine.kernel.catalog import Feature
from engine.kernel.events import Tidying
from engine.kernel.phrases import Phrase
from engine.kernel.refs import number_in
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Errand, Stakes, Via
from engine.tools.secrets.verbs import usable
from engine.tools.shell import bubblewrap, sandbox
from engine.tools.shell.verbs import Ran, Shell, stakes_of
from jobs.schedules import folders, questions
from jobs.schedules.working import RUN_SCRIPT, SCRIPT_GRACE_S
from storage import files
from storage.tables import Run
from storage.tables.jobs import Job

feature = Feature()

KIT = "/job"
"""Where the sandbox sees what is laid out for one run."""


def state_folder(home: Path, job_id: int) -> Path:
    return home / "jobs" / str(job_id)


def _stakes(call: Call, job: str) -> Stakes:
    found = call.tx.get(Job, number_in(job, "J"))
    access.check(call.tx.kernel.catalog.verb("shell.run"), call.caller)
    stakes = stakes_of(call, found.network, found.secrets)
    summary = Phrase(
        "{what}, of the job “{name}”", "{what}, de la tarea programada «{name}»", what=stakes.summary, name=found.name
    )
    return replace(stakes, summary=summary) if stakes.summary else stakes


@feature.verb(RUN_SCRIPT, needs=None, effect=_stakes, callers=frozenset({Via.JOB}))
async def run_script(errand: Errand, job: str, inputs: dict[str, Any]) -> Ran:
    """Run a script job's command, once."""
    kernel, claim = errand.claim.kernel, errand.claim

    def prepare(tx: Tx) -> tuple[Job, bytes, dict[str, str], str, float]:
        homes.shared(tx)
        found, firing = tx.get(Job, number_in(job, "J")), tx.get(Run, claim.run.parent_id)
        secrets = {name: kernel.vault.open(usable(tx, errand.caller, name).sealed) for name in found.secrets}
        left_s = firing.wake_at - tx.now - SCRIPT_GRACE_S if firing.wake_at else found.timeout_s
        frozen = files.load(tx, found.folder_id) if found.folder_id else b""
        return found, frozen, secrets, firing.input.get("data", ""), left_s

    found, frozen, secrets, data, left_s = await kernel.read(prepare)
    kit, state = Path(tempfile.mkdtemp(prefix="relevo-job-")), state_folder(kernel.config.home, found.id)
    try:
        await asyncio.to_thread(_lay_out, kit, frozen, data)
        confined = await asyncio.to_thread(sandbox.available)
        seen = KIT if confined else str(kit)
        env = {f"INPUT_{name.upper()}": _as_text(value) for name, value in inputs.items()} | secrets
        env |= {
            "STATE_DIR": bubblewrap.HOME if confined else str(state),
            "DATA_FILE": f"{seen}/data",
            "RELEVO_ASK_SOCKET": f"{seen}/ask.sock",
            "TZ": found.timezone,
        }
        async with questions.answering(claim, found.id, kit / "ask.sock"):
            ran = await sandbox.run(
                f"PATH={shlex.quote(seen)}/bin:$PATH; cd {shlex.quote(seen)}/files; {found.script}",
                folder=state,
                network=found.network,
                env=env,
                timeout_s=left_s,
                hidden=kernel.part(Shell).hidden,
                shown={KIT: kit},
            )
    finally:
        shutil.rmtree(kit, ignore_errors=True)
    return Ran(ran.exit_code, ran.stopped_by, ran.output)


def _lay_out(kit: Path, frozen: bytes, data: str) -> None:
    for folder in ("files", "bin"):
        (kit / folder).mkdir()
    folders.unpack(frozen, kit / "files")
    (kit / "data").write_text(data)
    command = "#!/usr/bin/env python3\n" + Path(__file__).with_name("ask_command.py").read_text()
    for name in ("relevo-ask", "kj-ask"):
        (kit / "bin" / name).write_text(command)
        (kit / "bin" / name).chmod(0o555)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


@feature.on(Tidying)
def _remove_the_state_of_deleted_jobs(tx: Tx, event: Tidying) -> None:
    for folder in state_folder(tx.kernel.config.home, 0).parent.glob("[0-9]*"):
        if tx.find(Job, id=number_in(folder.name, "J")) is None:
            tx.after_commit(Thread(target=shutil.rmtree, args=(folder, True)).start)
