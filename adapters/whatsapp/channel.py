"""WhatsApp behind the channel port."""

import asyncio
import re
from collections.abc import Sequence
from http import HTTPStatus
from itertools import count
from urllib.parse import quote

import structlog

from adapters.common.http import decoded
from adapters.whatsapp import choices, downloads, failures, proofs, rendering
from adapters.whatsapp.receiving import Receiving
from adapters.whatsapp.sending import Sending
from adapters.whatsapp.transport import Api, GraphError
from conversations.cards import Card
from conversations.port import Attachment, Channel, Door, HookRequest, HookResponse, Outgoing, Traits
from engine.kernel.clock import Clock, backoff_s
from engine.kernel.phrases import Language, Phrase
from engine.kernel.refusals import Code, Refusal

WINDOW_S = 24 * 3600
WINDOW_MARGIN_S = 10 * 60
"""For a clock that is off, and for a long card whose last part must still get through."""
MAX_RECHECK_WAIT_S = 60.0
WARN_OF_SIGNATURES_EVERY_S = 60.0

NOT_STORED = Phrase(
    "Messages from WhatsApp cannot be stored just now. Meta will send them again. Check the database and the log.",
    "Ahora no se pueden guardar los mensajes de WhatsApp; Meta los reenviará. Revisa la base de datos y el registro.",
)

log = structlog.get_logger()


class WhatsAppChannel(Channel):
    name = "whatsapp"
    listens_alone = False
    traits = Traits(edits=False, max_buttons=choices.MAX_ROWS, window_s=WINDOW_S - WINDOW_MARGIN_S, bounces=True)
    preview_after_s = 2.0
    preview_every_s = 20.0  # Typing shows for 25 s.

    def __init__(
        self,
        token: str,
        *,
        phone_id: str,
        app_secret: str,
        verify_token: str,
        api_root: str,
        clock: Clock,
        template: str | None = None,
    ) -> None:
        self._api = Api(token, api_root, phone_id)
        self._app_secret = app_secret
        self._verify_token = verify_token
        self._secret_proof = proofs.digest(app_secret, token.encode())
        self._clock = clock
        self._sending = Sending(self._api, template)
        self._receiving: Receiving | None = None
        self._number: str | None = None
        self._check_fault: Phrase | None = None
        self._storing_fault: Phrase | None = None
        self._quiet_until = 0.0

    @property
    def fault(self) -> Phrase | None:
        return self._check_fault or self._storing_fault or self._sending.fault

    async def listen(self, door: Door) -> None:
        """Webhooks are taken from the start: a token that Meta refuses is no reason to turn messages away."""
        receiving = self._receiving = Receiving(self._api.phone_id, self._sending, self._clock, door)
        try:
            await self._check_until_well()
            await asyncio.Event().wait()
        finally:
            self._receiving = None
            await receiving.stop()

    async def webhook(self, request: HookRequest) -> HookResponse:
        if request.method == "POST":
            return HookResponse(await self._take(request))
        if request.method != "GET":
            return HookResponse(HTTPStatus.METHOD_NOT_ALLOWED)
        if (challenge := proofs.challenge_in(request.query, self._verify_token)) is None:
            return HookResponse(HTTPStatus.FORBIDDEN)
        return HookResponse(HTTPStatus.OK, challenge.encode(errors="replace"))

    async def close(self) -> None:
        await self._api.close()

    async def check(self) -> str:
        # With the proof Meta checks the app secret too. Otherwise a wrong one would show only as silence.
        query = {"fields": "display_phone_number,verified_name", "appsecret_proof": self._secret_proof}
        try:
            me = await self._api.get(self._api.phone_id, query)
        except GraphError as error:
            if fault := failures.setup_fault(error):
                raise Refusal.of(Code.UNAUTHENTICATED, fault) from None
            if error.code != failures.INVALID_PARAMETER:
                raise Refusal.of(Code.UNAVAILABLE, failures.outage(error)) from None
            me = {}  # The id of something that has no such fields, such as the business account.
        if not (number := re.sub(r"\D", "", str(me.get("display_phone_number")))):
            raise Refusal.of(Code.UNAUTHENTICATED, failures.WRONG_PHONE_ID)
        self._number = number
        return f"{me['verified_name']} (+{number})" if me.get("verified_name") else f"+{number}"

    def split(self, card: Card) -> Sequence[Card]:
        return rendering.split(card)

    async def send(self, outgoing: Outgoing) -> str:
        return await self._sending.send(outgoing)

    async def knock(self, address: str, summary: str, language: Language) -> None:
        await self._sending.knock(address, summary, language)

    async def replace(self, address: str, message_id: str, card: Card) -> None:
        raise NotImplementedError("WhatsApp has no edits, as its traits say.")

    async def preview(self, address: str, run_id: int, card: Card | None, shown: str | None) -> str | None:
        """Only typing: every message would stay, ring and be billed."""
        if self._receiving and (message_id := self._receiving.latest.get(address)):
            await self._sending.show_typing(message_id)
        return None

    async def download(self, attachment: Attachment) -> bytes:
        return await downloads.download(self._api, attachment)

    def invitation(self, code: str) -> str | None:
        """Opening it writes the code, ready to send."""
        return f"https://wa.me/{self._number}?text={quote(code, safe='')}" if self._number else None

    async def _check_until_well(self) -> None:
        for attempt in count(1):
            try:
                await self.check()
            except Refusal as refusal:
                if self._check_fault is None:
                    log.warning("whatsapp.not_ready", fault=str(refusal))
                self._check_fault = refusal.phrase
                await self._clock.sleep(backoff_s(attempt, most=MAX_RECHECK_WAIT_S))
            else:
                self._check_fault = None
                return

    async def _take(self, request: HookRequest) -> int:
        """The HTTP status to answer with. Meta sends the batch again until that is 200."""
        if not proofs.is_signed(request, self._app_secret):
            self._warn_of_signature()
            return HTTPStatus.FORBIDDEN
        if self._receiving is None:
            return HTTPStatus.SERVICE_UNAVAILABLE
        try:
            payload = decoded(request.body)
        except ValueError:
            return HTTPStatus.BAD_REQUEST
        try:
            await self._receiving.take(payload)
        except Exception:
            log.exception("whatsapp.batch_not_stored")
            self._storing_fault = NOT_STORED
            return HTTPStatus.SERVICE_UNAVAILABLE
        self._storing_fault = None
        return HTTPStatus.OK

    def _warn_of_signature(self) -> None:
        """Anyone can cause this, so it is no fault, and it cannot fill the log."""
        if (now := self._clock.now()) >= self._quiet_until:
            self._quiet_until = now + WARN_OF_SIGNATURES_EVERY_S
            log.warning("whatsapp.wrong_signature", hint="If messages are not arriving, check WHATSAPP_APP_SECRET.")
