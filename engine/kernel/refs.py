"""Short ids, such as `D-41`, as people and programs write them."""

import re

_REF = re.compile(r"#?(?:([a-z])\s?[-‐‑–—]?\s?)?([0-9]{1,15})", re.IGNORECASE)


def number_in(ref: str | int, letter: str) -> int | None:
    """41 for `D-41`, `d41` or `41`."""
    match = _REF.fullmatch(str(ref).strip())
    return int(match[2]) if match and (match[1] or letter).upper() == letter else None


def decision_ref(decision_id: int) -> str:
    return f"D-{decision_id}"


def run_ref(run_id: int) -> str:
    return f"R-{run_id}"
