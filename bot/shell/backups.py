"""`relevo backup` and `relevo restore`."""

import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bot import app
from bot.settings import Settings
from conversations.upkeep.cards import counts
from engine.kernel.masking import Mask
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import local_time
from engine.kernel.vault import KEY_CHECK, Vault
from engine.tools.upkeep import held, holding, home
from storage import backups
from storage.backups_format import Damaged, NotABackup, Reader, Writer, is_backup
from storage.errors import AlreadyServing, NewerData, StorageUnavailable


def backup(settings: Settings, file: Path) -> None:
    """It needs no key, changes nothing and migrates nothing, so it is safe to run before an upgrade."""
    _, now = settings.locale, time.time()
    if file.is_dir():
        file /= f"relevo-{_stamp(settings, now)}.backup"
    if file.exists() and not (file.is_file() and is_backup(file)):
        raise Refusal(
            Code.CONFLICT,
            "{file} is there already and is no backup, so it was left alone. Choose another name.",
            "{file} ya existe y no es una copia de seguridad, así que no se ha tocado. Elige otro nombre.",
            file=str(file),
        )
    with _explained(settings, file), tempfile.TemporaryDirectory(prefix=".relevo-", dir=file.parent) as folder:
        draft = Path(folder) / "draft"  # It appears whole or not at all.
        draft.touch(0o600)
        with draft.open("wb") as out:
            writer = Writer(out)
            rows = backups.dump(app.backend_of(settings), writer, now=now, key_fact=KEY_CHECK)
            tally = home.dump(settings.relevo_home, writer)
            writer.finish()
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)
    print(
        _(
            "Saved {file} ({mb:number} MB): {rows:# record|# records} and {files:# file|# files} of workspaces "
            "and jobs.",
            "Guardada en {file} ({mb:number} MB): {rows:# registro|# registros} y {files:# archivo|# archivos} de "
            "trabajo.",
            file=file,
            mb=max(0.1, round(file.stat().st_size / 2**20, 1)),
            rows=rows,
            files=tally["files"],
        )
    )
    if tally["skipped"]:
        print(
            _(
                "Left out: {n:# link, special or unreadable file|# links, special or unreadable files}.",
                "Se omite: {n:# enlace o archivo especial o ilegible|# enlaces o archivos especiales o ilegibles}.",
                n=tally["skipped"],
            )
        )
    print(
        _(
            "Whoever has it can read every conversation and file, but no secret. It holds neither your settings nor "
            "the encryption key, and cannot be restored without the key: keep {key} safe, somewhere else.",
            "Quien la tenga puede leer todas las conversaciones y archivos, pero ningún secreto. No incluye tus "
            "ajustes ni la clave de cifrado, y sin la clave no se puede restaurar: guarda {key} a salvo, en "
            "otro sitio.",
            key="RELEVO_SECRET_KEY" if settings.relevo_secret_key else settings.relevo_home / app.KEY_FILE,
        )
    )


def restore(settings: Settings, file: Path, *, replace: bool = False) -> None:
    _, now = settings.locale, time.time()
    earlier = settings.relevo_home / f"before-restore-{_stamp(settings, now)}-{secrets.token_hex(2)}"
    with _explained(settings, file), ExitStack() as stack:
        reader = Reader(stack.enter_context(file.open("rb")))
        _check_key(settings, reader.header.key_check)
        stack.enter_context(app.backend_of(settings).service_lock())
        staged = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".restore-", dir=settings.relevo_home)))
        with backups.loading(app.backend_of(settings), reader, replace=replace) as tx:
            holding.hold(tx, taken_at=reader.header.taken_at, now=now)
            waiting = held.standing(tx, _.zone)
            home.unpack(reader, staged)
            reader.finish()
            stack.enter_context(home.swapped(settings.relevo_home, staged, earlier))  # Undone if the commit fails.
    print(_("Restored the backup of {at:when}.", "Restaurada la copia del {at:when}.", at=reader.header.taken_at))
    if earlier.exists():
        print(
            _(
                "The workspaces that were here are now in {folder}. Delete it when you no longer need them.",
                "Los archivos de trabajo que había están ahora en {folder}. Bórrala cuando ya no los necesites.",
                folder=earlier,
            )
        )
    print(
        _(
            "Relevo will start held, because what was unfinished then may have happened since.",
            "Relevo arrancará retenido, porque lo que entonces estaba sin terminar puede haber ocurrido después.",
        ),
        *(f"• {line}" for line in counts(_, waiting)),
        _(
            "An owner settles it from chat, or here with `relevo held resume` or `relevo held drop`.",
            "Un propietario lo resuelve desde el chat, o aquí con `relevo retenido reanudar` o "
            "`relevo retenido descartar`.",
        ),
        sep="\n",
    )


