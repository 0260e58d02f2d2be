"""Settings come from the environment, else from `.env` here, else from the `.env` that `relevo setup` writes."""

import logging
import os
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

import platformdirs
from dotenv.parser import parse_stream
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from engine.kernel.invalid import refusal_for
from engine.kernel.phrases import Locale, Phrase, language_of
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import Dollars, LanguageName, Zone

ENV_FILE = ".env"
ENV_ENCODING = "utf-8-sig"
NAME_LIKENESS = 0.85
"""Past this, a name in a `.env` file was meant as one of ours, and is no other program's."""

Url = Annotated[str, StringConstraints(pattern=r"^https?://\S+$"), AfterValidator(lambda url: url.rstrip("/"))]
Copied = Annotated[str, AfterValidator(lambda text: text.strip(" “”‘’\u200b\u200e\u200f\ufeff"))]
"""From a chat or a document, which may have put quotes or invisible marks around it."""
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
    """The folder for the database, the key and workspaces. By default `relevo` in your data folder."""
    relevo_language: LanguageName | None = None
    """`en` or `es`, for those whose own is not known. By default the machine's."""
    relevo_timezone: Zone | None = None
    """The organisation's time zone. By default the machine's."""
    relevo_secret_key: Annotated[str, StringConstraints(min_length=16)] | None = None
    """Encrypts secrets. By default a `secret.key` file is made in the home folder."""
    relevo_owners: Words = ()
    """Accounts, such as `telegram:1001,slack:U0A`. Each is a separate person."""
    relevo_members: Words = ()
    """More accounts, with the role of member."""

    anthropic_api_key: Copied | None = None
    """The model provider's key."""
    anthropic_base_url: Url | None = None
    """Any server that speaks Anthropic's Messages API, such as Ollama or llama.cpp."""
    relevo_model: str = "claude-sonnet-5-6"
    """For agents that name no model of their own."""
    relevo_context_tokens: Annotated[int, Field(ge=4096)] | None = None
    """The window of a model that the price list does not know."""
    relevo_daily_budget_usd: Dollars = 25
    """What the whole organisation may spend on the model in a day."""
    relevo_transcribe_url: Url | None = None
    """A server that speaks OpenAI's transcription protocol, for voice notes."""
    relevo_transcribe_key: Copied | None = None
    """Its bearer token, if it needs one."""
    relevo_transcribe_model: str = "whisper-1"
    """Its model."""

    telegram_bot_token: Copied | None = None
    """From @BotFather."""
    telegram_api_root: Url = "https://api.telegram.org"
    """For a Bot API server of your own."""
    telegram_webhook_secret: str | None = None
    """Switches from polling to a webhook."""

    slack_bot_token: Copied | None = None
    """The `xoxb-` token."""
    slack_app_token: Copied | None = None
    """The `xapp-` token, for Socket Mode."""
    slack_signing_secret: Copied | None = None
    """For signed HTTP, in place of Socket Mode."""
    slack_api_url: Url = "https://slack.com/api"
    """Where Slack's Web API is."""

    whatsapp_token: Copied | None = None
    """A system user's token."""
    whatsapp_phone_id: str | None = None
    """The phone number's id."""
    whatsapp_app_secret: Copied | None = None
    """Checks each webhook."""
    whatsapp_verify_token: str | None = None
    """Any random text, which Meta is given too."""
    whatsapp_template: str | None = None
    """The approved template that goes out past the 24-hour window."""
    whatsapp_api_root: Url = "https://graph.facebook.com"
    """Where Meta's Graph API is."""

    port: Annotated[int, Field(ge=0, le=65535)] = 8710
    """For the API, the pages and webhooks."""
    relevo_host: str = "127.0.0.1"
    """The address to listen on."""
    relevo_public_url: Url | None = None
    """Where people and platforms reach Relevo, for webhooks and links."""
    relevo_allow_hosts: Words = ()
    """Private hosts that agents, browsers and webhooks may reach, such as `wiki.internal,10.0.0.5:8080`."""

    relevo_min_interval_s: Annotated[float, Field(ge=1)] = 60
    """The least time between a job's runs."""
    relevo_smtp_url: Annotated[str, StringConstraints(pattern="^smtps?://")] | None = None
    """For sending mail."""
    relevo_imap_url: Annotated[str, StringConstraints(pattern="^imaps?://")] | None = None
    """For reading a mailbox."""
    relevo_mail_from: str | None = None
    """Who mail is from."""
    relevo_chromium: str | None = None
    """The browser's path, if it is not on `PATH`."""

    relevo_url: Url | None = None
    """Makes the command line work on a service elsewhere."""
    relevo_api_key: Copied | None = None
    """The key for that service."""

    database_url: Annotated[str, StringConstraints(pattern=r"^(postgres(ql)?(\+\w+)?|sqlite)://")] | None = None
    """PostgreSQL, in place of the SQLite file in the home folder."""
    redis_url: Annotated[str, StringConstraints(pattern=r"^(rediss?|unix)://")] | None = None
    """With PostgreSQL, it makes a cluster of any number of processes."""
    dyno: str | None = None
    """Set by Heroku, whose disks do not last."""

    @cached_property
    def locale(self) -> Locale:
        return Locale(self.relevo_language or machine_locale().language, self.relevo_timezone or _machine_zone())

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.relevo_home / 'relevo.db'}"

    @property
    def local_url(self) -> str:
        host = "localhost" if self.relevo_host in ("0.0.0.0", "::") else self.relevo_host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @property
    def on_sqlite(self) -> bool:
        return self.database.startswith("sqlite")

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
    problem: Phrase | None
    logging.getLogger("dotenv.main").setLevel(logging.ERROR)  # It names no file: `misspelt` says it better.
    try:
        given["_env_file"] = here
        given["_env_file"] = (Settings(**given).relevo_home / ENV_FILE, *here)
        settings = Settings(**given)
    except ValidationError as error:
        problem = refusal_for(error, known=[], spelt=str.upper).phrase
    except UnicodeError:
        problem = Phrase("Save the .env file as UTF-8.", "Guarda el archivo .env como UTF-8.")
    else:
        if (problem := _broken_url(settings)) is None:
            return settings
    raise Refusal(Code.INVALID, "A setting is wrong. {problem}", "Hay un ajuste mal. {problem}", problem=problem)


