"""Answers a running script's `relevo-ask`, with the job's agent and in the job's own conversation."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import orjson

from engine.agents import inbox, loop, prompt
from engine.agents.duties import Duty
from engine.kernel import calls, runs
from engine.kernel.catalog import Feature, RunKind, Work
from engine.kernel.claims import Claim, Fenced
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from jobs.schedules.finding import lane_of
from storage.tables import Agent, Conversation, Run
from storage.tables.jobs import Job

feature = Feature()

MAX_QUESTION_BYTES = 200_000
SEGMENT_TOKENS = 20_000
"""Small, because a job's runs are too far apart for its history to stay in the provider's cache."""

RULES = """\
These questions come from a script that you wrote for a scheduled job, and your reply is printed to that script. Give \
only what it asks for, in the form that it asks for, with no greeting and no Markdown."""


@asynccontextmanager
async def answering(claim: Claim, job_id: int, socket: Path) -> AsyncIterator[None]:
    """The socket exists only inside this block, and only the script's sandbox is shown it."""
    askers: set[asyncio.Task[None]] = set()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ValueError, LookupError, TypeError, OSError, Fenced):
            asked = orjson.loads(await reader.readline())
            try:
                run = await claim.write(_put, job_id, str(asked["question"]), str(asked["data"]))
                reply = {"answer": calls.result_of(await claim.kernel.outcome(run.id))}
            except Refusal as refusal:
                reply = {"error": str(refusal)}
            writer.write(orjson.dumps(reply) + b"\n")
            await writer.drain()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(askers) >= runs.MAX_CHAIN_RUNS:
            writer.close()
            return
        task = asyncio.create_task(answer(reader, writer))
        askers.add(task)
        task.add_done_callback(askers.discard)
        task.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_unix_server(accept, socket, limit=MAX_QUESTION_BYTES)
    try:
        yield
    finally:
        server.close()
        for task in askers:
            task.cancel()


def _put(tx: Tx, script: Run, job_id: int, question: str, data: str) -> Run:
    job = tx.get(Job, job_id)
    if job.conversation_id is None or tx.find(Conversation, id=job.conversation_id) is None:
        job = tx.update(job, conversation_id=inbox.start(tx, tx.get(Agent, script.agent_id), private=script.private).id)
    about = {"summary": Phrase.literal(job.name).dump(), "model": job.model, "holder": lane_of(job), "under": job.under}
    return runs.create(
        tx,
        QUESTION,
        parent=script,
        awaited=True,
        lane=f"conversation:{job.conversation_id}",
        conversation_id=job.conversation_id,
        input=tx.mask.deep(about | {"question": question, "data": data}),
    )


def _begin(tx: Tx, run: Run) -> Work | None:
    duty = Duty(runs.complete, model=run.input["model"], rules=RULES, segment_tokens=SEGMENT_TOKENS)
    blocks = [prompt.tagged("data", run.input["data"])] if run.input["data"] else []
    blocks.append(prompt.tagged("message", run.input["question"], **{"from": "the job's script"}))
    return loop.begin_with(tx, run, duty, lambda: blocks)


QUESTION = feature.kind(RunKind("job_question", _begin, resumes=False))