def _stamp(settings: Settings, now: float) -> str:
    return f"{local_time(now, settings.locale.zone):%Y-%m-%d-%H%M%S}"


def _check_key(settings: Settings, check: str) -> None:
    file = settings.relevo_home / app.KEY_FILE
    key = settings.relevo_secret_key or (file.read_text().strip() if file.exists() else "")
    if Vault(key).sign(KEY_CHECK.encode()) != check:
        raise Refusal(
            Code.UNAUTHENTICATED,
            "This backup needs the encryption key that it was made with, and that is not the one here. Nothing was "
            "changed. Set RELEVO_SECRET_KEY to it, or copy the old secret.key to {file}.",
            "Esta copia necesita la clave de cifrado con la que se hizo, y no es la que hay aquí. No se ha cambiado "
            "nada. Ponla en RELEVO_SECRET_KEY o copia el secret.key anterior a {file}.",
            file=str(file),
        )


@contextmanager
def _explained(settings: Settings, file: Path) -> Iterator[None]:
    if settings.relevo_url:
        raise Refusal(
            Code.INVALID,
            "RELEVO_URL is set, but backups are made and restored where the data is. Run this there, or unset it.",
            "RELEVO_URL está definida, pero las copias se hacen y se restauran donde están los datos. Ejecútalo allí "
            "o quítala.",
        )
    try:
        yield
    except NotABackup:
        raise Refusal(
            Code.INVALID,
            "{file} is not a backup that this release can read. Give the file as `relevo backup` wrote it.",
            "{file} no es una copia que esta versión pueda leer. Indica el archivo tal como lo creó `relevo backup`.",
            file=str(file),
        ) from None
    except Damaged:
        raise Refusal(
            Code.INVALID,
            "{file} is cut short or damaged, so nothing was changed. Copy it again, or use another backup.",
            "{file} está incompleto o dañado, así que no se ha cambiado nada. Vuelve a copiarlo o usa otra copia.",
            file=str(file),
        ) from None
    except AlreadyServing:
        raise Refusal(
            Code.CONFLICT,
            "Relevo is already running on this data, so nothing was changed. Stop all its processes first.",
            "Relevo está en marcha con estos datos y no se ha cambiado nada. Detén todos sus procesos y repítelo.",
        ) from None
    except NewerData:
        raise Refusal(
            Code.CONFLICT,
            "A newer release of Relevo wrote that data, so nothing was changed. Upgrade Relevo first.",
            "Esos datos los escribió una versión más nueva de Relevo y no se ha cambiado nada. Actualízalo antes.",
        ) from None
    except backups.NoData:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no data to back up. Check RELEVO_HOME ({home}) and DATABASE_URL.",
            "No hay datos que copiar. Comprueba RELEVO_HOME ({home}) y DATABASE_URL.",
            home=str(settings.relevo_home),
        ) from None
    except backups.HasData:
        raise Refusal(
            Code.CONFLICT,
            "The database has data, so nothing was changed. To erase it and restore, add --replace.",
            "La base de datos tiene datos, así que no se ha cambiado nada. Para borrarlos y restaurar, añade "
            "--replace.",
        ) from None
    except StorageUnavailable as error:
        raise Refusal(
            Code.UNAVAILABLE,
            "The database failed ({cause}), and nothing was changed. Check the free disk space and DATABASE_URL. To "
            "restore over a corrupt relevo.db, move relevo.db* away first.",
            "La base de datos falló ({cause}) y no se ha cambiado nada. Comprueba el espacio en disco y DATABASE_URL. "
            "Para restaurar sobre un relevo.db dañado, aparta antes relevo.db*.",
            cause=shortened(Mask(settings.credentials)(str(error)), 200),
        ) from None
    except OSError as error:
        raise Refusal(
            Code.UNAVAILABLE,
            "That failed for {file} ({cause}), and nothing was changed. Check the path and the free disk space.",
            "No se pudo con {file} ({cause}) y no se ha cambiado nada. Comprueba la ruta y el espacio en disco.",
            file=str(file),
            cause=error.strerror,
        ) from None
