"""Encrypts what must stay secret, and knows what to mask."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from engine.kernel.masking import Mask
from engine.kernel.refusals import Code, Refusal
from storage.tables import Secret

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

    from engine.kernel.tx import Tx

KEY_CHECK = "key_check"
_EDITION = "secrets_edition"


class Vault:
    def __init__(self, key: str, credentials: Sequence[str] = ()) -> None:
        """`credentials` are the service's own, which are masked like stored secrets."""
        self._key = key.encode()
        self._credentials = (key, *credentials)
        self._latest: tuple[str | None, Mask] = (None, Mask(self._credentials))

    @cached_property
    def _fernet(self) -> "Fernet":
        from cryptography.fernet import Fernet  # It weighs 7 MiB, and many installs store no secret.

        return Fernet(base64.urlsafe_b64encode(hashlib.sha256(self._key).digest()))

    @property
    def mask(self) -> Mask:
        """As of the last transaction that used one: for logs and previews."""
        return self._latest[1]

    def mask_in(self, tx: "Tx") -> Mask:
        edition, latest = tx.fact(_EDITION), self._latest
        if edition != latest[0]:
            stored = [self.open(secret.sealed) for secret in tx.find_all(Secret)]
            self._latest = latest = (edition, Mask([*self._credentials, *stored]))
        return latest[1]

    def changed(self, tx: "Tx") -> None:
        """Make every process rebuild its mask."""
        tx.set_fact(_EDITION, secrets.token_hex(8))

    def seal(self, text: str) -> bytes:
        return self._fernet.encrypt(text.encode())

    def open(self, sealed: bytes) -> str:
        return self._fernet.decrypt(sealed).decode()

    def sign(self, data: bytes) -> str:
        """A digest that tells nothing of the data to anyone without the key, however easy it is to guess."""
        return hmac.new(self._key, data, "sha256").hexdigest()

    def check_key(self, tx: "Tx") -> None:
        """Refuse any key but the one that this database first met."""
        stored, ours = tx.fact(KEY_CHECK), self.sign(KEY_CHECK.encode())
        if stored is None:
            tx.set_fact(KEY_CHECK, ours)
        elif stored != ours:
            raise Refusal(
                Code.UNAUTHENTICATED,
                "The encryption key is not the one this data was stored with. Nothing was changed. Put back "
                "the earlier RELEVO_SECRET_KEY, or the secret.key file in Relevo's home folder. Every process "
                "of a cluster needs the same one.",
                "La clave de cifrado no es la que se usó para guardar estos datos. No se ha cambiado nada. "
                "Restaura el RELEVO_SECRET_KEY anterior o el archivo secret.key de la carpeta de Relevo. Todos los "
                "procesos de un clúster necesitan la misma.",
            )


def digest(token: str) -> str:
    """What is stored in place of a key or a code. They are random, so a plain hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
