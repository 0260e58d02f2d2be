"""Turns a voice note into text, on any server that speaks OpenAI's transcription protocol."""

import mimetypes
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from engine.kernel.refusals import Code, Refusal

TIMEOUT_S = 180
USUAL_PATH = "/v1/audio/transcriptions"
# Servers tell the format by the name's ending, and know only the usual ones.
_ENDINGS = {"audio/ogg": ".ogg", "audio/mp4": ".m4a", "audio/webm": ".webm", "audio/wav": ".wav"}


@dataclass(frozen=True)
class Transcriber:
    url: str | None = None
    key: str | None = field(default=None, repr=False)
    model: str = "whisper-1"

    def check(self) -> None:
        if self.url is None:
            raise Refusal(
                Code.UNAVAILABLE,
                "I can't listen to voice notes here, so please write it. An admin can switch them on with "
                "RELEVO_TRANSCRIBE_URL.",
                "Aquí no puedo escuchar notas de voz, así que escríbemelo. Un administrador puede activarlas con "
                "RELEVO_TRANSCRIBE_URL.",
            )

    async def transcribe(self, audio: bytes, media_type: str) -> str:
        import aiohttp

        self.check()
        url, media_type = self.url or "", media_type.partition(";")[0]
        form = aiohttp.FormData({"model": self.model, "response_format": "json"})
        ending = _ENDINGS.get(media_type) or mimetypes.guess_extension(media_type) or ""
        form.add_field("file", audio, filename=f"voice{ending}", content_type=media_type)
        try:
            async with aiohttp.request(
                "POST",
                url if urlsplit(url).path else url + USUAL_PATH,
                data=form,
                headers={"Authorization": f"Bearer {self.key}"} if self.key else None,
                timeout=aiohttp.ClientTimeout(TIMEOUT_S),
                raise_for_status=True,
            ) as response:
                text = " ".join((await response.json(content_type=None))["text"].split())
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise Refusal(
                Code.UNAVAILABLE,
                "I could not transcribe that voice note ({cause}). Send it again, or write it.",
                "No pude transcribir esa nota de voz ({cause}). Envíala de nuevo o escríbemelo.",
                cause=f"HTTP {error.status}"
                if isinstance(error, aiohttp.ClientResponseError)
                else type(error).__name__,
            ) from None
        if text in ("", "[BLANK_AUDIO]"):
            raise Refusal(
                Code.INVALID,
                "I heard no words in that voice note. Send it again, or write it.",
                "No he oído ninguna palabra en esa nota de voz. Envíala de nuevo o escríbemelo.",
            )
        return text
