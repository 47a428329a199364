"""A program with its host code blanked out, in memory, and every line where it was.

Device code is never edited. Whatever is blanked could only be missed loudly, as an undefined name: the
overloads and specializations whose absence would let the compiler pick another are kept, errors and all.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from harness.compile.compilers.diagnostics import Diagnostic
from harness.compile.host import headers, predefined
from harness.compile.host.declarations import Declaration
from harness.compile.host.program import SourceFile, SourceTree
from harness.compile.host.tokens import Token


class DeviceView:
    def __init__(self, program: SourceTree, *, unmarked_is_device: bool) -> None:
        self.program = program
        self.removed: dict[Declaration, tuple[SourceFile, Diagnostic | None]] = {}  # with the error it caused
        self._hollowed: dict[Declaration, SourceFile] = {}  # member functions that lost their bodies
        self._device_words = program.device_words()
        self._unmarked_is_device = unmarked_is_device
        # A definition need not repeat the __device__ of its prototype.
        declared = (item for outer in program.declarations() for item in (outer, *outer.members))
        self._prototyped = {item.name for item in declared if item.body is None and program.is_device(item)}
        for file in program.files.values():
            for declaration in () if unmarked_is_device else file.declarations:
                if program.is_host(declaration) and declaration.name not in self._prototyped:
                    self.removed[declaration] = file, None

    def texts(self) -> tuple[bytes, dict[str, bytes]]:
        """The main file, and the headers by the names under which they are now included."""
        files = self.program.files
        kept = [item for item in self.program.declarations() if item not in self.removed]
        tokens = [token for item in kept for token in item.tokens]
        qualified = {
            token.text for scope, token in zip(tokens, tokens[2:], strict=False) if scope.text == "std"
        }
        # Under `using namespace std`, a file's own `swap` must not meet one that it never included.
        words = self.program.words(tokens) - {item.name for item in kept} | qualified
        included = {name for file in files.values() for name in file.missing}
        texts = headers.stand_ins(included, self._device_words)
        texts[headers.PRELUDE_NAME] = predefined.definitions() + headers.prelude(words)
        spans = self._spans()
        texts |= {str(path): _edited(file, spans[path]) for path, file in files.items()}
        for name in (str(file.path) for file in self.program.own_files):
            texts[name] = predefined.renamed(texts[name], self.program)
        encoded = {name: text.encode("utf-8", errors="surrogateescape") for name, text in texts.items()}
        return encoded.pop(str(self.program.main.path)), encoded

    def remove_causes(self, errors: Sequence[Diagnostic]) -> bool:
        """Blank the host declarations that these errors lie in. False where there are none."""
        before = set(self.removed), set(self._hollowed)
        settled = before[0] | before[1]
        for error in errors:
            file = self.program.files.get(Path(error.file).resolve())
            if file is None or "static assertion failed" in error.message:
                continue
            for declaration in file.declarations:
                if declaration.covers(error.line) and declaration not in self.removed:
                    trimmed = self._trim_members(file, declaration, error, settled)
                    if not trimmed and self._may_go(declaration):
                        self.removed[declaration] = file, error
        return before != (set(self.removed), set(self._hollowed))

    def _trim_members(
        self, file: SourceFile, outer: Declaration, error: Diagnostic, settled: set[Declaration]
    ) -> bool:
        """Data members and virtual functions make a class's layout, and so they always stay."""
        for member in outer.members:
            if not member.covers(error.line) or (member in self.removed and member in settled):
                continue
            if member.is_class and self._trim_members(file, member, error, settled):
                return True
            words = self.program.words(member.head)
            if (
                not member.is_function
                or self.program.is_device(member)
                or member.tokens[0].text in self.program.macros
            ):
                continue
            if member.body is not None and member not in settled and "__host__" not in words:
                self._hollowed[member] = file
                return True
            if not words & {"virtual", "constexpr"}:
                self.removed[member] = file, error
                return True
        return False

    def _may_go(self, declaration: Declaration) -> bool:
        if self.program.is_device(declaration):
            return False
        words = self.program.words(declaration.head)
        callable_on_device = declaration.is_function and ("constexpr" in words or self._unmarked_is_device)
        if callable_on_device or declaration.is_specialization or declaration.name in self._prototyped:
            return declaration.name not in self._device_words | {"operator"}
        # A macro that writes a class template may be writing a specialization.
        return not (
            declaration.name in self.program.macros and "template" in words and words & {"struct", "class"}
        )

    def _spans(self) -> dict[Path, list[tuple[int, int, str]]]:
        """What to blank, and what to put first in its place."""
        spans = defaultdict(list)
        for member, file in self._hollowed.items():
            if member not in self.removed:
                spans[file.path].append((_definition_start(member).start, member.tokens[-1].end, ";"))
        for declaration, (file, _) in self.removed.items():
            spans[file.path].append((declaration.tokens[0].start, declaration.tokens[-1].end, " "))
        return spans


def _definition_start(member: Declaration) -> Token:
    """A constructor's initialisers go with its body."""
    return next(member.tokens[index] for index in member.outline if member.tokens[index].text in (":", "{"))


def _edited(file: SourceFile, spans: Sequence[tuple[int, int, str]]) -> str:
    characters = list(file.text)
    for start, end, first in spans:
        characters[start:end] = first + re.sub(r"[^\r\n]", " ", file.text[start + 1 : end])
    for directive in reversed(file.directives):
        text = file.text[directive.start : directive.end]
        inside = any(start < directive.start < end for start, end, _ in spans)
        if directive in file.includes and not inside:
            # By its whole path, NVRTC finds our copy of the header and reports it under its real name.
            characters[directive.start : directive.end] = (
                f'#include "{file.includes[directive]}"' + "\n" * text.count("\n")
            )
        elif inside and directive.name not in ("pragma", "include"):
            # A macro that is defined inside a host function still holds for the kernels below it.
            characters[directive.start : directive.end] = text
    return "".join(characters)
