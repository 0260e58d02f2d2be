"""A decision's card, drawn from its present state each time it is shown."""

from conversations.cards import Button, Card
from conversations.channels import traits_at
from conversations.document import Block, Code, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel import audiences, decisions, members, outbox, reviews, runs
from engine.kernel.briefs import Brief, Option
from engine.kernel.decisions import State
from engine.kernel.events import DecisionSettled
from engine.kernel.phrases import Locale, Phrase, joined, shortened
from engine.kernel.refs import decision_ref, number_in
from engine.kernel.roles import ROLE_NAMES
from engine.kernel.tx import Tx
from engine.kernel.values import Page
from engine.tools.decisions.allowances import AllowanceView
from engine.tools.decisions.answering import PROMPT, outcome_of
from engine.tools.decisions.views import DecisionView
from storage.tables import Copy, Decision, Member, Notice, Run

feature = ChatFeature()

MAX_BATCH_ITEMS = 8
HEADINGS = {
    State.OPEN: runs.STATE_NAMES[runs.State.NEEDS_REVIEW],
    State.ANSWERED: Phrase("Decided", "Decidida"),
    State.EXPIRED: Phrase("Expired", "Caducada"),
    State.WITHDRAWN: Phrase("Withdrawn", "Retirada"),
}


def card_of(scene: Scene, decision: Decision, *, reminder: bool = False) -> Card:
    _, brief, ref = scene.locale, Brief.load(decision.brief), decision_ref(decision.id)
    state = decisions.state_of(scene.tx, decision)
    title = [_.say(HEADINGS[state]), ref, *([_.say(brief.title)] if brief.title else [])]
    text: list[Block] = []
    if reminder and state == State.OPEN:
        text.append(paragraph(Span(_("Reminder", "Recordatorio"), italic=True)))
    if brief.changed:
        text.append(paragraph(_.say(brief.changed)))
    if brief.details:
        text.append(Code(brief.details))
    if brief.done:
        text.append(paragraph(_("Done so far: {done}", "Ya hecho: {done}", done=brief.done)))
    text.append(paragraph(Span(_.say(brief.question), bold=True)))
    if ways := [f"{_.say(option.label)}: {_.say(option.leads_to)}" for option in brief.options if option.leads_to]:
        text.append(bullets(ways))
    buttons: list[Button] = []
    if state == State.OPEN:
        text.append(paragraph("\n".join(_while_open(scene, decision, brief))))
        buttons = [_button(_, option, "decisions.answer", {"decision": ref}) for option in brief.options]
    else:
        text.append(paragraph(Span("\n".join(_once_settled(scene, decision)), bold=True)))
        buttons = _ask_again(_, [decision])
    files = tuple(map(scene.file, brief.files))
    return Card(" · ".join(title), tuple(text), files=files, buttons=tuple(buttons), page=f"decisions/{ref}")


def _ask_again(_: Locale, shown: list[Decision]) -> list[Button]:
    expired = [decision for decision in shown if decisions.can_be_asked_again(decision) and not decision.asked_again_as]
    if not expired:
        return []
    args = {"decision": decision_ref(expired[0].id)} | ({"batch": True} if expired[1:] else {})
    return [Button(_("Ask again", "Volver a preguntar"), "decisions.ask_again", args)]


def _button(_: Locale, option: Option, verb: str, args: dict[str, object], suffix: str = "") -> Button:
    asks = _("What should change?", "¿Qué hay que cambiar?") if option.takes_text else ""
    return Button(_.say(option.label) + suffix, verb, args | {"choice": option.key}, option.tone, asks)


def _while_open(scene: Scene, decision: Decision, brief: Brief) -> list[str]:
    _, tx = scene.locale, scene.tx
    lines = []
    audience = audiences.audience_of(tx, decision)
    people = [tx.get(Member, member_id) for member_id in audience.members]
    names = [*(member.name for member in people), *(_.say(ROLE_NAMES[role]) for role in audience.roles)]
    if names and not (len(people) == 1 and scene.address in members.addresses_of(tx, people[0])):
        lines.append(_("For: {names}", "Para: {names}", names=", ".join(names)))
    if decision.requester_id and decision.kind != reviews.KIND and (decision.requester_id,) != audience.members:
        lines.append(_("From: {name}", "De: {name}", name=tx.get(Member, decision.requester_id).name))
    lines.append(
        _(
            "Decide by {deadline:when}. With no answer: {fallback}",
            "Decide antes del {deadline:when}. Sin respuesta: {fallback}",
            deadline=decision.deadline,
            fallback=brief.fallback or Phrase("it expires, undecided.", "caduca sin decidirse."),
        )
    )
    after = brief.after
    if decision.kind == reviews.KIND and not traits_at(tx, scene.address).edits:  # This card will stay as it is.
        ref = decision_ref(decision.id)
        after = Phrase("/review {ref} shows how it went.", "con /revisar {ref} ves cómo ha ido.", ref=ref)
    return [*lines, _("Then: {after}", "Después: {after}", after=after)] if after else lines


