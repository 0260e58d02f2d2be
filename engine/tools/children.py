"""Starting one of our own modules as a child process that knows none of the service's secrets."""

import os
import sys
from pathlib import Path

_IMPORT_ROOT = Path(__file__).parents[2]


def module_command(module: str) -> list[str]:
    # -P: nothing is imported from the current folder.
    return [sys.executable, "-P", "-X", "utf8", "-m", module]


def clean_environment() -> dict[str, str]:
    """Only what Python needs to start and to find this copy of our code."""
    # Some hosts build Python so that it cannot find its own shared library without this.
    loader = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
    return {**loader, "PYTHONPATH": str(_IMPORT_ROOT)}
