"""Builds a workload of another revision, from that revision's files alone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.compile.build import Build, build
from harness.compile.unit import Module, TranslationUnit, compile_unit
from harness.distribute.sources import files_of_unit
from harness.model.device import Device
from harness.system.checkout import Checkout
from harness.workload.loading import LoadedWorkload

PATH_OPTION = re.compile(r"(-I\s*|--include-path=|(?:-include|--pre-include)[=\s]*)(.+)")


def build_base(loaded: LoadedWorkload, device: Device, variants: Sequence[str], checkout: Checkout) -> Build:
    here = Path.cwd()

    def option(given: str) -> str:
        if (found := PATH_OPTION.fullmatch(given)) and (here / found[2]).exists():
            return f"{found[1]}{checkout.moved(here / found[2])}"
        return checkout.relocated(given)

    def compiled(unit: TranslationUnit) -> Module:
        own = replace(
            unit,
            path=checkout.moved(unit.path),
            includes=tuple(map(checkout.moved, unit.includes)),
            options=tuple(map(option, unit.options)),
            defines=tuple((name, checkout.relocated(value)) for name, value in unit.defines),
        )
        for file in files_of_unit(own):
            checkout.check_read(file)
        return compile_unit(own)

    for tensor in loaded.workload.tensors.values():
        if isinstance(tensor.fill, str | Path):
            checkout.check_read(loaded.folder / tensor.fill)
    with checkout.entered():
        return build(loaded, device, variants, compiled)
