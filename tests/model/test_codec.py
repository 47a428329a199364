import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pytest

from harness.model.codec import DecodeError, decode, encode


class Colour(StrEnum):
    RED = "red"


@dataclass(frozen=True)
class Nothing:
    pass


@dataclass(frozen=True)
class Record:
    required: int | None
    count: int = 0
    share: float | None = None
    flag: bool = False
    colour: Colour | str | None = None
    inner: tuple[Mapping[Colour, Nothing], ...] = ()


def test_only_a_default_of_none_is_left_out():
    assert encode(Record(None)) == {"required": None, "count": 0, "flag": False, "inner": []}


def test_a_record_comes_back_with_its_types():
    record = Record(1, 2, np.float64(0.5), True, Colour.RED, ({Colour.RED: Nothing()},))
    data = encode(record)
    assert type(data["colour"]) is str
    back = decode(Record, json.loads(json.dumps(data)))
    assert back == record
    assert back.colour is Colour.RED


def test_a_whole_number_stands_for_a_float():
    assert decode(Record, {"required": 1, "share": 1}).share == 1


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("count", True, "count: expected int, found bool"),
        ("count", 1.0, "count: expected int, found float"),
        ("count", None, "count: expected int, found NoneType"),
        ("flag", 1, "flag: expected bool, found int"),
        ("share", True, "share: expected float, found bool"),
        ("share", "1", "share: expected float, found str"),
        ("inner", [{"red": 3}], "inner.0.red: expected dict, found int"),
        ("other", 1, "other: unknown field"),
    ],
)
def test_a_value_of_another_type_is_named(field, value, message):
    with pytest.raises(DecodeError, match=f"^{re.escape(message)}$"):
        decode(Record, {"required": 1, field: value})


def test_what_json_cannot_hold_is_refused():
    with pytest.raises(TypeError, match="bytes"):
        encode(Record(b""))
