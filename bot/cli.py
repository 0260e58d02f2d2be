"""The `relevo` command. Each subcommand loads only what it needs."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer
import uvloop

from bot import loading
from bot.settings import Settings, load, machine_locale
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal, too_large
from engine.kernel.values import arguments_in

MAX_PIPED_BYTES = 2**20

_ = machine_locale()
app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(
    invoke_without_command=True,
    help=_(
        "With no command, runs Relevo with a chat in this terminal.\n\n"
        "Every chat command works here too, such as `relevo review`. `relevo help` lists them.",
        "Sin comando, arranca Relevo con un chat en esta terminal.\n\n"
        "Aquí también valen los comandos del chat, como `relevo revisar`. Con `relevo ayuda` ves la lista.",
    ),
)
def chat(context: typer.Context, version: Annotated[bool, typer.Option("--version")] = False) -> None:
    if version:
        from importlib import metadata

        print(metadata.version("relevo"))
    elif context.invoked_subcommand is None:
        from bot.running import run
        from storage.errors import AlreadyServing

        try:
            uvloop.run(run(load(), chat=True))
        except Refusal as refusal:
            raise _chat_beside_a_service() if isinstance(refusal.__context__, AlreadyServing) else refusal from None


@app.command(help=_("Run Relevo with no terminal chat.", "Arranca Relevo sin el chat de la terminal."))
def serve() -> None:
    from bot.running import run

    uvloop.run(run(load(), chat=False))


@app.command(help=_("Do runs for a cluster, and nothing else.", "Hace ejecuciones para un clúster, y nada más."))
def worker() -> None:
    from bot.running import run

    uvloop.run(run(load(), worker=True))


@app.command(help=_("Add a model and chat channels, step by step.", "Añade un modelo y canales, paso a paso."))
def setup(part: Annotated[str | None, typer.Argument(help="language, model, telegram…")] = None) -> None:
    from bot.shell.setup import Setup

    Setup().run(part)


@app.command(help=_("Check every part, and say how to fix it.", "Comprueba cada parte y dice cómo arreglarla."))
def doctor() -> None:
    from bot.shell.doctor import doctor

    raise typer.Exit(0 if uvloop.run(doctor(load())) else 1)


@app.command(help=_("Call a verb, and print its result as JSON.", "Llama a un verbo y muestra el resultado en JSON."))
def do(
    verb: str,
    args: Annotated[
        str, typer.Argument(help=_("A JSON object, or - to read it.", "Un objeto JSON, o - para leerlo."))
    ] = "",
) -> None:
    try:
        given = arguments_in(_piped() if args == "-" else args.encode(errors="surrogateescape"))
        _print_json(uvloop.run(_do(load(), verb, given)))
    except Refusal as refusal:
        _print_json(refusal.as_json(_locale()))
        raise typer.Exit(1) from None


@app.command(
    help=_(
        "Ask people and wait. Exits 0 if they approve, 1 if not, and 3 with no answer.",
        "Pregunta y espera. Sale con 0 si aprueban, 1 si no y 3 si no hay respuesta.",
    )
)
def ask(
    question: list[str],
    to: Annotated[
        list[str] | None,
        typer.Option(
            help=_("A member, role or address. Default: admins.", "Miembro, rol o destino. Si no, los administradores.")
        ),
    ] = None,
    deadline: Annotated[str | None, typer.Option(help="30m, 2h, 2027-01-14T12:00")] = None,
    not_by: Annotated[str | None, typer.Option(help=_("Who may not answer.", "Quién no puede responder."))] = None,
) -> None:
    from bot.shell import asking

    args = {"question": " ".join(question), "to": ",".join(to or ()), "deadline": deadline, "not_by": not_by}
    raise typer.Exit(uvloop.run(asking.ask(load(), {name: value for name, value in args.items() if value})))


@app.command(help=_("Store a secret, typed unseen or piped in.", "Guarda un secreto, tecleado a ciegas o por tubería."))
def secret(
    name: str,
    hosts: Annotated[str | None, typer.Option(help=_("Where it may be sent.", "Adónde puede enviarse."))] = None,
    agents: Annotated[str | None, typer.Option(help=_("Who may use it.", "Quién puede usarlo."))] = None,
    bot: Annotated[str | None, typer.Option(help=_("It is this bot's alone.", "Es solo de este bot."))] = None,
) -> None:
    from getpass import getpass

    settings = load()
    value = getpass(f"{name}: ") if sys.stdin.isatty() else _piped().decode()
    given = {"name": name, "value": value, "hosts": hosts, "agents": agents, "bot": bot}
    args = {argument: text for argument, text in given.items() if text is not None}
    stored = uvloop.run(_do(settings, "bots.set_secret" if bot else "secrets.set", args))
    print(settings.locale("{name} is stored.", "{name} está guardado.", name=stored["name"]))


@app.command(
    help=_(
        "Serve an assistant by MCP, on standard input and output. `relevo help mcp` is for adding servers.",
        "Atiende a un asistente por MCP, en la entrada y salida estándar. Para añadir servidores: `relevo ayuda mcp`.",
    )
)
def mcp() -> None:
    from bot.mcp.stdio import serve

    uvloop.run(serve(load()))


@app.command(help=_("Let agents work in a folder of this computer.", "Deja que los agentes usen una carpeta de aquí."))
def connect(
    name: Annotated[str, typer.Option(help=_("As given to /env create.", "El que se dio en /entorno crear."))],
    folder: Annotated[Path, typer.Option(help=_("The folder to serve.", "La carpeta que se ofrece."))] = Path(),
) -> None:
    from bot.shell.connect import connect

    # Agents can write a .env in this folder, and it must not say where the token goes next time.
    connect(load(()), name, folder)


@app.command(help=_("Save all the data in one file.", "Guarda todos los datos en un archivo."))
def backup(file: Annotated[Path, typer.Argument(help=_("A file or a folder.", "Un archivo o una carpeta."))]) -> None:
    from bot.shell import backups

    loading.finished()
    backups.backup(load(), file.expanduser())


@app.command(help=_("Bring a backup back, with Relevo stopped.", "Restaura una copia, con Relevo detenido."))
def restore(
    file: Path,
    replace: Annotated[
        bool, typer.Option("--replace", help=_("Erase the data that is there.", "Borra los datos que haya."))
    ] = False,
) -> None:
    from bot.shell import backups

    loading.finished()
    backups.restore(load(), file.expanduser(), replace=replace)


def main() -> None:
    loading.begins()
    own = {command.callback.__name__ for command in app.registered_commands if command.callback}
    if sys.argv[2:] and not sys.argv[2].startswith("-"):
        own.remove("mcp")  # With more words, it is the chat command.
    try:
        if sys.argv[1:] and sys.argv[1] not in own and not sys.argv[1].startswith("-"):
            from bot.shell import commands

            uvloop.run(commands.run(load(), sys.argv[1:], own))
        else:
            app()
    except Refusal as refusal:
        sys.exit(_locale().say(refusal.phrase))


def _chat_beside_a_service() -> Refusal:
    return Refusal(
        Code.CONFLICT,
        "Relevo is already running, and the terminal chat cannot open beside it. You can:\n"
        "- write to it in Telegram, Slack or WhatsApp;\n"
        "- give commands here, such as `relevo review` or `relevo help`;\n"
        "- stop it and run `relevo` again, which serves your channels too.",
        "Relevo ya está en marcha, y el chat de la terminal no puede abrirse a la vez. Puedes:\n"
        "- escribirle por Telegram, Slack o WhatsApp;\n"
        "- darle comandos aquí, como `relevo revisar` o `relevo ayuda`;\n"
        "- detenerlo y volver a ejecutar `relevo`, que también atiende tus canales.",
    )


async def _do(settings: Settings, verb: str, args: dict[str, Any]) -> Any:
    from bot.shell.calling import connected

    async with connected(settings) as call:
        return await call(verb, args)


def _piped() -> bytes:
    data = sys.stdin.buffer.read(MAX_PIPED_BYTES + 1)
    if len(data) > MAX_PIPED_BYTES:
        raise too_large(MAX_PIPED_BYTES)
    return data


def _locale() -> Locale:
    with suppress(Refusal):
        return load().locale
    return _


def _print_json(value: Any) -> None:
    print(orjson.dumps(value, option=orjson.OPT_INDENT_2 if sys.stdout.isatty() else None).decode())
