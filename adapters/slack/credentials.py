"""Trying the tokens, with a refusal that names the setting to put right."""

from dataclasses import dataclass

from adapters.slack import failures
from adapters.slack.manifest import SCOPES
from adapters.slack.transport import Api, Refused, SlackError, TokenRefused
from engine.kernel.refusals import Code, Refusal


@dataclass(frozen=True)
class Me:
    user: str
    handle: str
    team: str
    team_name: str
    missing_scopes: tuple[str, ...]


async def identify(api: Api) -> Me:
    try:
        answer, scopes = await api.identify()
    except (TokenRefused, Refused):
        raise Refusal.of(Code.UNAUTHENTICATED, failures.BOT_TOKEN_REFUSED) from None
    if not all(answer.get(field) for field in ("bot_id", "user_id", "team_id")):
        # A person's token or the app's passes this test too. With a person's, we would speak as them.
        raise Refusal.of(Code.UNAUTHENTICATED, failures.BOT_TOKEN_REFUSED)
    missing = () if scopes is None else tuple(scope for scope in SCOPES if scope not in scopes)
    return Me(answer["user_id"], answer.get("user", ""), answer["team_id"], answer.get("team", ""), missing)


async def socket_url(api: Api, app_token: str) -> str:
    try:
        return await api.socket_url(app_token)
    except (TokenRefused, Refused):
        raise Refusal.of(Code.UNAUTHENTICATED, failures.APP_TOKEN_REFUSED) from None


async def check(api: Api, app_token: str | None) -> str:
    """Asking for a socket's URL opens none, so this takes no events from a service that is running."""
    try:
        me = await identify(api)
        if app_token:
            await socket_url(api, app_token)
    except SlackError as error:
        raise Refusal.of(Code.UNAVAILABLE, failures.fault_for(error)) from None
    if me.missing_scopes:
        raise Refusal.of(Code.FORBIDDEN, failures.missing_scopes(", ".join(me.missing_scopes)))
    return f"@{me.handle} ({me.team_name})"
