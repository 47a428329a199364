"""Kernels' C++ names, from their symbols."""

import contextlib
import ctypes
import functools
import re
import shutil

from harness.importers.kernel_names import readable_name
from harness.system import process

# The second is where NVRTC puts what is static.
UNSPELT_SCOPE = re.compile(r"(\(anonymous namespace\)|\b_INTERNAL_\w+)::")
LONGEST_SYMBOL = 1024  # that the C++ runtime demangles; those of CUTLASS are longer
LONGEST_SHOWN = 240  # three lines of a terminal
TIMEOUT_SECONDS = 60  # it takes milliseconds


@functools.lru_cache(maxsize=1024)  # a trace asks for each launch
def demangled(symbol: str) -> str:
    """The symbol itself where it is no C++ name, or there is no C++ runtime to ask."""
    if len(symbol) > LONGEST_SYMBOL and (program := shutil.which("c++filt")):
        done = process.run(process.Command([program, "--no-recurse-limit", symbol], TIMEOUT_SECONDS))
        return done.stdout.strip() or symbol
    with contextlib.suppress(OSError):
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        demangle.restype = ctypes.c_char_p
        if symbol.startswith("_Z") and (raw := demangle(symbol.encode(), None, None, None)):
            return str(raw.decode())
    return symbol


def split_declaration(text: str) -> tuple[str, str]:
    """A demangled function's name as source code can spell it, and its parameters."""
    text, depth = UNSPELT_SCOPE.sub("", text.removeprefix("void ")), 0
    for index, character in enumerate(text):
        if character == "(" and depth == 0:
            return text[:index], text[index + 1 : -1]
        depth += (character == "<") - (character == ">")
    return text, ""


def name_of(symbol: str) -> str:
    return split_declaration(demangled(symbol))[0]


def shown_name(name: str) -> str:
    """The full name of a kernel of CUTLASS takes pages."""
    return name if len(name) <= LONGEST_SHOWN else readable_name(name)


def plain_name(name: str) -> str:
    """Equal for `tiled<32, 4>` and `tiled<32u,4>`."""
    return re.sub(r"\s|(?<=\d)[ul]+\b", "", name)
