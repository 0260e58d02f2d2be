"""How much one command may use, with everything that it starts."""

from typing import Literal

Limit = Literal["time", "memory", "processes", "disk", "output"]

MEGABYTE = 1024 * 1024
MAX_MEMORY_BYTES = 1024 * MEGABYTE
MAX_PROCESSES = 128
MAX_THREADS = 1024
MAX_OPEN_FILES = 1024  # For each process.
MAX_OUTPUT_BYTES = MEGABYTE
MAX_COMMAND_BYTES = 100_000  # Linux takes 128 kB in one argument or variable.
TMP_BYTES = 256 * MEGABYTE
SHM_BYTES = 64 * MEGABYTE
