"""What a caller gives the driver, and what it gets back."""

import shutil
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field

from engine.kernel.refusals import Code, Refusal

MEGABYTE = 1024 * 1024
CHROMIUM_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Mail:
    """The model reads `text`. The other two become `{mail_code}` and `{mail_link}`, so that they can be replayed."""

    text: str
    code: str | None = None
    link: str | None = None


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 25 * MEGABYTE
    total_bytes: int = 100 * MEGABYTE
    files: int = 20
    action_s: float = 4
    """For a control to become usable."""
    load_s: float = 30
    """For a page to arrive, or to answer once it has."""
    download_s: float = 120


@dataclass(frozen=True)
class Step:
    """One action that was tried, with no secret in it."""

    do: str
    target: str = ""
    """Such as `button "Sign in"`."""
    text: str = ""
    """With its variables filled in. For a secret, `***`."""
    error: str | None = None
    replayed: bool = False

    def __str__(self) -> str:
        return " ".join(filter(None, (self.do, self.target, self.text and f'"{self.text}"')))


@dataclass(frozen=True)
class Outcome:
    text: str
    """For the model: what went wrong or happened on the way, then the page."""
    steps: tuple[Step, ...]
    failed: bool
    """It stopped before the last action."""
    screenshot: bytes | None = field(default=None, repr=False)
    """A JPEG, if the model asked for one."""
    whole: str = ""
    """The same text for a model that has seen nothing before it. Empty if the page was not read."""


@dataclass(frozen=True)
class Setup:
    """Whatever a callback raises comes out of `start` or `act`, but for a `Refusal` from `wait_for_mail` or
    `file_to_upload`, which the model is told."""

    start_url: str
    variables: Mapping[str, object] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    allow_hosts: Collection[str] = ()
    chromium: str | None = None
    """A path or a command. By default it is looked for."""
    limits: Limits = Limits()
    locale: str | None = None
    zone: str | None = None

    before_change: Callable[[], Awaitable[None]] | None = None
    """Awaited once, before the first action that can change anything on a site."""
    on_step: Callable[[Step], Awaitable[None]] | None = None
    """Awaited after each action, once the page has settled. It may take a screenshot."""
    keep_file: Callable[[File], Awaitable[str]] | None = None
    """Takes a download, and returns what the model is to call it. Without it, downloads are refused."""
    file_to_upload: Callable[[str], Awaitable[File]] | None = None
    wait_for_mail: Callable[[str], Awaitable[Mail | None]] | None = None
    """Given the words to look for. None means that nothing came in time."""


class BrowserLost(Refusal):
    """The browser did not start, crashed or hung. No model can put that right, so the run must end."""


class Failed(Exception):
    """An action was not done, or may not have been. The text is for the model."""


def find_chromium(given: str | None = None) -> str:
    if found := next(filter(None, map(shutil.which, (given,) if given else CHROMIUM_NAMES)), None):
        return found
    raise BrowserLost(
        Code.UNAVAILABLE,
        "Browser bots need Chromium, and “{name}” was not found. Install it (on Debian: apt install chromium).",
        "Los bots de navegador necesitan Chromium y no se encontró «{name}». Instálalo (en Debian: apt install "
        "chromium).",
        name=given or CHROMIUM_NAMES[0],
    )


def lost() -> BrowserLost:
    return BrowserLost(
        Code.UNKNOWN_RESULT,
        "The browser crashed or stopped answering. Check on the site what was done before trying again.",
        "El navegador se cerró o dejó de responder. Comprueba en el sitio qué se hizo antes de reintentarlo.",
    )
