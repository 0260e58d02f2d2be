"""Who a request's API key acts for."""

from collections.abc import Callable

from fastapi import Request

from engine.kernel import access, members
from engine.kernel.core import Kernel
from engine.kernel.phrases import Locale
from engine.kernel.rates import RateLimit
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from engine.tools.keys.verbs import caller_with


def key_in(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return request.headers.get("x-api-key") or (token.strip() if scheme.lower() == "bearer" else None)


async def admit(kernel: Kernel, request: Request, rate: RateLimit, via: Via = Via.API) -> Callable[[Tx], Caller]:
    """Refuses a stranger before any of their body is read. From here on, refusals are in the member's language."""

    def who(tx: Tx) -> Caller:
        return caller_with(tx, key_in(request), via)

    def identify(tx: Tx) -> tuple[int, Locale]:
        member = who(tx).member
        access.require(member, Permission.SELF)
        return member.id, members.locale_of(tx, member)

    member_id, request.state.locale = await kernel.read(identify)
    rate.take(member_id)
    return who
