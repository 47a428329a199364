"""What the compiler alone can tell about a .cu file or a workload, as a static run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.analysis.units import first_few
from harness.compile.build import build
from harness.compile.compilers import nvrtc
from harness.compile.compilers.triton_source import TritonKernel, names_in, parse_python, triton_kernels
from harness.compile.fingerprint import python_trees
from harness.compile.survey import FoundKernel, survey
from harness.compile.symbols import shown_name
from harness.compile.translation import run_versions
from harness.compile.unit import TranslationUnit
from harness.errors import InputError
from harness.features.scaffold.inspect_triton import inspect_file, with_python_steps
from harness.model.hardware.architectures import architecture_named
from harness.model.hardware.gpu_table import DataSheet
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.kernel import Kernel, Shape
from harness.model.run import Origin, Provenance, Run
from harness.workload.finding import WORKLOAD_FILE, find_workload
from harness.workload.loading import load_workload

SOURCE_SUFFIXES = (".cu", ".cuh", ".h", ".hpp", ".cpp", ".cc")
ASSUMED_THREADS = 256  # the commonest block size


@dataclass(frozen=True)
class FileOptions:
    """What a workload would say of its own files."""

    kernels: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    includes: tuple[Path, ...] = ()
    options: tuple[str, ...] = ()
    shape: Shape = field(default_factory=Shape)

    def unit(self, path: Path, architecture: str) -> TranslationUnit:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        path, includes = path.resolve(), tuple(folder.resolve() for folder in self.includes)
        return TranslationUnit(
            path, path.parent, architecture, self.kernels, self.defines, self.options, includes
        )


def inspect(
    target: str,
    *,
    gpu: str | None = None,
    architecture: str | None = None,
    file_options: FileOptions | None = None,
    size: str | None = None,
    variants: Sequence[str] = (),
) -> Run:
    chosen, options = choose_gpu(gpu, architecture), file_options or FileOptions()
    compile_for = compile_target(chosen, architecture)
    if Path(target).suffix in SOURCE_SUFFIXES:
        if size or variants:
            raise InputError(f"--size and --variant belong to a workload, and {target} is a source file.")
        return _inspect_file(options.unit(Path(target), compile_for), chosen, options.shape)
    if kernels := _triton_kernels(Path(target)):
        if size or variants or options != FileOptions(options.kernels, options.defines):
            raise InputError(
                f"{target} is a file of Triton kernels, which takes only --kernel, -D and a GPU."
            )
        return inspect_file(Path(target).resolve(), kernels, options.kernels, dict(options.defines), chosen)
    if options != FileOptions():
        raise InputError(
            "--kernel, --block, --grid, --shared, --option, -D and -I belong to a .cu file. "
            "A workload has them in its Launch; choose among those with --variant."
        )
    built = build(load_workload(find_workload(target), size), device_of(chosen), variants)
    # Other Python steps would cost the seconds of importing PyTorch, and show nothing.
    names = {name for tree in python_trees(built.loaded) for name in names_in(tree)}
    return with_python_steps(built) if names & {"triton", "PythonFile"} else built.static_run()


def _triton_kernels(path: Path) -> list[TritonKernel]:
    """None of a workload, though its file may have some."""
    if path.suffix != ".py" or not path.is_file() or path.name == WORKLOAD_FILE:
        return []
    tree = parse_python(path)
    return [] if "Workload" in names_in(tree) else triton_kernels(tree)


def compile_target(gpu: DataSheet, architecture: str | None) -> str:
    """The GPU's own architecture, with the `a` or `f` that the user gave."""
    name = architecture_named("{}.{}".format(*gpu.capability)).name
    if name not in nvrtc.architectures():
        known = ", ".join(nvrtc.architectures())
        raise InputError(f"NVRTC {nvrtc.version()} cannot compile for {name}. Choose --arch from {known}.")
    suffix = (architecture or "").strip().lower()[-1:]
    return name + suffix if suffix in ("a", "f") else name


def _inspect_file(unit: TranslationUnit, gpu: DataSheet, given: Shape) -> Run:
    found = survey(unit)
    kernels: list[Kernel] = []
    assumed: dict[str, list[str]] = {}  # kernels by what was assumed for them
    for kernel in found.kernels:
        shapes, assumptions = _shapes(kernel, given)
        function, name = kernel.function, shown_name(kernel.name)
        kernels += [
            Kernel(name, function.symbol, shape, function.resources, code=function.code) for shape in shapes
        ]
        for assumption in assumptions:
            assumed.setdefault(assumption, []).append(name)
    notes = [f"{_listed(names, len(found.kernels))}: {assumption}" for assumption, names in assumed.items()]
    return Run(
        Origin.STATIC,
        device_of(gpu),
        tuple(kernels),
        sources=found.module.sources,
        provenance=Provenance(versions=run_versions([found.module.versions]), files=(unit.path.name,)),
        notes=(*found.notes, *notes),
    )


def _shapes(kernel: FoundKernel, given: Shape) -> tuple[list[Shape], list[str]]:
    """Each part from the command line, else from the host code, else assumed; and what was assumed."""
    bound = kernel.function.resources.max_threads_per_block
    shapes, assumptions = [], []
    # A mention that is no launch, as in cudaFuncSetAttribute, has an empty shape.
    for seen in [shape for shape in kernel.shapes if shape != Shape()] or [Shape()]:
        block = given.block or seen.block
        if block is None:
            block = (bound or ASSUMED_THREADS, 1, 1)
            size = "as large as __launch_bounds__ allows" if bound else f"of {ASSUMED_THREADS} threads"
            assumptions.append(f"occupancy assumes blocks {size}; set the size with --block.")
        shared = (
            seen.dynamic_shared_bytes if given.dynamic_shared_bytes is None else given.dynamic_shared_bytes
        )
        if shared is None and kernel.has_dynamic_shared:
            assumptions.append("occupancy leaves out dynamic shared memory; give its size with --shared.")
        # The host's grid was worked out for the host's block.
        grid = given.grid or (seen.grid if block == seen.block else None)
        if grid is None:
            assumptions.append("waves need the number of blocks; give it with --grid.")
        shapes.append(Shape(grid, block, None, shared or 0))
    return list(dict.fromkeys(shapes)), list(dict.fromkeys(assumptions))


def _listed(names: Sequence[str], total: int, most: int = 3) -> str:
    if len(names) == total > 1:
        return "All kernels"
    return first_few(names, most)
