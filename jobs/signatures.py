"""Lets a verb that edits something take the arguments of the verb that creates it."""

import inspect
from collections.abc import Callable
from typing import Any

from engine.kernel.catalog import F


def taking(original: Callable[..., Any], *names: str) -> Callable[[F], F]:
    """Give a verb, in place of its `**given`, these arguments of `original`, or all. It then requires none of them."""

    def widen(verb: F) -> F:
        own, theirs = inspect.signature(verb), inspect.signature(original).parameters
        wanted = [theirs[name] for name in names or list(theirs)[1:]]
        more = [parameter.replace(default=None, annotation=parameter.annotation | None) for parameter in wanted]
        vars(verb)["__signature__"] = own.replace(parameters=[*list(own.parameters.values())[:-1], *more])
        return verb

    return widen
