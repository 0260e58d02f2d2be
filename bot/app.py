"""Opens the data and puts a kernel together. Every command that is not remote starts here."""

import getpass
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bot import hosting
from bot.channels import PLATFORMS
from bot.features import features
from bot.settings import ENV_FILE, Settings
from conversations.channels import Channels
from conversations.chat.voice import Transcriber
from conversations.features import Repertoire
from engine.agents import definitions
from engine.agents.budget import DailyBudget
from engine.agents.model import Model
from engine.kernel.addresses import TERMINAL
from engine.kernel.clock import Clock
from engine.kernel.core import Config, Kernel
from engine.kernel.dispatch import LocalDispatcher
from engine.kernel.homes import token_in
from engine.kernel.refusals import Code, Refusal, unreachable_database
from engine.kernel.tx import Tx
from engine.kernel.vault import Vault
from engine.kernel.verbs import Caller, Via
from engine.tools.mail.servers import MailServers
from engine.tools.mcp.connections import Connections
from engine.tools.members import roster
from engine.tools.shell.verbs import Shell
from engine.tools.web.verbs import PrivateHosts
from jobs.browser.working import Browsers
from jobs.schedules.calendars import Pace
from storage.backends import Backend, backend_for
from storage.errors import NewerData, StorageUnavailable
from storage.schema import migrate

KEY_FILE = "secret.key"


def make_home(settings: Settings) -> Path:
    home = settings.relevo_home
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.chmod(0o700)
    except OSError as error:
        raise Refusal(
            Code.UNAVAILABLE,
            "Relevo cannot keep its data in {home} ({cause}). Set RELEVO_HOME to a folder of your own.",
            "Relevo no puede guardar sus datos en {home} ({cause}). Pon en RELEVO_HOME una carpeta tuya.",
            home=str(home),
            cause=error.strerror,
        ) from None
    return home


def backend_of(settings: Settings) -> Backend:
    hosting.check(settings)
    make_home(settings)
    try:
        return backend_for(settings.database)
    except ModuleNotFoundError:
        raise Refusal(
            Code.UNAVAILABLE,
            "PostgreSQL needs Relevo's cluster extra. In its folder, run: pip install '.[cluster]'",
            "Para PostgreSQL hace falta el extra cluster de Relevo. En su carpeta, ejecuta: pip install '.[cluster]'",
        ) from None


def model_of(settings: Settings) -> Model:
    return Model(
        settings.relevo_model, settings.anthropic_api_key, settings.anthropic_base_url, settings.relevo_context_tokens
    )


def mail_of(settings: Settings) -> MailServers:
    return MailServers(settings.relevo_smtp_url, settings.relevo_mail_from, settings.relevo_imap_url)


@asynccontextmanager
async def opened(settings: Settings, clock: Clock | None = None) -> AsyncIterator[Kernel]:
    backend, home = backend_of(settings), settings.relevo_home
    _migrate(backend)
    everything, key = features(), settings.relevo_secret_key or token_in(home / KEY_FILE)
    kernel = Kernel(
        Config(home, settings.locale, settings.relevo_public_url, settings.local_url, tuple(PLATFORMS)),
        backend=backend,
        vault=Vault(key, settings.credentials),
        dispatcher=LocalDispatcher(),
        clock=clock or Clock(),
        features=everything,
    )
    model = model_of(settings)
    kernel.provide(
        model,
        DailyBudget(settings.relevo_daily_budget_usd),
        PrivateHosts(settings.relevo_allow_hosts),
        Shell(hidden=tuple(filter(None, (home, backend.file, Path.cwd() / ENV_FILE)))),
        Repertoire(everything),
        Channels(),
        Browsers(settings.relevo_chromium),
        mail_of(settings),
        Pace(settings.relevo_min_interval_s),
        Connections(kernel.clock),
        Transcriber(settings.relevo_transcribe_url, settings.relevo_transcribe_key, settings.relevo_transcribe_model),
    )
    try:
        await kernel.write(kernel.vault.check_key)
        await kernel.write(definitions.ensure_default)
        yield kernel
    finally:
        await kernel.part(Connections).close()
        await model.close()
        await kernel.db.close()


def operator(tx: Tx) -> Caller:
    """Whoever runs the command line."""
    name = "terminal"
    with suppress(KeyError, OSError):  # A container's user may have no name.
        name = getpass.getuser()
    return Caller(roster.operator(tx, name), Via.CLI, TERMINAL)


def _migrate(backend: Backend) -> None:
    try:
        migrate(backend)
    except StorageUnavailable as error:
        raise unreachable_database(error) from None
    except NewerData:
        raise Refusal(
            Code.CONFLICT,
            "A newer release of Relevo wrote this data, so it was left untouched. Upgrade Relevo to open it.",
            "Estos datos los escribió una versión más nueva de Relevo y no se han tocado. Actualízalo para abrirlos.",
        ) from None
