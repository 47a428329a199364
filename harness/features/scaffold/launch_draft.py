"""A workload with no blanks, from a real launch of a CUDA kernel."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.compile.binding import POINTER_BYTES
from harness.compile.host.kernels import DeclaredKernel, data_members, declared_kernels
from harness.compile.host.program import SourceTree
from harness.compile.host.tokens import as_written, split_commas, tokens_of
from harness.compile.signature import Parameter
from harness.compile.symbols import demangled, name_of, plain_name, shown_name, split_declaration
from harness.compile.unit import TranslationUnit, compile_unit
from harness.errors import InputError
from harness.features.scaffold.arguments import SPELLINGS
from harness.features.scaffold.constants import constants_read, declared_constants
from harness.features.scaffold.cuda_draft import dimensions, labels, launch_entry
from harness.features.scaffold.draft import HERE, ArgumentRole, Draft, call, free_name, quoted
from harness.features.scaffold.observed import Observed, number_text, values_of
from harness.features.scaffold.recording import UserCommand
from harness.model.codec import decode
from harness.model.dtypes import DTYPES
from harness.model.kernel import Dimensions

ELEMENTS = SPELLINGS | {"Half": "fp16", "BFloat16": "bf16", "unsigned long": "uint64"}
ELEMENTS |= {"half_t": "fp16", "bfloat16_t": "bf16", "tfloat32_t": "fp32"}  # CUTLASS's
ELEMENT = re.compile(rf"\b({'|'.join(sorted(ELEMENTS, key=len, reverse=True))})[234]?\b(, ?\d)?")
# A file that uses CUTLASS's operators launches kernels that its own text does not declare.
CUTLASS_DEVICE = re.compile(r"cutlass/(gemm|conv)/device/")
CUTLASS_KERNELS = ("Kernel", "Kernel2", "device_kernel")


@dataclass(frozen=True)
class RecordedLaunch:
    """As launch_recorder.cpp writes it."""

    symbol: str
    grid: Dimensions
    block: Dimensions
    cluster: Dimensions  # zeros where the launch names none
    shared_bytes: int
    cooperative: bool
    arguments: tuple[tuple[int, ...], ...]  # each parameter's bytes
    changed: Mapping[str, bool]  # by the address of each buffer
    path: str

    @property
    def name(self) -> str:
        return name_of(self.symbol)

    @property
    def size_bytes(self) -> int:
        return sum(self.file(address).stat().st_size for address in self.changed)

    def file(self, key: str) -> Path:
        """What a buffer or a constant held before the launch."""
        return Path(self.path).with_suffix(f".{key}")


def from_launch(unit: TranslationUnit, command: UserCommand, folder: Path, data_folder: str) -> Draft:
    program = unit.program()
    declared = {kernel.declaration.name: kernel for kernel in declared_kernels(program)}
    included = (name for file in program.files.values() for name in file.missing)
    of_cutlass = CUTLASS_KERNELS if any(CUTLASS_DEVICE.match(name) for name in included) else ()
    if not (wanted := [*map(_bare, unit.kernels)] or [*declared, *of_cutlass]):
        raise InputError(f"No kernel was found in the text of {unit.path}. Name one with --kernel.")
    constants = dict(declared_constants(program))
    with command.launches(wanted, list(constants)) as paths:
        seen = [decode(RecordedLaunch, json.loads(path.read_bytes()) | {"path": str(path)}) for path in paths]
        seen = [launch for launch in seen if _bare(launch.name) in wanted]
        launches = _chosen(seen, unit.kernels)
        names = tuple(launch.name for launch in launches)
        module = compile_unit(replace(unit, kernels=names), listed=False)
        readers = [_Reader(launch, program, Observed(data_folder)) for launch in launches]
        for reader, name in zip(readers, names, strict=True):
            reader.read(module.functions[name].parameters or (), declared.get(_bare(name)))
        first = readers[0].observed
        if any(reader.layout != readers[0].layout for reader in readers):
            raise InputError(f"{', '.join(names)} were given different arguments. Choose one with --kernel.")
        initial: dict[str, bytes] = {}
        for name in names:
            initial |= constants_read(program, declared.get(_bare(name)), module.cubin)
        files = {name: launches[0].file(symbol) for symbol, name in constants.items() if name in initial}
        held = {name: file.read_bytes() for name, file in files.items() if file.is_file()}
    values = [
        f"{quoted(name)}: ({HERE} / {quoted(first.keep(labels([name])[0], data))}).read_bytes()"
        for name, data in held.items()
        if data != initial[name]
    ]
    # The symbol of one with internal linkage holds a hash of the user's own build.
    unread = [name for name, data in initial.items() if name not in held and not any(data)]
    values += [f"{quoted(name)}: ..." for name in unread]
    variants = [
        launch_entry(
            unit, label, launch.name, [*_settings(launch, values)], readers[0].passed, first.arguments, folder
        )
        for label, launch in zip(labels(names), launches, strict=True)
    ]
    others = ", ".join(dict.fromkeys(shown_name(launch.name) for launch in seen if launch.name not in names))
    return Draft(
        f"the first launch of {shown_name(names[0])}",
        tuple(map(shown_name, names)),
        first.arguments,
        variants,
        ["Each tensor reaches to the end of its allocation. One that the launch changed is an InOut."],
        moved_bytes=first.moved_bytes,
        files=first.files,
        notes=(f"It also launched {others}. Choose among them with --kernel.",) * bool(others)
        + (f"The program's {', '.join(unread)} could not be read. Give each a value.",) * bool(unread),
    )


def _bare(name: str) -> str:
    return name.partition("<")[0].rpartition("::")[2].strip()


def _chosen(seen: Sequence[RecordedLaunch], asked: Sequence[str]) -> list[RecordedLaunch]:
    """Unless some are asked for, the one with the most data: those before it tend to fill its inputs."""
    chosen = []
    for name in asked or [""]:
        fitting = [each for each in seen if _bare(name) in ("", _bare(each.name))]
        fitting = [
            each for each in fitting if "<" not in name or plain_name(each.name).endswith(plain_name(name))
        ]
        if not fitting:
            launched = ", ".join(each.name for each in seen) or "none of the file's kernels"
            raise InputError(f"The command did not launch {name or 'one'}. It launched {launched}.")
        chosen.append(max(fitting, key=lambda each: each.size_bytes))
    return list({each.name: each for each in chosen}.values())


def _settings(launch: RecordedLaunch, constants: Sequence[str]) -> Iterator[str]:
    yield from (f"grid={dimensions(launch.grid)}", f"block={dimensions(launch.block)}")
    if launch.shared_bytes:
        yield f"shared_bytes={launch.shared_bytes}"
    if any(launch.cluster):
        yield f"cluster={dimensions(launch.cluster)}"
    if launch.cooperative:
        yield "cooperative=True"
    if constants:
        yield call("constants={", constants, "}")


class _Reader:
    """Turns one launch's bytes into arguments."""

    def __init__(self, launch: RecordedLaunch, program: SourceTree, observed: Observed) -> None:
        self.launch, self.program, self.observed = launch, program, observed
        self.layout: list[object] = []  # equal for two launches that can be variants of one workload
        self.passed: list[str] = []  # the argument for each parameter
        self._tensors: dict[str, str] = {}  # their names, by address

    def read(self, parameters: Sequence[Parameter], declared: DeclaredKernel | None) -> None:
        launch = self.launch
        if [each.size_bytes for each in parameters] != [len(each) for each in launch.arguments]:
            raise InputError(
                f"The program's {launch.name} takes other arguments than the file's. Give the -D and -I of its "
                "build. Reading them also needs a driver of CUDA 12.4 or later."
            )
        written = declared.parameters if declared and len(declared.parameters) == len(parameters) else None
        types = [
            as_written(part)
            for part in split_commas(tokens_of(split_declaration(demangled(launch.symbol))[1]))
        ]
        for index, (parameter, data) in enumerate(zip(parameters, map(bytes, launch.arguments), strict=True)):
            name, source = written[index] if written else (None, str(parameter))
            resolved = types[index] if len(types) == len(parameters) else source
            self._argument(name or f"argument_{index + 1}", parameter, data, source, resolved)

    def _argument(self, name: str, parameter: Parameter, data: bytes, source: str, resolved: str) -> None:
        element = parameter.dtype or _element(resolved)
        if (
            parameter.pointer
            and any(data)
            and ("**" in resolved.replace(" ", "") or not self._is_buffer(data))
        ):
            raise InputError(
                f"`{source}` of {self.launch.name} points to pointers, or to no allocation of the GPU's, so its "
                "data cannot be made again. Run init without the command, and fill in the draft."
            )
        if parameter.pointer and any(data):
            if _address(data) not in self._tensors:
                self._tensor(name, element, data, source, parameter.constant)
            self.passed.append(self._tensors[_address(data)])
            return
        if parameter.pointer or parameter.dtype:
            value = "0" if parameter.pointer else number_text(values_of(parameter.dtype or "", data)[0])
        else:
            value = call("Struct(", [*self._members(name, data, source, element)])
        self.layout += [value] * bool(parameter.dtype)
        kind = ArgumentRole.COMPOSITE if value.startswith("Struct") else ArgumentRole.NUMBER
        self.passed.append(self.observed.add(name, kind, value, source))

    def _members(self, name: str, data: bytes, source: str, element: str | None) -> Iterator[str]:
        for member, declaration, offset, size in self._places(data, source):
            part, dtype = data[offset : offset + size], _element(declaration)
            if self._is_buffer(part):
                if _address(part) not in self._tensors:
                    constant = declaration.startswith("const ")
                    self._tensor(f"{name}_{member}", dtype or element, part, f"in {name}", constant)
                value = quoted(self._tensors[_address(part)])
            else:
                dtype = dtype if dtype and "*" not in declaration else f"uint{8 * size}"
                value = f"Scalar({quoted(dtype)}, {number_text(values_of(dtype, part)[0])})"
            yield f"{free_name(member, ())}={value}"

    def _places(self, data: bytes, source: str) -> list[tuple[str, str, int, int]]:
        """Each member's name, type, offset and size. Where the source does not show them, they are words."""
        places, offset = [], 0
        for member, declaration in data_members(self.program, source):
            dtype = SPELLINGS.get(declaration.removeprefix("const "))
            size = (
                POINTER_BYTES if "*" in declaration else DTYPES[dtype].size_bytes if dtype else len(data) + 1
            )
            offset += -offset % size
            places.append((member, declaration, offset, size))
            offset += size
        if places and offset + -offset % max(place[3] for place in places) == len(data):
            return places
        places, offset = [], 0
        while offset < len(data):
            is_pointer = offset % POINTER_BYTES == 0 and self._is_buffer(
                data[offset : offset + POINTER_BYTES]
            )
            size = POINTER_BYTES if is_pointer else 1 if len(data) % 4 else 4
            places.append(("data" if is_pointer and not offset else f"at_{offset}", "", offset, size))
            offset += size
        return places

    def _is_buffer(self, data: bytes) -> bool:
        return len(data) == POINTER_BYTES and _address(data) in self.launch.changed

    def _tensor(self, name: str, dtype: str | None, pointer: bytes, source: str, constant: bool) -> None:
        address, changed = _address(pointer), self.launch.changed
        data = self.launch.file(address).read_bytes()
        # A launch that changed nothing wrote what was there already.
        written = changed[address] if any(changed.values()) else not constant
        self.layout.append((dtype, len(data)))
        self._tensors[address] = self.observed.add_tensor(
            name, dtype or "uint8", data, changed=written, source=source
        )


def _address(pointer: bytes) -> str:
    return str(int.from_bytes(pointer, "little"))


def _element(declaration: str) -> str | None:
    """fp32 for `float4*`. Among the types in an accessor's, it is the one before the number of axes."""
    found = min(ELEMENT.finditer(declaration), key=lambda each: not each[2], default=None)
    return ELEMENTS[found[1]] if found else None
