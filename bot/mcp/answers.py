"""Carries an assistant's tool calls to the gate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import structlog
from mcp import types
from pydantic import ValidationError

from bot.mcp import resources
from bot.mcp.protocol import TOOLS, Describe, Execute, ListResources, result_of
from engine.kernel import gate
from engine.kernel.core import Kernel
from engine.kernel.invalid import refusal_for
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal, unexpected, unreachable_database
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from storage.errors import StorageUnavailable

log = structlog.get_logger()


@dataclass(frozen=True)
class Desk:
    kernel: Kernel
    who: Callable[[Tx], Caller]
    """Asked in each transaction, so that a revoked key or a changed role counts at once."""
    locale: Locale

    async def answer(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        schema = {}
        try:
            try:
                return result_of(await self._attempt(tool, arguments))
            except Refusal as error:
                refusal = error
            if refusal.code == Code.INVALID:
                schema = await self.kernel.read(_schema, str(arguments.get("alias")))
        except StorageUnavailable:
            refusal = unreachable_database(None)
        except Exception:
            log.exception("mcp.crashed", tool=tool)
            refusal = unexpected()
        return result_of(self.kernel.vault.mask.deep(refusal.as_json(self.locale) | schema), failed=True)

    async def _attempt(self, tool: str, arguments: dict[str, Any]) -> Any:
        try:
            # Models often send null for what they mean to leave out.
            asked = TOOLS[tool].model_validate({name: value for name, value in arguments.items() if value is not None})
        except ValidationError as error:
            raise refusal_for(error, known=list(TOOLS[tool].model_fields)) from None
        call = asked if isinstance(asked, Execute) else await self.kernel.read(self._look_up, asked)
        if not isinstance(call, Execute):
            return call
        return await gate.call(self.kernel, self.who, call.alias, call.args, purpose=call.description)

    def _look_up(self, tx: Tx, asked: Any) -> Execute | str | dict[str, Any]:
        """The answer, or the call that gives it."""
        caller = self.who(tx)
        if not asked.kind:
            return resources.kinds(tx, caller)
        match asked, resources.kind_named(tx, asked.kind):
            case ListResources(), resources.VERBS:
                return resources.verbs(tx, caller)
            case Describe(ref=ref), resources.VERBS:
                return resources.verb_or_area(tx, caller, ref)
            case Describe(ref=ref), kind:
                verb = resources.describer(tx, kind)
                return Execute(alias=verb.name, args={next(iter(verb.needed)): ref})
            case _, kind:
                return Execute(
                    alias=resources.listers(tx)[kind].name, args={"cursor": asked.cursor} if asked.cursor else {}
                )


def _schema(tx: Tx, name: str) -> dict[str, Any]:
    verb = tx.kernel.catalog.find(name, tx)
    return {"schema": verb.schema} if verb else {}
