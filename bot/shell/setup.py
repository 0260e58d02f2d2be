"""`relevo setup`: asks for one thing at a time, tries it against its service, and saves what works."""

import asyncio
import json
import sys
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from getpass import getpass
from typing import Any
from urllib.parse import quote

from dotenv import set_key

from bot import app
from bot.channels import PLATFORMS
from bot.features import features
from bot.settings import ENV_FILE, Settings, load
from bot.shell.doctor import check_channel, check_imap, check_model, check_smtp
from conversations.features import Repertoire
from engine.kernel.masking import Mask
from engine.kernel.phrases import Phrase, folded
from engine.kernel.refusals import Code, Refusal

Check = Callable[[Settings], Coroutine[Any, Any, str]]
_PARTS = {"idioma": "language", "timezone": "language", "zona": "language", "modelo": "model", "correo": "mail"}


def read_line(question: str, *, hidden: bool = False) -> str:
    """From a person, or from a pipe. The end of the input is an empty answer."""
    try:
        return (getpass if hidden and sys.stdin.isatty() else input)(f"{question}: ").strip()
    except EOFError:
        print()
        return ""


class Setup:
    def __init__(self) -> None:
        self.settings = load()

    def run(self, only: str | None) -> None:
        steps = {"language": self._locale, "model": self._model, "telegram": self._telegram}
        steps |= {"slack": self._slack, "whatsapp": self._whatsapp, "mail": self._mail}
        optional = {name: Phrase.literal(platform.title) for name, platform in PLATFORMS.items()} | {
            "mail": Phrase("email", "el correo")
        }
        only = only and _PARTS.get(folded(only), folded(only))
        if only and only not in steps:
            raise Refusal(
                Code.INVALID, "Choose one of: {steps}.", "Elige uno de estos: {steps}.", steps=", ".join(steps)
            )
        self._say("Enter keeps what there is, or skips.", "Intro deja lo que hay, o lo omite.")
        for name, step in steps.items():
            if only in (None, name):
                print()
                if only or name not in optional or self._wants(optional[name]):
                    step()
        print()
        self._say(
            "Start Relevo with `relevo`, or without the terminal chat, `relevo serve`.",
            "Arranca Relevo con `relevo` o, sin el chat de la terminal, con `relevo serve`.",
        )
        if not self.settings.relevo_owners and any(each.is_wanted(self.settings) for each in PLATFORMS.values()):
            self._say(
                "If the bot has no owner yet, it prints a code as it starts: send that to the bot.",
                "Si el bot aún no tiene propietario, al arrancar muestra un código: envíaselo al bot.",
            )

    def _locale(self) -> None:
        def language() -> dict[str, str]:
            now = self.settings.locale.language
            return {"RELEVO_LANGUAGE": read_line(f"Language / Idioma (en, es) [{now}]") or now}

        def zone() -> dict[str, str]:
            now = self.settings.locale.zone
            return {"RELEVO_TIMEZONE": self._ask("Time zone [{now}]", "Zona horaria [{now}]", now=now) or now}

        self._settle(language)
        self._settle(zone)

    def _model(self) -> None:
        def answers() -> dict[str, str]:
            given = self._ask(
                "Anthropic API key (console.anthropic.com), or the URL of a local model server",
                "Clave de API de Anthropic (console.anthropic.com) o URL de un servidor de modelos local",
                hidden=True,
            )
            if not given.lower().startswith("http"):
                return {"ANTHROPIC_API_KEY": given}
            model = self._ask("The model's name on that server", "Nombre del modelo en ese servidor")
            return {"ANTHROPIC_BASE_URL": given, "RELEVO_MODEL": model or self.settings.relevo_model}

        self._settle(answers, check_model)

    def _telegram(self) -> None:
        self._say(
            "Telegram: write /newbot to @BotFather, which gives you a token.",
            "Telegram: escribe /newbot a @BotFather, que te dará un token.",
        )
        self._channel("telegram", {"TELEGRAM_BOT_TOKEN": Phrase("Bot token", "Token del bot")})

    def _slack(self) -> None:
        from adapters.slack.manifest import manifest

        signed = self._agrees(
            "Have Slack post to a public address of Relevo's? Socket Mode, the default, needs none (y/N)",
            "¿Debe Slack escribir a una dirección pública de Relevo? Socket Mode, lo habitual, no la necesita (s/N)",
        )
        if signed:
            self._settle(self._public_address)
        public_url = self.settings.relevo_public_url if signed else None
        menu = Repertoire(features()).commands.menu()
        print(json.dumps(manifest(menu, self.settings.locale, public_url=public_url), indent=2, ensure_ascii=False))
        self._say(
            "At api.slack.com/apps, choose Create New App, From a manifest, and paste the above. Then install it.",
            "En api.slack.com/apps, elige Create New App, From a manifest y pega lo de arriba. Después, instálala.",
        )
        questions = {
            "SLACK_BOT_TOKEN": Phrase("Bot token (xoxb-…, under OAuth)", "Token del bot (xoxb-…, en OAuth)"),
            "SLACK_APP_TOKEN": Phrase(
                "App-level token with connections:write (xapp-…, under Basic Information)",
                "Token de la aplicación con connections:write (xapp-…, en Basic Information)",
            ),
        }
        if public_url:
            del questions["SLACK_APP_TOKEN"]
            questions["SLACK_SIGNING_SECRET"] = Phrase(
                "Signing secret (under Basic Information)", "Signing Secret (en Basic Information)"
            )
        self._channel("slack", questions)
        if public_url and self.settings.slack_app_token:
            self._say(
                "Remove SLACK_APP_TOKEN from your settings: while it is there, Relevo uses Socket Mode.",
                "Quita SLACK_APP_TOKEN de tus ajustes: mientras esté, Relevo usa Socket Mode.",
            )
        elif public_url:
            self._say(
                "Once Relevo is running, have Slack verify the address, under Event Subscriptions.",
                "Con Relevo en marcha, pide a Slack que verifique la dirección, en Event Subscriptions.",
            )

    def _whatsapp(self) -> None:
        from adapters.whatsapp.template import template_text

        questions = {
            "WHATSAPP_TOKEN": Phrase("System user's token", "Token del usuario del sistema"),
            "WHATSAPP_PHONE_ID": Phrase("Phone number ID", "Identificador del número de teléfono"),
            "WHATSAPP_APP_SECRET": Phrase("App secret", "Clave secreta de la aplicación"),
            "WHATSAPP_VERIFY_TOKEN": Phrase("A verify token of your choice", "Un token de verificación a tu elección"),
        }
        self._say(
            "WhatsApp: these come from your app at developers.facebook.com. docs/whatsapp.md says where each is.",
            "WhatsApp: estos datos son de tu aplicación en developers.facebook.com. Cada uno está en docs/whatsapp.md.",
        )
        self._channel("whatsapp", questions)
        if not PLATFORMS["whatsapp"].is_wanted(self.settings):
            return
        self._settle(self._public_address)
        self._say(
            "Once Relevo is running, under WhatsApp > Configuration, give Meta {url}/hooks/whatsapp and your verify "
            "token, and subscribe to “messages”.",
            "Con Relevo en marcha, en WhatsApp > Configuración, da a Meta {url}/hooks/whatsapp y tu token de "
            "verificación, y suscríbete a «messages».",
            url=self.settings.relevo_public_url or "RELEVO_PUBLIC_URL",
        )
        print(f"\n{template_text(self.settings.locale.language)}\n")
        question = self.settings.locale(
            "The template's name, once approved", "Nombre de la plantilla, si está aprobada"
        )
        self._settle(lambda: {"WHATSAPP_TEMPLATE": read_line(question)})

    def _public_address(self) -> dict[str, str]:
        url = self._ask("Relevo's public https address", "Dirección https pública de Relevo")
        return {"RELEVO_PUBLIC_URL": url if "://" in url or not url else f"https://{url}"}

    def _mail(self) -> None:
        def sending() -> dict[str, str]:
            host = self._ask(
                "Server for sending, such as smtp.example.com:587", "Servidor de envío, como smtp.example.com:587"
            )
            if not host:
                return {}
            url = self._mail_url("smtps" if host.endswith(":465") else "smtp", host)
            sender = self._ask("Address to send from [the user name]", "Dirección del remitente [el usuario]")
            return {"RELEVO_SMTP_URL": url, "RELEVO_MAIL_FROM": sender}

        def reading() -> dict[str, str]:
            host = self._ask(
                "Server of the mailbox to read, such as imap.example.com",
                "Servidor del buzón que se leerá, como imap.example.com",
            )
            return (
                {"RELEVO_IMAP_URL": self._mail_url("imap" if host.endswith(":143") else "imaps", host)} if host else {}
            )

        self._settle(sending, check_smtp)
        self._settle(reading, check_imap)

    def _mail_url(self, usual_scheme: str, server: str) -> str:
        scheme, _, host = server.rpartition("://")
        user = self._ask("User name, if it needs one", "Usuario, si hace falta")
        password = user and self._ask("Password, or app password", "Contraseña o clave de aplicación", hidden=True)
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
        return f"{scheme or usual_scheme}://{login}{host}"

    def _wants(self, title: Phrase) -> bool:
        return self._agrees("Set up {title}? (y/N)", "¿Configurar {title}? (s/N)", title=title)

    def _agrees(self, en: str, es: str, **values: Any) -> bool:
        return folded(self._ask(en, es, **values)).startswith(("y", "s"))

    def _channel(self, name: str, questions: Mapping[str, Phrase]) -> None:
        """Enter keeps the earlier answer, so that one slip does not mean typing them all again."""
        given: dict[str, str] = {}

        def answers() -> dict[str, str]:
            new: dict[str, str] = {}
            for setting, question in questions.items():
                if answer := read_line(self.settings.locale.say(question), hidden=Settings.is_credential(setting)):
                    new[setting] = answer
                elif not (given or new or PLATFORMS[name].is_wanted(self.settings)):
                    break
            given.update(new)
            return given if new else {}

        self._settle(answers, partial(check_channel, PLATFORMS[name]))

    def _settle(self, ask: Callable[[], dict[str, str]], check: Check | None = None) -> None:
        """Ask until the answers work, or there are none."""
        while answers := {name: value for name, value in ask().items() if value}:
            try:
                trial = load(**{name.lower(): value for name, value in answers.items()})
                verdict = asyncio.run(check(trial)) if check else None
            except Refusal as refusal:
                hidden = Mask(value for name, value in answers.items() if Settings.is_credential(name))
                print("✗", hidden(self.settings.locale.say(refusal.phrase)))
                self._say("  Nothing was saved. Try again, or skip it.", "  No se ha guardado. Repítelo u omítelo.")
                continue
            self._save({name: str(getattr(trial, name.lower())) for name in answers})
            if verdict:
                print("✓", verdict)
            return

    def _save(self, values: Mapping[str, str]) -> None:
        file = app.make_home(self.settings) / ENV_FILE
        file.touch(mode=0o600)
        file.chmod(0o600)
        for name, value in values.items():
            set_key(file, name, value)
        self.settings = load()
        for name, value in values.items():
            if str(getattr(self.settings, name.lower())) != value:
                self._say(
                    "{name} is also set in your environment or in ./.env, and that one counts. Remove it there.",
                    "{name} también está en tu entorno o en ./.env, y ese es el que cuenta. Quítalo de ahí.",
                    name=name,
                )

    def _ask(self, en: str, es: str, *, hidden: bool = False, **values: Any) -> str:
        return read_line(self.settings.locale(en, es, **values), hidden=hidden)

    def _say(self, en: str, es: str, **values: Any) -> None:
        print(self.settings.locale(en, es, **values))
