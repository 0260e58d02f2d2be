"""One log for us and our libraries: readable on a terminal, JSON elsewhere, and masked last of all."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import structlog

from engine.kernel.vault import Vault

MAX_LOG_BYTES = 5 * 2**20


def configure(vault: Vault, *, file: Path | None = None, level: int = logging.INFO) -> None:
    """A `file` keeps the log off a terminal where someone is chatting."""
    handler: logging.Handler = logging.StreamHandler()
    if file:
        handler = RotatingFileHandler(file, maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8")
    render: Any = structlog.processors.JSONRenderer()
    if file is None and sys.stderr.isatty():
        render = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    context: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    wrapper = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[*context, wrapper.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda: logging.getLogger("relevo"),
    )
    ending: list[Any] = [wrapper.remove_processors_meta, render, lambda _, __, line: vault.mask(line)]
    handler.setFormatter(wrapper(foreign_pre_chain=context, processors=ending))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("relevo").setLevel(level)
