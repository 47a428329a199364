"""The `__constant__` variables that a workload must set, since no host code runs."""

import re
from collections.abc import Iterator

from harness.compile.cubin import Cubin
from harness.compile.host.declarations import Declaration
from harness.compile.host.kernels import DeclaredKernel
from harness.compile.host.program import SourceTree
from harness.compile.host.tokens import spelled, split_commas
from harness.compile.symbols import name_of


def declared_constants(program: SourceTree) -> Iterator[tuple[str, str]]:
    """The symbol and the name of each."""
    for item in _declarations(program):
        for part in split_commas(item.tokens):
            if name := re.search(r"(\w+)[\[={;]", spelled(part) + ";"):
                mangled = "".join(f"{len(each)}{each}" for each in (*item.scope, name[1]))
                yield (f"_ZN{mangled}E" if item.scope else name[1]), "::".join((*item.scope, name[1]))


def constants_read(program: SourceTree, kernel: DeclaredKernel | None, cubin: bytes) -> dict[str, bytes]:
    """The initial value of each that the kernel can reach, by name. One that a macro writes may reach any."""
    reached = program.reach([kernel.declaration] if kernel else list(program.declarations()))
    declaring = {token for item in _declarations(program) for token in item.tokens}
    words = program.words([token for token in reached if token not in declaring])
    named = {name_of(symbol): data for symbol, data in Cubin(cubin).constants().items()}
    return {name: data for name, data in named.items() if name.rpartition("::")[2] in words}


def _declarations(program: SourceTree) -> list[Declaration]:
    return [item for item in program.declarations() if "__constant__" in program.words(item.head)]
