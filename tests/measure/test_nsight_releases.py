"""Our command lines against the options of four years of Nsight.

`HARNESS_NSIGHTS` may list folders of Nsight Compute, as PATH does. Each then gets the real command lines.
"""

import os
import subprocess
from pathlib import Path

import pytest

from harness.measure import program
from harness.measure.backends import ncu, nsys, options
from harness.system.tools import Tool, find_tool
from tests.replay import OPTIONS

INSTALLED = [Path(folder) for folder in os.environ.get("HARNESS_NSIGHTS", "").split(os.pathsep) if folder]


def command_lines(counter, tracer, folder, monkeypatch):
    """All forms that the harness uses, with a program whose own argument no tool takes."""
    own, lines = program.Program(["true", "--no-such-option"]), []
    monkeypatch.setattr(program, "run_contained", lambda command: lines.append(command.arguments))
    program.trace_program(tracer, own, folder, print, None, lambda: False)
    for per_shape in (True, False):
        program.count_program(
            counter, own, folder, program.launch_filters(["k"], [2], per_shape=per_shape), 1
        )
    reader = ncu.NcuReader.__new__(ncu.NcuReader)
    vars(reader).update(_ncu=counter, _job=ncu.Job(ncu.Task.COUNT), _features=ncu.EVERY_FEATURE)
    workers = reader._profiler(ncu.FIRST_OF_EACH_SHAPE)(folder), nsys.nsys_arguments(tracer, folder)
    return [*lines, *([*line, *own.arguments] for line in workers)]


@pytest.mark.parametrize("release", OPTIONS)
def test_every_option_is_one_that_the_release_lists(release, tmp_path, monkeypatch):
    monkeypatch.setattr(options, "known_options", lambda tool: OPTIONS[release][tool.name].split())
    tools = (Tool(name, Path(name)) for name in ("ncu", "nsys"))
    for tool, *line in command_lines(*tools, tmp_path, monkeypatch):
        given = {word.partition("=")[0] for word in line[: line.index("true")] if word.startswith("--")}
        assert given <= set(OPTIONS[release][tool].split())
        assert ("--cuda-event-trace=false" in line) == (tool == "nsys" and release > "2025")


def test_a_tool_is_asked_once_and_again_when_it_changes(tmp_path):
    tool, calls = Tool("ncu", tmp_path / "ncu"), tmp_path / "calls"
    tool.path.write_text(
        f"#!/bin/sh\necho >>{calls}\necho '  -a [ --all ] arg  Unlike --some.'", encoding="utf-8"
    )
    tool.path.chmod(0o755)
    assert [options.taken(tool, ["--all=1", "--some"]) for _ in range(2)] == [["--all=1"]] * 2
    os.utime(tool.path, ns=(0, 0))
    options.known_options(tool)
    assert calls.read_text(encoding="utf-8") == "\n\n"


@pytest.mark.slow
@pytest.mark.parametrize("folder", INSTALLED, ids=str)
def test_an_installed_release_gets_past_the_command_line(folder, tmp_path, monkeypatch):
    counter = find_tool("ncu", folder)
    for line in command_lines(
        counter, Tool("nsys", next(folder.glob("host/target-*/nsys"))), tmp_path, monkeypatch
    ):
        done = subprocess.run(line, capture_output=True, encoding="utf-8")
        started = ("CUDA driver", "No kernels were profiled", "Generat", "Collecting data")
        assert any(sign in done.stdout + done.stderr for sign in started), (
            line[:2],
            done.stdout,
            done.stderr,
        )
        for file in tmp_path.iterdir():
            file.unlink()
