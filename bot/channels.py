"""Which chat channels the settings ask for, and whose accounts there. A channel's library loads only if used."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.settings import Settings
from conversations.port import Channel
from engine.kernel.addresses import account_in
from engine.kernel.clock import Clock
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Role


@dataclass(frozen=True)
class Platform:
    title: str
    signs: tuple[str, ...]
    """The settings that show that it is wanted."""
    needs: Callable[[Settings], tuple[str, ...]]
    build: Callable[[Settings, Clock], Channel]

    def is_wanted(self, settings: Settings) -> bool:
        return len(settings.missing(self.signs)) < len(self.signs)

    def channel(self, settings: Settings, clock: Clock) -> Channel:
        if missing := settings.missing(self.needs(settings)):
            raise Refusal(
                Code.INVALID,
                "{title} is only half set up: it also needs {missing}. Add that, or run: relevo setup {name}",
                "{title} está configurado a medias: también necesita {missing}. Añádelo o ejecuta: relevo setup {name}",
                title=self.title,
                missing=", ".join(missing),
                name=self.title.lower(),
            )
        return self.build(settings, clock)


def _telegram(settings: Settings, clock: Clock) -> Channel:
    from adapters.telegram.channel import TelegramChannel

    secret = settings.telegram_webhook_secret
    return TelegramChannel(
        settings.telegram_bot_token or "",
        api_root=settings.telegram_api_root,
        clock=clock,
        webhook_url=f"{settings.relevo_public_url}/hooks/telegram" if secret else None,
        webhook_secret=secret,
    )


def _slack(settings: Settings, clock: Clock) -> Channel:
    from adapters.slack.channel import SlackChannel

    return SlackChannel(
        settings.slack_bot_token or "",
        api_url=settings.slack_api_url,
        clock=clock,
        app_token=settings.slack_app_token,
        signing_secret=settings.slack_signing_secret,
    )


def _whatsapp(settings: Settings, clock: Clock) -> Channel:
    from adapters.whatsapp.channel import WhatsAppChannel

    return WhatsAppChannel(
        settings.whatsapp_token or "",
        phone_id=settings.whatsapp_phone_id or "",
        app_secret=settings.whatsapp_app_secret or "",
        verify_token=settings.whatsapp_verify_token or "",
        api_root=settings.whatsapp_api_root,
        clock=clock,
        template=settings.whatsapp_template,
    )


_WHATSAPP = ("WHATSAPP_TOKEN", "WHATSAPP_PHONE_ID", "WHATSAPP_APP_SECRET", "WHATSAPP_VERIFY_TOKEN")

PLATFORMS = {
    "telegram": Platform(
        "Telegram",
        ("TELEGRAM_BOT_TOKEN", "TELEGRAM_WEBHOOK_SECRET"),
        lambda s: ("TELEGRAM_BOT_TOKEN", *(["RELEVO_PUBLIC_URL"] if s.telegram_webhook_secret else [])),
        _telegram,
    ),
    "slack": Platform(
        "Slack",
        ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "SLACK_SIGNING_SECRET"),
        lambda s: ("SLACK_BOT_TOKEN", *([] if s.slack_signing_secret else ["SLACK_APP_TOKEN"])),
        _slack,
    ),
    "whatsapp": Platform("WhatsApp", _WHATSAPP, lambda s: _WHATSAPP, _whatsapp),
}


def channels_of(settings: Settings, clock: Clock) -> dict[str, Channel]:
    return {name: p.channel(settings, clock) for name, p in PLATFORMS.items() if p.is_wanted(settings)}


def listed_members(settings: Settings) -> dict[str, Role]:
    listed = dict.fromkeys(settings.relevo_members, Role.MEMBER) | dict.fromkeys(settings.relevo_owners, Role.OWNER)
    return {_account(written): role for written, role in listed.items()}


def _account(written: str) -> str:
    if account := account_in(written, PLATFORMS):
        return account
    raise Refusal(
        Code.INVALID,
        "“{account}” in RELEVO_OWNERS or RELEVO_MEMBERS is no account. Write them like "
        "telegram:1001,slack:U0A,whatsapp:34600111222.",
        "«{account}», en RELEVO_OWNERS o RELEVO_MEMBERS, no es una cuenta. Escríbelas como "
        "telegram:1001,slack:U0A,whatsapp:34600111222.",
        account=shortened(written, 60),
    )