def _once_settled(scene: Scene, decision: Decision) -> list[str]:
    _, lines = scene.locale, [scene.locale.say(outcome_of(scene.tx, decision))]
    if decision.note:
        lines.append(_("“{note}”", "«{note}»", note=shortened(decision.note, 300)))
    if decision.asked_again_as:
        lines.append(
            _("Asked again as {ref}.", "Se volvió a preguntar: {ref}.", ref=decision_ref(decision.asked_again_as))
        )
    run = scene.tx.get(Run, decision.run_id) if decision.kind == reviews.KIND else None
    if run and run.input.get("approved_by") and run.state not in (runs.State.QUEUED, runs.State.RUNNING):
        lines.append(_("Result: {result}", "Resultado: {result}", result=_result_of(run)))
    return lines


def _result_of(run: Run) -> Phrase:
    output = run.output if isinstance(run.output, dict) else {}
    if run.state == runs.State.NEEDS_REVIEW:
        return Phrase(
            "not done yet. It waits for its environment until {at:when}.",
            "aún no se ha hecho. Espera a su entorno hasta el {at:when}.",
            at=run.wake_at or run.held_wake_at,
        )
    if run.in_doubt:
        return Phrase("unknown. Someone has been asked to check.", "desconocido. Se ha pedido comprobarlo.")
    if output.get("is_error"):
        return Phrase("carried out, and it reported an error.", "se ejecutó y devolvió un error.")
    if run.state == runs.State.COMPLETED or output.get("happened"):
        answered = {"status": "HTTP", "exit_code": "exit"}.items()
        code = "".join(f" ({word} {output[field]})" for field, word in answered if field in output)
        done = Phrase("carried out{code}.", "se ejecutó{code}.", code=code)
        return joined([done, *map(Phrase.load, run.warnings)], " ")
    return Phrase("not done. {reason}", "no se hizo. {reason}", reason=runs.reason_of(run) or "")


def _batch_card(scene: Scene, batch: list[Decision]) -> Card:
    """Many alike, as one card. Its buttons name the items that it shows, so they never reach one unseen."""
    _, tx = scene.locale, scene.tx
    still_open = [decision for decision in batch if decisions.state_of(tx, decision) == State.OPEN]
    shown = still_open[:MAX_BATCH_ITEMS]
    settled = [decision for decision in batch if decisions.state_of(tx, decision) != State.OPEN][-MAX_BATCH_ITEMS:]
    lines = [_line(_, decision) for decision in shown]
    lines += [f"{_line(_, decision)} · {_.say(outcome_of(tx, decision))}" for decision in settled]
    text: list[Block] = [bullets(lines)]
    if more := len(still_open) - len(shown):
        text.append(paragraph(_("And {n:number} more after these.", "Y {n:number} más después de estas.", n=more)))
    refs = [decision_ref(decision.id) for decision in shown]
    buttons = [Button(ref, "decisions.get", {"decision": ref}) for ref in refs]
    if shown:
        together = [option for option in Brief.load(shown[0].brief).options if option.tone != "plain"]
        buttons += [_button(_, o, "decisions.answer_all", {"ids": refs}, f" ({len(refs)})") for o in together]
    buttons += _ask_again(_, batch)
    states = {decisions.state_of(tx, decision) for decision in batch}
    heading = _.say(next(heading for state, heading in HEADINGS.items() if state in states))
    return Card(f"{heading} · {_.number(len(still_open) or len(batch))}", tuple(text), buttons=tuple(buttons))


def _line(_: Locale, decision: Decision) -> str:
    brief = Brief.load(decision.brief)
    return f"{decision_ref(decision.id)} · {shortened(_.say(brief.title or brief.question), 100)}"


def _is_news_to_the_agent(tx: Tx, notice: Notice) -> bool:
    decision = tx.get(Decision, notice.payload["decision"])
    return decision.conversation_id is None or decision.origin != notice.address


def _shown_by(tx: Tx, notice: Notice) -> list[Decision]:
    first = tx.get(Decision, notice.payload["decision"])
    return [first, *([] if notice.payload.get("alone") else tx.find_all(Decision, batch_id=first.id))]


