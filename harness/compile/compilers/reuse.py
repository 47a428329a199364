"""Gives an earlier cubin again where nothing that NVRTC would read has changed."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.compile.compilers import nvrtc
from harness.compile.sources import FOLDER_OPTION
from harness.store.cache import recall, remember
from harness.system.toolkit import include_folders

NAMED_FILE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n]+)[">]')
# Ways to read a file whose name is not written out, and to depend on the clock.
UNKNOWN_INPUT = re.compile(
    rb"#[ \t]*(include(?![ \t]*[\"<])|embed|/\*)|%:|__has_include|__(DATE|TIME|TIMESTAMP)__"
)
CONTINUATION = re.compile(rb"\\\r?\n")
FILE_OPTION = re.compile(r"(?:-include|--pre-include)[=\s]*(.*)")


def compile_text(
    text: bytes,
    name: str,
    architecture: str,
    options: Sequence[str],
    expressions: Sequence[str],
    headers: Mapping[str, bytes],
) -> nvrtc.Compiled:
    arguments = text, name, architecture, list(options), list(expressions), dict(headers)
    before = _inputs(text, name, options, headers)
    if before is not None and (kept := recall(nvrtc.Compiled, arguments, before)):
        return kept
    compiled = nvrtc.compile_text(*arguments)
    # A header may have been saved while it compiled.
    if compiled.cubin and before is not None and before == _inputs(text, name, options, headers):
        remember(compiled, arguments, before)
    return compiled


def _inputs(
    text: bytes, name: str, options: Sequence[str], headers: Mapping[str, bytes]
) -> list[object] | None:
    """The compiler, and every file of the user's that an include could mean. None where that is unknown."""
    folders = [Path(found[1]) for option in options if (found := FOLDER_OPTION.fullmatch(option))]
    first = [found[1] for option in options if (found := FILE_OPTION.fullmatch(option))]
    if any(file not in headers for file in first) or {"-I", "--include-path"} & set(options):
        return None
    files: dict[Path, bytes] = {}
    waiting = [(Path(name), text), *((Path(file), data) for file, data in headers.items())]
    try:
        while waiting:
            file, data = waiting.pop()
            if UNKNOWN_INPUT.search(data := CONTINUATION.sub(b"", data)):
                return None
            for wanted in map(os.fsdecode, NAMED_FILE.findall(data)):
                for path in (folder / wanted for folder in (file.parent, *folders, Path())):
                    if path.is_file() and (real := path.parent.resolve() / path.name) not in files:
                        files[real] = real.read_bytes()
                        waiting.append((real, files[real]))
        # Installing a release of NVRTC or of its headers rewrites these folders.
        toolkit = [(folder, folder.stat().st_mtime_ns) for folder in include_folders()]
    except (OSError, ValueError):
        return None
    return [nvrtc.version(), toolkit, files]
