"""Loading makes many objects, no garbage, and nothing that ends before the process: the collector can skip it."""

import gc


def begins() -> None:
    gc.disable()


def finished() -> None:
    gc.freeze()
    gc.enable()
