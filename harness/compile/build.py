"""Compiles a workload's variants for one GPU and checks their arguments. It needs no GPU."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from harness.compile.binding import Memory, bind, constant_symbols
from harness.compile.fingerprint import fingerprint
from harness.compile.symbols import shown_name
from harness.compile.translation import run_versions
from harness.compile.unit import Function, Module, TranslationUnit, compile_unit
from harness.errors import InputError, MachineError
from harness.model.device import Device
from harness.model.kernel import Kernel, Shape
from harness.model.kernel_keys import distinct
from harness.model.run import Origin, Provenance, Run, VariantRecord
from harness.system.text import decode_text, plain_lines
from harness.workload.loading import LoadedWorkload
from harness.workload.variants import Launch

CompileUnit = Callable[[TranslationUnit], Module]


@dataclass(frozen=True)
class BuiltLaunch:
    launch: Launch
    shape: Shape
    module: Module
    function: Function


@dataclass(frozen=True)
class Build:
    loaded: LoadedWorkload
    device: Device
    variants: tuple[VariantRecord, ...]
    launches: Mapping[str, tuple[BuiltLaunch, ...]]  # by variant, for those that this GPU can run

    @property
    def modules(self) -> list[Module]:
        return [built.module for launches in self.launches.values() for built in launches]

    @property
    def sources(self) -> dict[str, str]:
        file = self.loaded.file
        own = {file.name: plain_lines(decode_text(file.read_bytes(), file))}
        return own | {name: text for module in self.modules for name, text in module.sources.items()}

    def only(self, names: Collection[str]) -> "Build":
        variants = tuple(variant for variant in self.variants if variant.name in names)
        launches = {name: each for name, each in self.launches.items() if name in names}
        return replace(self, variants=variants, launches=launches)

    def runnable(self) -> "Build":
        if not self.launches:
            needs = ", ".join(f"{variant.name} {variant.skipped}" for variant in self.variants)
            raise MachineError(
                f"No variant of {self.loaded.problem.name} can run on this {self.device.name}: {needs}."
            )
        return self

    def launched(self, variant: str) -> list[Kernel]:
        """The compiler's facts for each of the variant's launches, in order."""
        return [
            Kernel(
                shown_name(built.launch.kernel),
                built.function.symbol,
                built.shape,
                built.function.resources,
                variant,
                code=built.function.code,
            )
            for built in self.launches.get(variant, ())
        ]

    def kernels(self, variant: str) -> list[Kernel]:
        return distinct(self.launched(variant))

    def static_run(self) -> Run:
        return Run(
            Origin.STATIC,
            self.device,
            tuple(kernel for variant in self.variants for kernel in self.kernels(variant.name)),
            self.loaded.problem,
            self.variants,
            sources=self.sources,
            provenance=Provenance(versions=run_versions(module.versions for module in self.modules)),
            notes=(
                *self._reference_notes(),
                *dict.fromkeys(note for module in self.modules for note in module.notes),
            ),
        )

    def _reference_notes(self) -> Iterator[str]:
        if first := self.loaded.workload.stand_in:
            yield (
                f"There is no reference, so the results of {first} stand as one. Correct means that a variant agrees "
                "with it and keeps to its tensors, not that it computes what you meant."
            )


def build(
    loaded: LoadedWorkload, device: Device, chosen: Sequence[str] = (), compiler: CompileUnit | None = None
) -> Build:
    variants, units = [], {}
    for name in loaded.variant_names(chosen):
        given, wanted = loaded.workload.variants[name], _launch_units(loaded, device, name)
        skipped = next((f"needs {each.requires}" for each in given.launches if each not in wanted), None)
        variants.append(
            VariantRecord(name, given.library, given.description, given.precision, skipped=skipped)
        )
        if not skipped:
            units[name] = [(launch, wanted[launch]) for launch in given.launches]
    whole = with_kernels([pair for pairs in units.values() for pair in pairs])
    with ThreadPoolExecutor() as pool:
        modules = dict(zip(whole, pool.map(compiler or compile_unit, whole.values()), strict=True))
    launches = {
        name: tuple(_checked(loaded, name, launch, modules[unit], device) for launch, unit in pairs)
        for name, pairs in units.items()
    }
    digests = {
        name: fingerprint(loaded, name, [each.function for each in built]) for name, built in launches.items()
    }
    variants = [replace(each, fingerprint=digests.get(each.name)) for each in variants]
    return Build(loaded, device, tuple(variants), launches)


def units_of(loaded: LoadedWorkload, device: Device, variant: str) -> list[TranslationUnit]:
    """What `build` asks of its compiler for this variant alone."""
    return list(with_kernels(_launch_units(loaded, device, variant).items()).values())


def unit_of(folder: Path, launch: Launch, architecture: str) -> TranslationUnit:
    return TranslationUnit(
        path=(folder / launch.file).resolve(),
        root=folder,
        architecture=architecture,
        defines=tuple(launch.defines.items()),
        options=launch.options,
        includes=tuple(folder / include for include in launch.includes),
    )


def with_kernels(wanted: Iterable[tuple[Launch, TranslationUnit]]) -> dict[TranslationUnit, TranslationUnit]:
    """Each distinct unit once, with all the kernels that are wanted of it."""
    kernels: dict[TranslationUnit, dict[str, None]] = {}
    for launch, unit in wanted:
        kernels.setdefault(unit, {})[launch.kernel] = None
    return {unit: replace(unit, kernels=tuple(names)) for unit, names in kernels.items()}


def _launch_units(loaded: LoadedWorkload, device: Device, variant: str) -> dict[Launch, TranslationUnit]:
    """For those of its launches that this GPU can run."""
    assert device.compute_capability is not None
    return {
        launch: unit_of(loaded.folder, launch, target)
        for launch in loaded.workload.variants[variant].launches
        if (target := launch.architecture(device.compute_capability))
    }


def _checked(
    loaded: LoadedWorkload, variant: str, launch: Launch, module: Module, device: Device
) -> BuiltLaunch:
    function, workload = module.functions[launch.kernel], loaded.workload
    try:
        bind(workload.launch_arguments(launch), function.parameters or (), workload.tensors, Memory())
        constant_symbols(module.cubin, launch.constants)
    except InputError as error:
        raise InputError(
            f"{loaded.file}: variants[{variant!r}], {shown_name(launch.kernel)}: {error}"
        ) from None
    return BuiltLaunch(launch, launch.shape(device.sm_count), module, function)
