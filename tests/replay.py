"""Records what the worker, nsys and ncu answered on a real GPU, and plays it back at `process.run`.

A tape is a zip of each such process's request, status, output and files. To make them anew, on an H100:
`make record-tapes`. Paths and process ids are replaced, and of a trace only GPU rows are kept.
"""

import json
import os
import re
import sqlite3
import sys
import tempfile
import threading
import time
import zipfile
from contextlib import closing
from pathlib import Path

from harness.measure.backends.options import HELP
from harness.system import process
from tests.tape_requests import changes, request_of

ROOT = Path(__file__).resolve().parent.parent
TAPES = ROOT / "tests" / "fixtures" / "tapes"
WORKER, REPORT_READER = "harness.measure.worker.main", "harness.importers.ncu.report_child"
TRACE_TABLES = {
    "CUPTI_ACTIVITY_KIND_KERNEL": ("demangledName", "mangledName", "shortName"),
    "CUPTI_ACTIVITY_KIND_MEMCPY": (),
    "CUPTI_ACTIVITY_KIND_MEMSET": (),
    "CUPTI_ACTIVITY_KIND_RUNTIME": ("nameId",),
    "NVTX_EVENTS": ("textId",),
    "TARGET_INFO_GPU": (),
}
# Tapes come from whichever H100 was free, and play as one card, so that they share the cached roofs.
CARD = re.compile(rb'"driver": "[^"]*", "identity": "\w+"')
# Names a file, since a refusal may be raised in a thread or another process, or be caught by the product.
REFUSALS = "TAPE_REFUSALS"
# What `known_options` gave for the tools of conda-forge's nsight-compute, by release.
OPTIONS = json.loads((TAPES.parent / "nsight-options.json").read_text(encoding="utf-8"))
RECORDED_WITH = "2025.3.1"
real_run = process.run


def describe(command):
    """What a tape knows this command by, and the folder that it writes into. None for compilers and git."""
    arguments = list(command.arguments)
    tool = Path(arguments[0]).name
    if WORKER in arguments:
        folder = Path(arguments[arguments.index(WORKER) + 1])
        job = json.loads((folder / "job.json").read_text(encoding="utf-8"))
        labels = [entry["label"] for entry in job["entries"]]
        task = job["task"] + " with events" * job["events"]
        return " ".join([tool if tool in ("nsys", "ncu") else "worker", task, *labels]), folder
    if REPORT_READER in arguments:
        return "read counters", Path(arguments[arguments.index(REPORT_READER) + 2]).parent
    return (f"{tool} {arguments[1]}", None) if tool in ("nsys", "ncu") and not asks_help(command) else None


def asks_help(command):
    """Its answer is cached, so whether it is asked depends on the tests before. No tape holds it."""
    tool, *arguments = command.arguments
    return tuple(arguments) == HELP.get(Path(tool).name)


def is_dismissed(command):
    """Waits as a process does that starts ahead of its job, or of its report. True where none comes."""
    arguments = list(command.arguments)
    awaited = [
        Path(arguments[arguments.index(module) + 1], name)
        for module, name in ((WORKER, "job.json"), (REPORT_READER, ""))
        if module in arguments
    ]
    while not all(map(os.path.lexists, awaited)):
        if command.watch():
            return True
        time.sleep(0.002)
    return False


def places():
    return {"{HERE}": str(Path.cwd()), "{ROOT}": str(ROOT), "{PYTHON}": sys.prefix}


class Recorder:
    def __init__(self, name):
        self.path, self.commands = TAPES / f"{name}.zip", []
        self._steps, self._files, self._lock = [], {}, threading.Lock()

    def execute(self, command):
        return real_run(command)

    def run(self, command):
        completed = self.execute(command)
        if not is_dismissed(command) and (described := describe(command)):
            key, folder = described
            with self._lock:
                self.commands.append(list(command.arguments))
                for file in sorted(folder.iterdir()) if folder else ():
                    if (data := self._kept(file)) is not None:
                        self._files[f"{len(self._steps)}/{file.name}"] = data
                texts = {"stdout": _scrubbed(completed.stdout), "stderr": _scrubbed(completed.stderr)}
                request = request_of(command, folder, places())
                self._steps.append({"key": key, "request": request, "status": completed.status, **texts})
        return completed

    def save(self):
        self.path.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(self.path, "w", zipfile.ZIP_LZMA) as tape:
            tape.writestr("steps.json", json.dumps(self._steps, indent=1))
            for name, data in self._files.items():
                tape.writestr(name, data)

    @staticmethod
    def _kept(file):
        if file.name in ("events.jsonl", "launches.json"):
            return _scrubbed(file.read_text(encoding="utf-8")).encode()
        if file.suffix == ".sqlite":
            return _gpu_rows(file)
        # A report names its host, so the tape has what was read from it instead.
        return b"" if file.name == "counters.ncu-rep" else None


