"""Posting messages. Nothing is paced or retried here: the outbox does that."""

import structlog

from adapters.whatsapp import failures, rendering, template, uploads
from adapters.whatsapp.people import recipient_at
from adapters.whatsapp.transport import Api, GraphError, Json
from conversations.port import Outgoing
from engine.kernel.phrases import LANGUAGES, Language, Phrase
from engine.kernel.sending import Hold, TryLater, Undeliverable

TYPING_TIMEOUT_S = 2.0
"""Short, because the answer waits for it."""

log = structlog.get_logger()


class Sending:
    def __init__(self, api: Api, template_name: str | None) -> None:
        self._api = api
        self._template_name = template_name
        self._outage: Phrase | None = None
        self._template_fault: Phrase | None = None

    @property
    def fault(self) -> Phrase | None:
        """Kept apart, so that an ordinary message that works does not hide that the template does not."""
        return self._outage or self._template_fault

    async def send(self, outgoing: Outgoing) -> str:
        """With an empty key, a later failure is only logged."""
        envelope: Json = {**recipient_at(outgoing.address)}
        if outgoing.key:
            envelope["biz_opaque_callback_data"] = outgoing.key
        if outgoing.reply_to:
            envelope["context"] = {"message_id": outgoing.reply_to}
        card = outgoing.card
        try:
            content = (
                await uploads.message(self._api, *card.files)
                if card.files
                else rendering.message(card, outgoing.language)
            )
            return await self._post(envelope | content)
        except GraphError as error:
            raise self._for_the_outbox(error) from None

    async def knock(self, address: str, summary: str, language: Language) -> None:
        """A template that Meta refuses is a fault and no error: the messages behind it can still wait."""
        if not self._template_name:
            return
        for code in sorted(LANGUAGES, key=lambda code: code != language):
            try:
                await self._post(recipient_at(address) | template.message(self._template_name, summary, code))
            except GraphError as error:
                if failures.template_fault(error) is None:
                    raise self._for_the_outbox(error) from None
                refused = error
            else:
                self._template_fault = None
                return
        self.note_failure(refused)

    def note_failure(self, error: GraphError) -> None:
        """Of a message that the outbox does not know about."""
        log.warning("whatsapp.not_delivered", error=str(error))
        self._template_fault = failures.template_fault(error) or self._template_fault

    async def show_typing(self, message_id: str) -> None:
        """It also marks that message as read."""
        receipt = {"status": "read", "message_id": message_id, "typing_indicator": {"type": "text"}}
        try:
            await self._api.post_message(receipt, timeout_s=TYPING_TIMEOUT_S)
        except GraphError as error:
            log.debug("whatsapp.typing_dropped", error=str(error))

    async def _post(self, message: Json) -> str:
        answer = await self._api.post_message(message)
        match answer.get("messages"):
            case [{"id": str(message_id)}, *_]:
                self._outage = None
                return message_id
        raise GraphError("No message id in the answer")

    def _for_the_outbox(self, error: GraphError) -> Exception:
        if not failures.is_passing(error):
            self._outage = None
            return Hold() if error.code == failures.WINDOW_CLOSED else Undeliverable(failures.reason_for(error))
        if error.code not in failures.THROTTLED:
            self._outage = failures.setup_fault(error) or failures.outage(error)
        return TryLater(failures.wait_s(error))
