"""Checks JSON against the SDK's own parameter types, which the SDK does not enforce."""

from collections.abc import Iterable, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

TAGS = ("type", "role")


class Refused(Exception):
    """An error that even a correct client can meet."""

    def __init__(self, status, kind, message):
        super().__init__(message)
        self.status = status
        self.kind = kind


class Malformed(Refused):
    """An error that only a mistake in the client explains."""

    def __init__(self, message):
        super().__init__(400, "invalid_request_error", message)


def check_shape(value, annotation, path=""):
    candidates = [option for option in _options(annotation) if _resembles(value, option)]
    if not candidates:
        tag = next((value[name] for name in TAGS if isinstance(value, dict) and name in value), None)
        if tag is not None:
            raise Malformed(f"{path}: Input tag {tag!r} does not match any of the expected tags")
        raise Malformed(f"{path}: Input is not valid here: {value!r:.80}")

    errors = []
    for candidate in candidates:
        try:
            return _check_inside(value, candidate, path)
        except Malformed as error:
            errors.append(error)
    raise errors[0]


def _options(annotation):
    origin = get_origin(annotation)
    if origin in (Required, Annotated):
        return _options(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [option for member in get_args(annotation) for option in _options(member)]
    return [annotation]


def _resembles(value, option):
    """Whether the value is this kind of thing, going by its outside and its tag."""
    origin = get_origin(option) or option
    if is_typeddict(option):
        return isinstance(value, dict) and all(_tag_fits(value, name, _fields(option)) for name in TAGS)
    if origin is Literal:
        return value in get_args(option)
    if origin in (Iterable, Sequence, list):
        return isinstance(value, list)
    if origin is float:
        return type(value) in (int, float)
    if origin in (str, int, bool, dict, NoneType):
        return type(value) is origin
    return origin is object


def _tag_fits(value, name, fields):
    if name not in fields:
        return True
    if name not in value:
        return get_origin(fields[name]) is not Required
    return any(_resembles(value[name], option) for option in _options(fields[name]))


def _check_inside(value, option, path):
    prefix = f"{path}." if path else ""
    if is_typeddict(option):
        fields = _fields(option)
        for name, annotation in fields.items():
            if get_origin(annotation) is Required and name not in value:
                raise Malformed(f"{prefix}{name}: Field required")
        for name, item in value.items():
            if name not in fields:
                raise Malformed(f"{prefix}{name}: Extra inputs are not permitted")
            check_shape(item, fields[name], prefix + name)
    elif isinstance(value, list) and get_args(option):
        for index, item in enumerate(value):
            check_shape(item, get_args(option)[0], f"{prefix}{index}")


@cache
def _fields(typed_dict):
    return get_type_hints(typed_dict, include_extras=True)
