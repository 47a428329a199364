"""Frozen dataclasses to and from plain JSON values, checked against their annotations."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeVar

T = TypeVar("T")
Decoder = Callable[[Any], Any]
# These pass unchanged. They are most of a run's values, so they are told apart first, without a call.
SCALARS = frozenset({str, int, float, bool, types.NoneType})
UNIONS = (types.UnionType, typing.Union)


class DecodeError(ValueError):
    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(f"{path.lstrip('.') or 'the top level'}: {problem}")
        self.problem, self.path = problem, path


def encode(value: Any) -> Any:
    """Plain data. Fields that are None by default and None here are left out."""
    if type(value) in SCALARS:
        return value
    if (fields := _fields(typing.cast(Any, type(value)))) is not None:
        return {
            name: item if type(item) in SCALARS else encode(item)
            for name, optional in fields
            if (item := getattr(value, name)) is not None or not optional
        }
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return {encode(key): encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [item if type(item) in SCALARS else encode(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(encode, value))
    if isinstance(value, str | int | float):
        return value
    raise TypeError(f"cannot encode a {type(value).__name__}")


def decode(kind: type[T], data: Any) -> T:
    """The inverse of `encode`. Raises `DecodeError` naming the first value that does not fit."""
    return typing.cast(T, _decoder(typing.cast(Any, kind))(data))


@functools.cache
def _fields(kind: Any) -> tuple[tuple[str, bool], ...] | None:
    """A dataclass's names, each with whether its default is None."""
    if not dataclasses.is_dataclass(kind):
        return None
    return tuple((field.name, field.default is None) for field in dataclasses.fields(kind))


def _unchanged(kind: Any) -> frozenset[Any]:
    """The types of data that are their own decoding as `kind`."""
    members = set(typing.get_args(kind) if typing.get_origin(kind) in UNIONS else [kind])
    return frozenset(members | ({int} if float in members else set())) if members <= SCALARS else frozenset()


@functools.cache
def _decoder(kind: Any) -> Decoder:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in UNIONS:
        return _union(arguments)
    if origin is tuple:
        return _tuple(arguments)
    if origin is frozenset:
        return lambda data: frozenset(_tuple((*arguments, ...))(data))
    if origin is Mapping:
        key, item = map(_decoder, arguments)
        return lambda data: {_at(name, key, name): _at(name, item, value) for name, value in _items(data)}
    if dataclasses.is_dataclass(kind):
        return _dataclass(kind)
    if issubclass(kind, Enum):
        return _enum(kind)
    return lambda data: _expect(data, int, float) if kind is float else _expect(data, kind)


def _union(kinds: tuple[Any, ...]) -> Decoder:
    *first, last = (_decoder(kind) for kind in kinds if kind is not types.NoneType)

    def decode_union(data: Any) -> Any:
        if data is None and types.NoneType in kinds:
            return None
        for decoder in first:
            try:
                return decoder(data)
            except DecodeError:
                continue
        return last(data)

    return decode_union


def _tuple(kinds: tuple[Any, ...]) -> Decoder:
    repeated = kinds[-1] is Ellipsis
    decoders = [_decoder(kind) for kind in (kinds[:1] if repeated else kinds)]

    def decode_tuple(data: Any) -> Any:
        items = _expect(data, list)
        if not repeated and len(items) != len(decoders):
            raise DecodeError(f"expected {len(decoders)} items, found {len(items)}")
        return tuple(_at(index, decoders[0 if repeated else index], item) for index, item in enumerate(items))

    return decode_tuple


def _dataclass(kind: Any) -> Decoder:
    hints = typing.get_type_hints(kind)
    unchanged = {name: _unchanged(hint) for name, hint in hints.items()}

    def decode_dataclass(data: Any) -> Any:
        fields = {}
        for name, value in _items(data):
            if name not in hints:
                raise DecodeError("unknown field", f".{name}")
            fields[name] = (
                value if type(value) in unchanged[name] else _at(name, _decoder(hints[name]), value)
            )
        try:
            return kind(**fields)
        except TypeError as error:
            raise DecodeError(str(error)) from error

    return decode_dataclass


def _enum(kind: type[Enum]) -> Decoder:
    def decode_enum(data: Any) -> Any:
        try:
            return kind(data)
        except ValueError as error:
            raise DecodeError(str(error)) from error

    return decode_enum


def _items(data: Any) -> Any:
    return _expect(data, dict).items()


def _expect(data: Any, *kinds: type) -> Any:
    if type(data) not in kinds:
        raise DecodeError(f"expected {kinds[-1].__name__}, found {type(data).__name__}")
    return data


def _at(key: str | int, decoder: Decoder, data: Any) -> Any:
    try:
        return decoder(data)
    except DecodeError as error:
        raise DecodeError(error.problem, f".{key}{error.path}") from None