def _settled_elsewhere(scene: Scene, notice: Notice) -> Card | None:
    _, shown = scene.locale, _shown_by(scene.tx, notice)
    if any(decision.state == State.OPEN for decision in shown):
        return None
    news = [decision for decision in shown if decision.answered_from != scene.address][-MAX_BATCH_ITEMS:]
    lines = [f"{_line(_, decision)} · {_.say(outcome_of(scene.tx, decision))}" for decision in news]
    return Card.saying("\n".join(lines), *_ask_again(_, shown)) if news else Card()


@feature.notice(decisions.CARD, noted=_is_news_to_the_agent, ending=_settled_elsewhere)
def _decision(scene: Scene, notice: Notice) -> Card:
    first, *others = _shown_by(scene.tx, notice)
    if others:
        return _batch_card(scene, [first, *others])
    return card_of(scene, first, reminder=bool(notice.payload.get("reminder")))


@feature.on(DecisionSettled)
def _show_the_rest_of_its_batch(tx: Tx, event: DecisionSettled) -> None:
    """A card that cannot be edited never showed those that joined it later, so it is posted anew as it is used up."""
    decision = event.decision
    first_id, subject = decision.batch_id or decision.id, decisions.subject_of(decision)
    other = decision.fold and tx.find(Decision, batch_id=first_id, state=State.OPEN)
    if not other or decisions.state_of(tx, other) != State.OPEN:
        return
    for address, reader_id in {copy.address: copy.reader_id for copy in tx.find_all(Copy, subject=subject)}.items():
        if not traits_at(tx, address).edits and (decision.id == first_id or decision.answered_from == address):
            payload, fold = {"decision": first_id}, f"{subject}:rest"
            outbox.post(tx, address, decisions.CARD, payload, subject=subject, fold=fold, reader_id=reader_id)


@feature.notice(PROMPT, noted=lambda tx, notice: False, copy="prompt")
def _prompt(scene: Scene, notice: Notice) -> Card:
    ask = scene.locale(
        "What should change in {ref}? Reply to this message, or start yours with {ref}.",
        "¿Qué hay que cambiar en {ref}? Responde a este mensaje o empieza el tuyo por {ref}.",
        ref=decision_ref(notice.payload["decision"]),
    )
    return Card(text=(paragraph(ask),), asks_reply=True)


@feature.result("decisions.get", subject=lambda view: decisions.subject_alone(number_in(view["id"], "D") or 0))
@feature.result("decisions.ask", "decisions.ask_again", quiet="in_chat")
def _one(scene: Scene, view: DecisionView) -> Card:
    return card_of(scene, scene.tx.get(Decision, number_in(view.id, "D")))


@feature.result("decisions.answer", "decisions.withdraw", quiet="after_press")
def _answered(scene: Scene, view: DecisionView) -> Card:
    if view.state == State.OPEN:
        return Card()  # They have been asked for the words that go with their choice.
    outcome = outcome_of(scene.tx, scene.tx.get(Decision, number_in(view.id, "D")))
    return Card.saying(f"{view.id} · {scene.locale.say(outcome)}")


@feature.result("decisions.answer_all", quiet="after_press")
def _all_answered(scene: Scene, page: Page[DecisionView]) -> Card:
    return Card(text=tuple(block for view in page.items for block in _answered(scene, view).text))


@feature.result("decisions.list")
def _mine(scene: Scene, page: Page[DecisionView]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("You have nothing to review.", "No tienes nada por revisar."))
    lines = [
        _(
            "{ref} · {about} · by {deadline:when}",
            "{ref} · {about} · hasta el {deadline:when}",
            ref=view.id,
            about=shortened(view.title or view.question, 100),
            deadline=view.deadline,
        )
        for view in page.items
    ]
    opens = [Button(_("Open {ref}", "Abrir {ref}", ref=v.id), "decisions.get", {"decision": v.id}) for v in page.items]
    return Card(_.say(HEADINGS[State.OPEN]), (bullets(lines),), buttons=(*opens, *scene.more(page)), page="review")


@feature.result("allowances.list")
def _allowed(scene: Scene, page: Page[AllowanceView]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("Nothing is always allowed.", "No hay nada permitido siempre."))
    lines = [f"{a.id} · {a.agent} · {a.verb} · {a.scope} ({a.granted_by})" for a in page.items]
    revokes = [
        Button(_("Revoke {ref}", "Revocar {ref}", ref=a.id), "allowances.revoke", {"allowance": a.id})
        for a in page.items
    ]
    return Card(_("Always allowed", "Permitido siempre"), (bullets(lines),), buttons=tuple(revokes[:20]))


@feature.result("allowances.revoke")
def _revoked(scene: Scene, allowance: AllowanceView) -> Card:
    return Card.saying(
        scene.locale(
            "{agent} will ask again before {scope}.",
            "{agent} volverá a pedir permiso para {scope}.",
            agent=allowance.agent,
            scope=allowance.scope,
        )
    )
