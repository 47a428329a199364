"""Keeps a search's trials from one command to the next, for as long as they hold."""

import ast
import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.compile.compilers import nvrtc
from harness.compile.fingerprint import python_trees
from harness.errors import InputError
from harness.features.profile import RUNS_FOLDER
from harness.features.tune.compiling import digest
from harness.features.tune.search.plan import Strategy
from harness.features.tune.trial import Trial
from harness.features.tune.variant_search import VariantSearch
from harness.model.codec import decode, encode
from harness.model.conditions import CacheMode
from harness.store.formats import parse_versioned, readable_json
from harness.system.files import read_bounded, write_error, write_whole
from harness.system.privacy import public
from harness.version import VERSION

FORMAT = 1
MOST_BYTES = 256 * 2**20  # about a million trials
FOLDER = RUNS_FOLDER / ".tune"  # hidden, so that `profiles/runs/*` stays a list of runs
NAME_CHARACTERS = 60  # of a workload's, well within a file name's limit
SOURCE_SUFFIXES = (".cu", ".cuh", ".h", ".hpp", ".inl")


@dataclass(frozen=True)
class StoredTrials:
    sources: str  # a digest of the code and the tools that the trials hold for
    trials: tuple[Trial, ...]


class Checkpoint:
    def __init__(self, search: VariantSearch, cache: CacheMode, tools: str) -> None:
        build, loaded = search.build, search.build.loaded
        kind = "findings" if search.plan.strategy is Strategy.FINDINGS else "space"
        gpu = f"{build.device.name} {build.device.sm_count}"
        identity = [str(loaded.file), loaded.problem.size, search.plan.name, kind, cache.value, gpu]
        # Candidates may use files beside the incumbent's. The final compiles anew, whatever this misses.
        beside = (file for file in sorted(loaded.folder.iterdir()) if file.suffix in SOURCE_SUFFIXES)
        parts = [
            *map(ast.unparse, python_trees(loaded)),
            *(file.read_bytes() for file in beside if file.is_file()),
            {name: text for name, text in build.sources.items() if name != loaded.file.name},
            build.variants[0].fingerprint,
            (VERSION, nvrtc.version(), tools),
        ]
        name = re.sub(r"[^\w.-]", "_", loaded.problem.name)[:NAME_CHARACTERS]
        self.search, self.sources = search, digest(parts)
        self.path = FOLDER / f"{name}-{digest(identity)}.json"

    def resume(self) -> tuple[str, ...]:
        """With a note where there is an earlier search that no longer holds."""
        search, stored = self.search, _load(self.path)
        if stored is None or not stored.trials:
            return ()
        if stored.sources != self.sources:
            return (f"The search of {search.plan.name} started anew, since its code or a tool changed.",)
        plan = search.plan
        # Another diagnosis may draw other experiments.
        kept = {
            each.name for each in stored.trials if each.name in plan.experiments or plan.point_of(each.name)
        }
        search.trials = {
            each.name: each
            for each in stored.trials
            if each.name in kept and (each.twin in (None, plan.name) or each.twin in kept)
        }
        search.resumed = len(search.trials)
        return ()

    def save(self) -> None:
        trials = (
            replace(each, reason=each.reason and public(each.reason)) for each in self.search.trials.values()
        )
        stored = encode(StoredTrials(self.sources, tuple(trials)))
        write_whole(self.path, readable_json({"format": FORMAT, **stored}) + "\n")

    def close(self) -> None:
        """A search that is complete is forgotten, so that the next one measures anew."""
        if self.search.to_try or (self.search.problem and self.search.trials):
            self.save()
            return
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            raise write_error(self.path, error) from error


def _load(path: Path) -> StoredTrials | None:
    try:
        return decode(StoredTrials, parse_versioned(read_bounded(path, MOST_BYTES), FORMAT, path))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot resume from {path}: {error}. Start again with --fresh.") from error
