"""The ways of computing a workload's result, and their steps."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.model.device import Precision
from harness.model.hardware.architectures import FIRST_WITH_CLUSTERS
from harness.model.kernel import Shape
from harness.workload import fields
from harness.workload.fields import FieldError
from harness.workload.values import Scalar, Struct, TensorMap, Value, number

ARCHITECTURE = re.compile(r"sm_(?P<major>\d+)(?P<minor>\d)(?P<suffix>[af]?)")


@dataclass(frozen=True)
class Tolerance:
    """An element passes within `relative * |expected| + absolute * mean(|expected|)`."""

    relative: float
    absolute: float

    def __post_init__(self) -> None:
        fields.amount("Tolerance relative", self.relative)
        fields.amount("Tolerance absolute", self.absolute)


Tolerances = Tolerance | Mapping[str, Tolerance]


@dataclass(frozen=True)
class PerSM:
    """A grid of this many blocks for each SM of the GPU at hand."""

    blocks: int

    def __post_init__(self) -> None:
        fields.whole("PerSM blocks", self.blocks, least=1)


class Launch:
    """One launch of a CUDA kernel. `kernel` is its C++ name, with template arguments if it has any."""

    def __init__(
        self,
        file: str | Path,
        kernel: str,
        grid: int | Sequence[int] | PerSM,
        block: int | Sequence[int],
        *,
        arguments: Sequence[str | Value] | None = None,
        shared_bytes: int = 0,
        carveout: int | None = None,
        cluster: int | Sequence[int] | None = None,
        cooperative: bool = False,
        defines: Mapping[str, object] | None = None,
        options: Sequence[str] = (),
        includes: Sequence[str | Path] = (),
        requires: str | None = None,
        constants: Mapping[str, Any] | None = None,
    ) -> None:
        self.file = _path("Launch file", file)
        self.kernel = fields.text("Launch kernel", kernel)
        self.grid = grid if isinstance(grid, PerSM) else fields.dimensions("Launch grid", grid)
        self.block = fields.dimensions("Launch block", block)
        given = None if arguments is None else fields.listed("Launch arguments", arguments)
        self.arguments = None if given is None else tuple(map(_argument, given))
        self.shared_bytes = fields.whole("Launch shared_bytes", shared_bytes)
        self.carveout = None if carveout is None else fields.whole("Launch carveout", carveout)
        if (self.carveout or 0) > 100:
            fields.reject(
                "Launch carveout", carveout, "a percentage of the most shared memory, from 0 to 100"
            )
        self.cluster = None if cluster is None else fields.dimensions("Launch cluster", cluster)
        self.cooperative = fields.flag("Launch cooperative", cooperative)
        self.defines = {
            name: str(int(value) if isinstance(value, bool) else value)
            for name, value in fields.named("Launch defines", {} if defines is None else defines).items()
        }
        self.options = tuple(
            fields.text("Launch options", item) for item in fields.listed("Launch options", options)
        )
        self.includes = tuple(
            _path("Launch includes", item) for item in fields.listed("Launch includes", includes)
        )
        self.constants = {
            name: _constant(f"Launch constants[{name!r}]", value)
            for name, value in fields.named(
                "Launch constants", {} if constants is None else constants
            ).items()
        }
        if requires is not None and not ARCHITECTURE.fullmatch(str(requires)):
            fields.reject("Launch requires", requires, 'an architecture such as "sm_80" or "sm_90a"')
        self.requires = requires or (FIRST_WITH_CLUSTERS if self.cluster else None)
        if self.cluster and isinstance(self.grid, tuple) and any(map(int.__mod__, self.grid, self.cluster)):
            fields.reject("Launch grid", grid, f"in blocks, and a multiple of the cluster {self.cluster}")

    def shape(self, sm_count: int | None) -> Shape:
        if isinstance(self.grid, PerSM):
            grid = (self.grid.blocks * sm_count, 1, 1) if sm_count else None
        else:
            grid = self.grid
        return Shape(grid, self.block, self.cluster, self.shared_bytes)

    def architecture(self, capability: tuple[int, int]) -> str | None:
        """What to compile for on such a GPU; None where it cannot run there."""
        own = f"sm_{capability[0]}{capability[1]}"
        needed = ARCHITECTURE.fullmatch(self.requires or own)
        assert needed is not None
        least = int(needed["major"]), int(needed["minor"])
        # "a" targets run on that chip alone, and "f" targets within its family.
        runs = {
            "": capability >= least,
            "a": capability == least,
            "f": least <= capability < (least[0] + 1, 0),
        }
        return own + needed["suffix"] if runs[needed["suffix"]] else None


@dataclass(frozen=True)
class Zero:
    """Clears a written tensor without gaps by a memset, which counts towards the variant's time."""

    tensor: str

    def __post_init__(self) -> None:
        fields.text("Zero tensor", self.tensor)


Step = Launch | Zero | Callable[..., Any]


class Variant:
    """Steps that together compute the result. A Python function gets the arguments that it names."""

    def __init__(
        self,
        *steps: Step,
        description: str = "",
        library: bool = False,
        tolerance: Tolerances | None = None,
        precision: str | None = None,
    ) -> None:
        if not steps:
            raise FieldError("Variant needs at least one step: a Launch, a Zero or a function.")
        for step in steps:
            if not (isinstance(step, Launch | Zero) or callable(step)):
                fields.reject("A variant's step", step, "a Launch, a Zero or a function")
        self.steps = steps
        values: dict[tuple[Path, str], bytes] = {}
        for launch in self.launches:
            for name, data in launch.constants.items():
                if values.setdefault((launch.file, name), data) != data:
                    raise FieldError(f"Its launches give {name} different values, and it is set only once.")
        self.description = fields.text("Variant description", description)
        self.library = fields.flag("Variant library", library)
        self.tolerance = checked_tolerances("Variant tolerance", tolerance)
        self.precision = checked_precision("Variant precision", precision)

    @property
    def launches(self) -> tuple[Launch, ...]:
        return tuple(step for step in self.steps if isinstance(step, Launch))

    @property
    def functions(self) -> tuple[Callable[..., Any], ...]:
        return tuple(step for step in self.steps if callable(step))


class Library(Variant):
    """A PyTorch or vendor baseline, which the other variants are held against."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, library=True, **options)


def checked_tolerances(field: str, value: Tolerances | None) -> Tolerances | None:
    items = value.values() if isinstance(value, Mapping) else [value]
    if value is not None and not all(isinstance(item, Tolerance) for item in items):
        fields.reject(field, value, "Tolerance(relative, absolute), or a dict of them by output")
    return value


def checked_precision(field: str, value: str | None) -> Precision | None:
    if value is not None and value not in tuple(Precision):
        raise FieldError(f"{field} {value!r} is not known. {fields.choices(value, Precision)}")
    return None if value is None else Precision(value)


def _path(field: str, value: object) -> Path:
    return value if isinstance(value, Path) else Path(fields.text(field, value))


def _constant(field: str, value: Any) -> bytes:
    if isinstance(value, Scalar | bytes):
        return value.bytes if isinstance(value, Scalar) else value
    if not hasattr(value, "tobytes"):
        fields.reject(field, value, "a NumPy array of the variable's type, a Scalar or bytes")
    return bytes(value.tobytes())


def _argument(value: object) -> str | Value:
    if isinstance(value, str | Scalar | Struct | TensorMap):
        return value
    if not hasattr(value, "__float__"):
        fields.reject(
            "Each of Launch arguments", value, "an argument's name, a number, Scalar, Struct or TensorMap"
        )
    return number("Launch arguments", value)
