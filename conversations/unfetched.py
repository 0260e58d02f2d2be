"""Why a file that someone sent cannot be had, in the same words on every platform."""

from dataclasses import dataclass

from conversations.port import MAX_UPLOAD_BYTES, Attachment
from engine.kernel.refusals import Code, Refusal


@dataclass(frozen=True)
class FileRefusals:
    platform: str

    def too_large(self, attachment: Attachment) -> Refusal:
        return Refusal(
            Code.TOO_LARGE,
            "{name} is over the {most} MB that I can fetch from {platform}. Send a smaller file, or split it.",
            "{name} supera los {most} MB que puedo descargar de {platform}. Envía un archivo menor o divídelo.",
            name=attachment.name,
            most=MAX_UPLOAD_BYTES // 2**20,
            platform=self.platform,
        )

    def gone(self, attachment: Attachment) -> Refusal:
        return Refusal(
            Code.NOT_FOUND,
            "{platform} no longer has {name}, or does not let me read it. Please send it again.",
            "{platform} ya no tiene {name} o no me deja leerlo. Vuelve a enviarlo.",
            name=attachment.name,
            platform=self.platform,
        )

    def not_a_file(self) -> Refusal:
        return Refusal(
            Code.INVALID,
            "I cannot read that kind of {platform} message. Send it as text, a photo or a file.",
            "No puedo leer ese tipo de mensaje de {platform}. Envíalo como texto, foto o archivo.",
            platform=self.platform,
        )
