"""Measures each candidate in workers of its own, and keeps its run, so that a second try goes on from there."""

import contextlib
import functools
import json
import shutil
import tempfile
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.compile.build import build
from harness.distribute.jobs import Node, RemoteJob
from harness.distribute.pool import GpuPool
from harness.distribute.spread import spread
from harness.errors import HarnessError, InputError, MachineError, NoGpuError
from harness.features.judge.kernelbench import ModelForm, Pairing, write_workload
from harness.features.judge.submissions import Submission
from harness.measure.machine import Machine, MachineOptions, open_machine
from harness.measure.measurement import Method, measure
from harness.measure.workers import Progress
from harness.model.codec import decode
from harness.model.device import Precision
from harness.model.run import Origin, Part, Run, VariantRecord
from harness.model.verdict import Scrutiny
from harness.store.archive import Archive
from harness.store.runs import is_run, load_run, save_run
from harness.system import process
from harness.system.privacy import public
from harness.system.tool_failures import tool_failure
from harness.version import VERSION
from harness.workload.loading import LoadedWorkload, load_workload

JUDGED_FOLDER = Path("profiles", "judged")


@dataclass(frozen=True)
class JudgeSettings:
    size: str | None = None
    precision: Precision | None = None  # that a candidate may compute in
    compiled: bool = True  # time torch.compile too
    counters: bool = True
    sanitize: bool = True  # where there is a sanitizer


@dataclass(frozen=True)
class Heard:
    submission: Submission
    run: Run | HarnessError
    folder: Path | None = None
    resumed: bool = False


def hear(
    submissions: Sequence[Submission],
    settings: JudgeSettings,
    machine: MachineOptions,
    pool: GpuPool,
    progress: Progress,
    *,
    fresh: bool = False,
) -> Generator[Heard, None, None]:
    """As they end. One that cannot be judged does not stop the others."""
    waiting: list[tuple[Submission, Path]] = []
    for submission in submissions:
        folder = folder_of(submission, settings, machine.timeout_seconds)
        if is_run(folder) and not fresh:
            with contextlib.suppress(InputError):  # a damaged one is measured again
                yield Heard(submission, load_run(folder), folder, resumed=True)
                continue
        waiting.append((submission, folder))
    jobs = [
        RemoteJob(each.name, judge_job, (each, settings), functools.partial(each.files, settings.size))
        for each, _ in waiting
    ]
    with contextlib.closing(spread(jobs, pool, machine, progress)) as answers:
        for index, answer in answers:
            submission, folder = waiting[index]
            if isinstance(answer, NoGpuError):  # all would fail alike
                raise answer
            if isinstance(answer, HarnessError):
                yield Heard(submission, answer)
            else:
                shutil.rmtree(folder, ignore_errors=True)
                yield Heard(submission, answer.runs[0], save_run(answer.runs[0], folder))


def folder_of(submission: Submission, settings: JudgeSettings, timeout_seconds: float) -> Path:
    digest = submission.digest(settings.size, (VERSION, settings, timeout_seconds))
    return JUDGED_FOLDER / f"{submission.problem}-{digest}"


def judge_job(order: tuple[Submission, JudgeSettings], node: Node) -> Archive:
    submission, settings = order
    reference = node.path_of(submission.reference)
    with open_machine(node.machine, node.progress, timing=True) as machine:
        machine.expect_roofs()
        if submission.candidate is None:
            loaded = load_workload(reference, settings.size)
            names = [name for name, each in loaded.workload.variants.items() if each.library]
            return Archive((_measured(machine, loaded, [*names, submission.name], settings),))
        machine.progress("reading the problem")
        form = _form_of(reference, reference.read_bytes(), node.machine)
        candidate = str(node.path_of(submission.candidate))
        pairing = Pairing(str(reference), candidate, form, settings.compiled, settings.precision)
        loaded = load_workload(write_workload(pairing, machine.scratch / "problem" / submission.problem))
        return Archive((_measured(machine, loaded, (), settings),))


def _measured(machine: Machine, loaded: LoadedWorkload, names: Sequence[str], settings: JudgeSettings) -> Run:
    method = Method(counters=settings.counters, count_libraries=False, scrutiny=Scrutiny.THOROUGH)
    notes: tuple[str, ...] = ()
    if settings.sanitize:
        try:
            machine.sanitizer().version()
            method = replace(method, sanitize=True)
        except MachineError as error:
            notes = (f"It was not sanitized. {public(str(error))}",)
    machine.progress("compiling")
    try:
        built = build(loaded, machine.gpu.device, names).runnable()
    except InputError as error:
        # Libraries are not compiled, so the mistake is the candidate's.
        failed = VariantRecord(names[-1], failure=public(str(error)))
        return Run(Origin.MEASURED, machine.gpu.device, problem=loaded.problem, variants=(failed,))
    (run,) = measure(machine, [built], method)
    roofs, roof_notes = machine.roofs()
    missing = run.missing + (Part.SANITIZER,) * (not method.sanitize)
    return replace(run, roofs=roofs, notes=(*run.notes, *notes, *roof_notes), missing=missing)


@functools.cache
def _form_of(reference: Path, _text: bytes, machine: MachineOptions) -> ModelForm:
    """Once for all the candidates of a problem, while its text is the same."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "form.json")
        arguments = process.python_module(
            "harness.features.judge.form_child", str(reference), str(answer), str(machine.device)
        )
        environment = {"PYTHONDONTWRITEBYTECODE": "1"}
        completed = process.run(
            process.Command(arguments, machine.timeout_seconds, environment, contained=True)
        )
        if not answer.exists():
            raise tool_failure(
                "python", completed.output, f"{reference.name} could not be run. Is PyTorch installed?"
            )
        text = answer.read_text(encoding="utf-8")
    if completed.status:
        raise InputError(text)
    return decode(ModelForm, json.loads(text))
