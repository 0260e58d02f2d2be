"""What the agent is told at the start of each leg. It does not grow with the task's age."""

import orjson

from engine.agents import prompt, transcript
from engine.agents.replies import Block
from engine.kernel import decisions, journal, members
from engine.kernel.briefs import Brief
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import decision_ref
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS, local_time
from engine.tools.environments.presence import SERVER
from jobs.tasks import accounts, records
from storage.tables import Allowance, Member, Run
from storage.tables.tasks import Task

MAX_ACTIONS_RECALLED = 8
_ATTACHING = ", where your files and shell are. To attach one of its files to anything, first call files.fetch."

RULES = """\
You are carrying a task: someone handed you a responsibility that may last days, and walked away. They want the \
outcome and the few decisions that are theirs, and nothing else.

You work in legs. Each starts afresh: first comes whatever has just woken you, then the brief and your last \
checkpoint. It ends with tasks.wait or tasks.close. \
What you write outside a call is seen by nobody, and is forgotten with the rest of \
the leg. Files in your workspace last, so keep drafts, notes and sources there.

Go on alone with anything that can be undone: reading, drafting, checking, fixing your own work. Where a small thing \
is unclear, take the likeliest reading and record it as an assumption. If your checkpoint has a next action and what \
woke you allows it, do that action; do not plan again. The brief's constraints and the corrections bind you, and a \
later one overrides an earlier.

Ask only when the answer is someone's to give: it commits money, a promise or their name, or it would change what \
they get. First do all the work that does not depend on it. Then ask one small question with decisions.ask: what \
changed, what is already done, what each option leads to, the one you recommend first, and the finished work \
attached. To have an irreversible action approved, just call its verb; asking beforehand would make them say yes \
twice. For information that a colleague has, use tasks.ask. Send no progress reports, since your checkpoint fills \
the task's card. If someone asks you something, answer with messages.post to "here".

Wait rather than poll. A wait costs nothing, and news wakes you early. Give it a limit that leaves time to act \
before the deadline, and say in `if_late` what the safest course would then be. Write the checkpoint, in the \
person's language, for someone who knows only the brief: what is done, where it is, what is blocked, and the exact \
next action.

A task is done when the outcome exists, meets what was called good enough, and you have checked it yourself. A draft \
that awaits review is not done, nor is a part of the work. If you cannot get there, close it as blocked or failed, \
and say what would unblock it. In closing, keep what you verified apart from what you assumed. The service adds, \
from its own record, which outside actions were carried out."""


def opening(tx: Tx, task: Task, leg: Run) -> list[Block]:
    member = tx.get(Member, task.member_id)
    locale = members.locale_of(tx, member)

    def when(moment: float) -> str:
        return f"{local_time(moment, locale.zone):%a %F %R}"

    brief = {
        "Outcome": task.outcome,
        "Good enough": task.good_enough,
        "Constraints": "".join(f"\n- {constraint}" for constraint in task.constraints),
        "Ask before": task.needs_approval,
        "Deadline": when(task.deadline) if task.deadline else None,
        "Corrections": "".join(f"\n- {c['by']}, {when(c['at'])}: {c['text']}" for c in task.corrections),
    }
    speaker = {
        "from": member.name,
        "handle": member.handle,
        "language": locale.language,
        "task": records.task_ref(task.id),
    }
    standing = {
        "Now": f"{when(tx.now)} {locale.zone}",
        "Environment": task.environment + _ATTACHING * (task.environment != SERVER),
        "Budget left": f"{(task.budget - task.cost) / MICROS:.2f} USD",
        "Allowed without asking": "; ".join(
            f"{allowance.verb}: {Phrase.load(allowance.label)}"
            for allowance in tx.find_all(Allowance, holder=records.subject_of(task))
        ),
        "You were waiting for": str(Phrase.load(task.wait["reason"])) if task.wait else None,
        "Still unanswered": "; ".join(
            f"{decision_ref(decision.id)} {shortened(str(Brief.load(decision.brief).question), 100)}"
            for decision in decisions.open_in(tx, task.conversation_id)
        ),
        "Your latest outside actions": "".join(
            f"\n- {action.outcome}: {action.summary} {shortened(str(action.run.input['args']), 120)}"
            for action in accounts.actions_of(tx, task)[-MAX_ACTIONS_RECALLED:]
        ),
    }
    blocks = [prompt.tagged("message", _lines(brief), **speaker), prompt.tagged("notice", _lines(standing))]
    if task.checkpoint:
        blocks.append(prompt.tagged("summary", orjson.dumps(task.checkpoint).decode(), of="your last checkpoint"))
    if leg.retry_of:
        cut_short = transcript.digest(journal.steps_of(tx, tx.get(Run, leg.retry_of)))
        blocks.append(prompt.tagged("summary", cut_short, of="your last leg, which failed before it could checkpoint"))
    return blocks


def _lines(parts: dict[str, str | None]) -> str:
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)
