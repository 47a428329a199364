"""The folder through which the timing worker hands the inputs to the others, once for many attempts."""

import ast
import json
import shutil
from pathlib import Path

from harness.compile.build import Build
from harness.compile.fingerprint import inputs_fingerprint, python_trees
from harness.measure.measurement import entry_of
from harness.measure.worker.protocol import STAND_IN_FILE
from harness.model.codec import encode
from harness.model.run import Run


class KeptInputs:
    """Without a reference it also keeps the first variant's machine code, which later edits are held to."""

    def __init__(self, root: Path) -> None:
        self._root, self._folder, self._python = root, root, list[str]()

    def folder_for(self, build: Build) -> Path:
        self._folder = self._root / inputs_fingerprint(build.loaded)
        if not self._folder.exists():
            self.forget()
            self._folder.mkdir(parents=True)
        if build.loaded.workload.stand_in:
            before, self._python = self._python, list(map(ast.dump, python_trees(build.loaded)))
            if before != self._python:  # which has the launch's arguments
                (self._folder / STAND_IN_FILE).unlink(missing_ok=True)
        return self._folder

    def notes(self, build: Build) -> tuple[str, ...]:
        if not (name := build.loaded.workload.stand_in) or not (self._folder / STAND_IN_FILE).exists():
            return ()
        return (
            f"Results are held to those of an earlier attempt at {name}. If they are meant to change, "
            "start anew or edit the workload's Python.",
        )

    def keep_stand_in(self, build: Build, run: Run) -> None:
        workload, file = build.loaded.workload, self._folder / STAND_IN_FILE
        for each in run.variants:
            sound = each.name == workload.stand_in and each.correct
            if sound and not workload.variants[each.name].functions and not file.exists():
                entry = entry_of(build, each.name, each.name, self._folder, ())
                file.write_text(json.dumps(encode(entry)), encoding="utf-8")

    def forget(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