class Player:
    def __init__(self, name, excused=()):
        self.name, self.commands = name, []
        # Fields of the job that a test knowingly sets otherwise. It must assert nothing that they would move.
        self.excused = excused
        # By the start of a key: what happens instead, given the folder and a function that plays the step.
        # Given a key, that function lends that step's answer to another request, and so compares nothing.
        self.instead = {}
        self._refusals = Path(os.environ[REFUSALS])
        with zipfile.ZipFile(TAPES / f"{name}.zip") as tape:
            self._files = {name: tape.read(name) for name in tape.namelist()}
        self.rewind()

    def rewind(self):
        self._steps = list(enumerate(json.loads(self._files["steps.json"])))

    def run(self, command):
        if is_dismissed(command):
            return process.Completed(-15, "", "", timed_out=True)
        if asks_help(command):
            names = OPTIONS[RECORDED_WITH][Path(command.arguments[0]).name].split()
            return process.Completed(0, "".join(f"  {name}\n" for name in names), "")
        if not (described := describe(command)):
            return real_run(command)
        key, folder = described
        self.commands.append(list(command.arguments))

        def play(lent=None):
            return self._play(lent or key, folder, None if lent else request_of(command, folder, places()))

        for start, answer in self.instead.items():
            if key.startswith(start):
                return answer(folder, play)
        return play()

    def _play(self, key, folder, request):
        waiting = [step for step in self._steps if step[1]["key"] == key]
        if not waiting:
            self._refuse(f"has no {key!r} left, only {[step['key'] for _, step in self._steps]}")
        self._steps.remove(waiting[0])
        index, step = waiting[0]
        if request and (diff := changes(step["request"], request, self.excused)):
            self._refuse(f"answered another request for {key!r}:\n{diff}")
        for name, data in self._files.items():
            if name.startswith(f"{index}/"):
                if not name.endswith(".sqlite"):
                    data = CARD.sub(b'"driver": "580", "identity": "0"', data)
                    for token, place in places().items():
                        data = data.replace(token.encode(), json.dumps(place)[1:-1].encode())
                (folder / Path(name).name).write_bytes(data)
        texts = (_restored(step[stream]) for stream in ("stdout", "stderr"))
        return process.Completed(step["status"], *texts)

    def _refuse(self, why):
        message = f"The tape {self.name!r} {why}\nIf that is meant, run `make record-tapes` on an H100.\n"
        with self._refusals.open("a", encoding="utf-8") as file:
            file.write(message)
        raise AssertionError(message)

    def check(self):
        """Fails if the tape refused anything, in whichever thread or process."""
        if self._refusals.exists():
            raise AssertionError(self._refusals.read_text(encoding="utf-8"))


def _restored(text):
    for token, place in places().items():
        text = text.replace(token, place)
    return text


def _scrubbed(text):
    for token, place in places().items():
        text = text.replace(place, token).replace(json.dumps(place)[1:-1], token)
    text = re.sub(
        rf"{re.escape(tempfile.gettempdir())}/[\w./-]+",
        lambda path: "{TEMPORARY}" + Path(path[0]).suffix,
        text,
    )
    text = re.sub(r"Process \d+ has", "Process 1 has", text)
    return re.sub(r"process \d+( \(.*\))?", "process", text)


def _gpu_rows(trace):
    with closing(sqlite3.connect(":memory:")) as cut:
        cut.execute("ATTACH ? AS whole", (str(trace),))
        present = {name for (name,) in cut.execute("SELECT name FROM whole.sqlite_master")}
        used = ["SELECT NULL"]
        for table in present & set(TRACE_TABLES):
            cut.execute(f"CREATE TABLE main.{table} AS SELECT * FROM whole.{table}")
            used += [f"SELECT {column} FROM main.{table}" for column in TRACE_TABLES[table]]
            columns = {row[1] for row in cut.execute(f"PRAGMA main.table_info({table})")}
            for column in columns & {"uuid", "luid", "busLocation", "vmId"}:
                cut.execute(f"UPDATE main.{table} SET {column} = NULL")
            # The worker is one process, and threads are counted from its own id.
            for column in columns & {"globalPid", "globalTid", "endGlobalTid"}:
                thread = f"max(0, ({column} & 0xFFFFFF) - ({column} >> 24 & 0xFFFFFF))"
                cut.execute(f"UPDATE main.{table} SET {column} = (1 << 24) + {thread}")
        cut.execute(
            f"CREATE TABLE main.StringIds AS SELECT * FROM whole.StringIds WHERE id IN ({' UNION '.join(used)})"
        )
        cut.commit()
        cut.execute("VACUUM")
        return cut.serialize()
