"""What the service and a connected computer say to each other. Each checks what it gets from the other."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from engine.kernel.phrases import LANGUAGES, Locale
from engine.kernel.refusals import Code, Refusal
from engine.tools.shell.limits import Limit

HOLD_S = 25
"""How long the service keeps a request for calls open when it has nothing to say. Proxies allow 30."""
BUSY_HOLD_S = 3
"""The same while a call is under way, so that losing the computer is soon noticed."""
GRACE_S = 10
"""How long after a request's end the next may come."""

M = TypeVar("M", bound=BaseModel)
Count = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, StringConstraints(max_length=2000)]


class FileOrder(BaseModel):
    action: Literal["list", "read", "write", "delete"]
    path: str
    text: str = ""


class ShellOrder(BaseModel):
    action: Literal["shell"] = "shell"
    command: str
    network: bool
    secrets: dict[str, str]
    timeout_s: float
    unconfined: bool
    """It passed the gate as a command with full access to the computer."""


Order = FileOrder | ShellOrder


class Handed(BaseModel):
    id: int
    member: str
    order: Order


class Visit(BaseModel):
    session: Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]


class CallPath(Visit):
    call: Annotated[int, Field(lt=2**63)]


class Hello(Visit):
    name: Text
    confined: bool


class Poll(Visit):
    turn: Count
    holding: Annotated[list[int], Field(max_length=10_000)]
    """The calls that it has taken, and whose reports the service has not acknowledged."""
    at_once: bool = False
    """Answer even with no news: it wants to know that an outage is over."""


class News(BaseModel):
    calls: list[Handed] = []
    stop: list[int] = []


class Refused(BaseModel):
    code: Code
    en: Text
    es: Text

    @classmethod
    def of(cls, refusal: Refusal) -> Self:
        return cls(code=refusal.code, **{language: Locale(language).say(refusal.phrase) for language in LANGUAGES})

    def refusal(self) -> Refusal:
        """Another machine's words are never read as a template."""
        return Refusal(self.code, *(text.replace("{", "{{").replace("}", "}}") for text in (self.en, self.es)))


class Ended(BaseModel):
    exit_code: int
    output: str
    stopped_by: Limit | None


class Report(BaseModel):
    """How a call went. A file that was read travels apart, as bytes."""

    refused: Refused | None = None
    entries: list[tuple[str, int]] = []
    ended: Ended | None = None


ORDER: TypeAdapter[Order] = TypeAdapter(Order)


def parsed(model: type[M], value: Any) -> M:
    try:
        return model.model_validate(value)
    except ValidationError:
        raise Refusal(
            Code.INVALID,
            "The service and `relevo connect` do not understand each other. Install the same release on both.",
            "El servicio y `relevo connect` no se entienden. Instala la misma versión en los dos.",
        ) from None
