"""A stand-in for nsys, and made-up captures of a PyTorch program for it to deliver.

The program is real, and runs under the injected code. It chooses its capture by what it prints.
"""

import contextlib
import json
import sqlite3
import sys
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness.cli.main import main
from harness.measure.machine import Machine
from harness.measure.worker.protocol import Probed
from harness.model.hardware.gpus import choose_gpu, device_of
from tests.importers.nsys.nsys_files import Program

NSYS = """#!{python} -IS
import shutil, subprocess, sys
if sys.argv[1:] == ["--version"]:
    sys.exit(print("Version 2025.3.1"))
first = next(at for at, word in enumerate(sys.argv) if at > 1 and not word.startswith("-"))
done = subprocess.run(sys.argv[first:], stdout=subprocess.PIPE, text=True)
output = next(word.partition("=")[2] for word in sys.argv if word.startswith("--output="))
shutil.copy("{folder}/" + (done.stdout.strip() or "plain") + ".sqlite", output + ".sqlite")
sys.exit(done.returncode)
"""
OPENERS = ("program.running", "tune.program", "gate.programs")


def own_range(kind, name="", **details):
    return "harness:" + json.dumps({"kind": kind, "name": name, **details})


def capture(path, operators, steps=12, scatter=0):
    """`operators` has the name, module and microseconds of each launch of a step, on fp32 matrices."""
    program, inputs = Program(), []
    matrix = {"types": "Tensor(float)", "shapes": [512, 512], "strides": [512, 1], "values": []}
    for step in range(steps):
        with program.range(own_range("recording", "step")) if step == 2 else contextlib.nullcontext():
            for line, (name, module, lasts) in enumerate(operators, 1):
                texts = [
                    own_range("module", "Linear", path=module),
                    own_range("function", "Model.forward", lines=[["/home/me/model.py", line]]),
                    f"{name}, op_id = {line}",
                ]
                with contextlib.ExitStack() as stack:
                    for text in texts * (step == 2):
                        stack.enter_context(program.range(text))
                    program.launch(f"kernel_of_{name[6:]}", lasts + scatter * (step % 3))
                inputs.append(
                    (program.process, line, json.dumps({key: [one] * 2 for key, one in matrix.items()}))
                )
        with program.range(own_range("step")):
            pass
    with contextlib.closing(sqlite3.connect(program.save(path))) as database, database:
        database.execute("CREATE TABLE HARNESS_OPERATOR_INPUTS (pid, opId, inputs)")
        database.executemany("INSERT INTO HARNESS_OPERATOR_INPUTS VALUES (?, ?, ?)", inputs)
    return path


@pytest.fixture
def captures(tmp_path):
    """Call it with a name and operators. A program that prints nothing gets the one named `plain`."""
    (folder := tmp_path / "captures").mkdir()
    return lambda name, operators, **options: capture(folder / f"{name}.sqlite", operators, **options)


@pytest.fixture
def harness(tmp_path, monkeypatch, captures):
    @contextlib.contextmanager
    def open_machine(options, progress):
        gpu = Probed(device_of(choose_gpu("h100")), "580", "gpu")
        yield Machine(gpu, options, Path(tempfile.mkdtemp(dir=tmp_path)), progress, None)

    nsys = tmp_path / "nsys"
    nsys.write_text(NSYS.format(python=sys.executable, folder=tmp_path / "captures"), encoding="utf-8")
    nsys.chmod(0o755)
    for module in OPENERS:
        monkeypatch.setattr(f"harness.features.{module}.open_machine", open_machine)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HARNESS_NSYS", str(nsys))
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