def misspelt(settings: Settings) -> list[Phrase]:
    """Lines and names that do nothing. They only get a warning, since a `.env` may be another program's too."""
    real = [name.upper() for name in Settings.model_fields]
    unset = [name for name in real if name.lower() not in settings.model_fields_set]
    warnings, names = [], {name for name in os.environ if name.upper().startswith("RELEVO_")}
    for file in filter(Path.is_file, dict.fromkeys((settings.relevo_home / ENV_FILE, Path(ENV_FILE).absolute()))):
        with file.open(encoding=ENV_ENCODING) as stream:
            for line in parse_stream(stream):
                name = (line.key or "").upper()
                if line.error:
                    warnings.append(_unreadable(file, line.original.line, line.original.string))
                elif name.startswith("RELEVO_") or get_close_matches(name, unset, 1, NAME_LIKENESS):
                    names.add(line.key or "")
    return warnings + [
        Phrase(
            "There is no setting {name}, so it does nothing. Did you mean {nearest}?",
            "No existe el ajuste {name}, así que no hace nada. ¿Querías decir {nearest}?",
            name=name,
            nearest=_nearest(name.upper(), real),
        )
        for name in sorted(names)
        if name.upper() not in real
    ]


def _unreadable(file: Path, number: int, text: str) -> Phrase:
    blank_lines = text.removesuffix(text.lstrip()).count("\n")  # The parser counts from the end of the last entry.
    return Phrase(
        "Line {n} of {file} cannot be read, so it does nothing. Write it as NAME=value, and close any quotes.",
        "La línea {n} de {file} no se entiende, así que no hace nada. Escríbela como NOMBRE=valor y cierra las "
        "comillas.",
        n=number + blank_lines,
        file=str(file),
    )


def _broken_url(settings: Settings) -> Phrase | None:
    for name in sorted(name for name in settings.model_fields_set if name.endswith("_url")):
        try:
            urlsplit(getattr(settings, name) or "")
        except ValueError:
            return Phrase(
                "“{name}” is not a valid address. In a password, write [ as %5B and ] as %5D.",
                "«{name}» no es una dirección válida. En una contraseña, escribe [ como %5B y ] como %5D.",
                name=name.upper(),
            )
    return None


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
