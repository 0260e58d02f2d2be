"""Settings come from the environment, else from `.env` here, else from the `.env` that `relevo setup` writes."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

import platformdirs
from dotenv import dotenv_values
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from engine.kernel.invalid import refusal_for
from engine.kernel.phrases import Locale, Phrase, language_of
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import Dollars, LanguageName, Zone

ENV_FILE = ".env"
ENV_ENCODING = "utf-8-sig"

Url = Annotated[str, StringConstraints(pattern=r"^https?://\S+$"), AfterValidator(lambda url: url.rstrip("/"))]
Words = Annotated[
    tuple[str, ...], NoDecode, BeforeValidator(lambda text: text.replace(",", " ").replace(";", " ").split())
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        extra="ignore",
        env_file=ENV_FILE,
        env_ignore_empty=True,
        env_file_encoding=ENV_ENCODING,
        str_strip_whitespace=True,
        validate_default=False,
    )

    relevo_home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("relevo")
    )
    relevo_language: LanguageName | None = None
    relevo_timezone: Zone | None = None
    relevo_secret_key: Annotated[str, StringConstraints(min_length=16)] | None = None
    relevo_owners: Words = ()
    relevo_members: Words = ()

    anthropic_api_key: str | None = None
    anthropic_base_url: Url | None = None
    relevo_model: str = "claude-sonnet-5-6"
    relevo_context_tokens: Annotated[int, Field(ge=4096)] | None = None
    relevo_daily_budget_usd: Dollars = 25
    relevo_transcribe_url: Url | None = None
    relevo_transcribe_key: str | None = None
    relevo_transcribe_model: str = "whisper-1"

    telegram_bot_token: str | None = None
    telegram_api_root: Url = "https://api.telegram.org"
    telegram_webhook_secret: str | None = None

    slack_bot_token: str | None = None
    slack_app_token: str | None = None
    slack_signing_secret: str | None = None
    slack_api_url: Url = "https://slack.com/api"

    whatsapp_token: str | None = None
    whatsapp_phone_id: str | None = None
    whatsapp_app_secret: str | None = None
    whatsapp_verify_token: str | None = None
    whatsapp_template: str | None = None
    whatsapp_api_root: Url = "https://graph.facebook.com"

    port: Annotated[int, Field(ge=0, le=65535)] = 8710
    relevo_host: str = "127.0.0.1"
    relevo_public_url: Url | None = None
    relevo_allow_hosts: Words = ()

    relevo_min_interval_s: Annotated[float, Field(ge=1)] = 60
    relevo_smtp_url: Annotated[str, StringConstraints(pattern="^smtps?://")] | None = None
    relevo_imap_url: Annotated[str, StringConstraints(pattern="^imaps?://")] | None = None
    relevo_mail_from: str | None = None
    relevo_chromium: str | None = None

    relevo_url: Url | None = None
    relevo_api_key: str | None = None

    database_url: Annotated[str, StringConstraints(pattern=r"^(postgres(ql)?(\+\w+)?|sqlite)://")] | None = None

    @cached_property
    def locale(self) -> Locale:
        return Locale(self.relevo_language or machine_locale().language, self.relevo_timezone or _machine_zone())

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.relevo_home / 'relevo.db'}"

    @property
    def credentials(self) -> list[str]:
        """The service's own secrets, passwords inside URLs included."""
        given = {name: getattr(self, name) for name in self.model_fields_set if isinstance(getattr(self, name), str)}
        passwords = [unquote(urlsplit(url).password or "") for name, url in given.items() if name.endswith("_url")]
        return [value for name, value in given.items() if self.is_credential(name)] + list(filter(None, passwords))

    @staticmethod
    def is_credential(name: str) -> bool:
        return name.lower().endswith(("_key", "_token", "_secret"))

    def missing(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not getattr(self, name.lower())]


def load(here: tuple[str, ...] = (ENV_FILE,), /, **given: Any) -> Settings:
    try:
        given["_env_file"] = here
        given["_env_file"] = (Settings(**given).relevo_home / ENV_FILE, *here)
        return Settings(**given)
    except ValidationError as error:
        problem = refusal_for(error, known=[], spelt=str.upper).phrase
    except UnicodeError:
        problem = Phrase("Save the .env file as UTF-8.", "Guarda el archivo .env como UTF-8.")
    raise Refusal(Code.INVALID, "A setting is wrong. {problem}", "Hay un ajuste mal. {problem}", problem=problem)


def misspelt(settings: Settings) -> list[Phrase]:
    real = [name.upper() for name in Settings.model_fields]
    files = (settings.relevo_home / ENV_FILE, Path(ENV_FILE))
    given = {*os.environ, *(name for file in files for name in dotenv_values(file, encoding=ENV_ENCODING))}
    return [
        Phrase(
            "There is no setting {name}, so it does nothing. Did you mean {nearest}?",
            "No existe el ajuste {name}, así que no hace nada. ¿Querías decir {nearest}?",
            name=name,
            nearest=_nearest(name.upper(), real),
        )
        for name in sorted(given)
        if name.upper().startswith("RELEVO_") and name.upper() not in real
    ]


def machine_locale() -> Locale:
    """For what is said before the settings have been read."""
    tags = (os.environ.get(name) for name in ("RELEVO_LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    return Locale(language_of(next(filter(None, tags), None)) or "en")


def _nearest(name: str, real: list[str]) -> str:
    by_stem = {setting.removeprefix("RELEVO_"): setting for setting in real}
    return by_stem[get_close_matches(name.removeprefix("RELEVO_"), by_stem, 1, cutoff=0)[0]]


def _machine_zone() -> str:
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except LookupError:  # TZ holds a rule, such as CET-1CEST, and no name.
        return "UTC"
