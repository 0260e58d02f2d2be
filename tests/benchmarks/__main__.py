"""`python -m tests.benchmarks [NAME…]` prints each benchmark's figures as a Markdown table."""

import asyncio
import os
import pkgutil
import platform
import sys
from importlib import import_module
from pathlib import Path

from bot.settings import Settings

SUPPORT = {"__main__", "relay", "rig"}
ON_REQUEST = {"soak"}


def main():
    for name in list(os.environ):  # Whoever runs this may have real keys set.
        if name.lower() in Settings.model_fields:
            del os.environ[name]
    known = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name not in SUPPORT]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. There are: {', '.join(known)}.")
    print(f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}")
    for name in sys.argv[1:] or [name for name in known if name not in ON_REQUEST]:
        load = os.getloadavg()[0]
        figures = asyncio.run(import_module(f"tests.benchmarks.{name}").measure())
        print(f"\n## {name} (load before: {load:.1f})\n\n| What | Figure |\n|---|---|")
        for label, figure in figures.items():
            print(f"| {label} | {round(figure, 2) if isinstance(figure, float) else figure} |", flush=True)


main()
