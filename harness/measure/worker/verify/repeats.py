"""Finds a cache that is never stale, as one that compares whole inputs: its Python does less when they repeat."""

import contextlib
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from harness.measure.worker.verify.calling import Examinee
from harness.measure.worker.verify.process_state import INSTALLED
from harness.model.verdict import IF_CONSTANT, WarningKind

NOT_ITS_OWN = (*INSTALLED, sysconfig.get_path("stdlib"), f"{Path(__file__).parents[3]}/", "<")

Line = tuple[str, int]
Lines = dict[Line, None]  # in the order in which they first ran


class Repeats:
    """The lines of a variant's own Python that run on inputs it has not seen, and on those of the call before."""

    def __init__(self, examinee: Examinee) -> None:
        self._examinee = examinee
        self.new: list[Lines] = []
        self.repeated: list[Lines] = []

    @contextlib.contextmanager
    def noting(self, calls: list[Lines]) -> Iterator[None]:
        lines, earlier, definition = Lines(), sys.gettrace(), self._examinee.variant.definition
        calls.append(lines)

        def note(frame: FrameType, event: str, _: Any) -> Any:
            if frame.f_code.co_filename.startswith(NOT_ITS_OWN):
                return None
            lines[frame.f_code.co_filename, frame.f_lineno] = None
            return note

        sys.settrace(note if definition.functions and not definition.library else earlier)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def conclude(self) -> None:
        """The last call was on new inputs. It makes more only where some line is suspect."""
        examinee = self._examinee
        # Two of each, since a line may also run once, in every other call, or on some values only.
        further = [(self.repeated, examinee.last_passed)] * 2
        further += [(self.new, examinee.cases.declared)] * (len(self.new) < 2)
        for calls, case in further:
            if self._skipped():
                with self.noting(calls):
                    examinee.call(case)
        if skipped := self._skipped():
            file, line = skipped[0]
            examinee.warn(
                WarningKind.REUSED_WORK,
                f"It skips {Path(file).name}:{line} when its inputs repeat, so it reuses an earlier call's work."
                + IF_CONSTANT,
            )

    def _skipped(self) -> list[Line]:
        skipped = set(self.new[0]).intersection(*self.new).difference(*self.repeated)
        return [line for line in self.new[0] if line in skipped]
