"""`harness init FILE -- COMMAND`. The recorder of launches runs in tests/gpu; here a script writes its files."""

import json
import shutil
import struct
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from harness import InOut, Input, Output, Uniform
from harness.cli.main import main
from harness.compile.binding import Memory, bind
from harness.compile.build import build
from harness.features.scaffold import launch_draft, recording
from harness.model.hardware.gpus import device_of, gpu_named
from harness.model.kernel import Shape
from harness.workload.loading import load_workload

pytestmark = pytest.mark.slow

ADDRESSES = {"image_cells": 1 << 40, "order": 2 << 40, "out": 3 << 40}
BLUR = [
    struct.pack("<Qif", ADDRESSES["image_cells"], 256, 2.0),
    struct.pack("<Q", ADDRESSES["order"]),
    struct.pack("<Q", ADDRESSES["out"]),
    struct.pack("<f", 0.1),
]
WEIGHTS = np.array([0.25, 0.5, 0.25], np.float32).tobytes()


def init(*arguments):
    return CliRunner().invoke(main, ["init", *map(str, arguments)])


@pytest.fixture
def launched(fixtures, tmp_path, monkeypatch):
    """Runs init on program.cu with a command that leaves these launches as the recorder would."""
    monkeypatch.setattr(recording, "find_library", lambda _: tmp_path)
    monkeypatch.setattr(recording, "_built_recorder", lambda _: tmp_path)
    shutil.copy(fixtures / "own/program.cu", tmp_path)
    (left := tmp_path / "left").mkdir()
    buffers = [
        np.linspace(-1, 1, 512, dtype=np.float32),
        np.array([1, 0], np.int32),
        np.zeros(512, np.float32),
    ]

    def run(*options, arguments=BLUR):
        launches = {"_Z4makePfi": ([BLUR[2], bytes(4)], 2), "_Z4blurILi256EEv5ImagePKiPff": (arguments, 0)}
        for number, (symbol, (given, first)) in enumerate(launches.items()):
            addresses = list(ADDRESSES.values())[first:]
            for address, data in zip(addresses, buffers[first:], strict=True):
                data.tofile(left / f"{number}.{address}")
            (left / f"{number}.weights").write_bytes(WEIGHTS)
            launch = {"grid": [2, 1, 1], "block": [256, 1, 1], "cluster": [0, 0, 0], "shared_bytes": 1024}
            launch |= {"symbol": symbol, "cooperative": False, "arguments": list(map(list, given))}
            launch["changed"] = {address: address == ADDRESSES["out"] for address in addresses}
            (left / f"{number}.json").write_text(json.dumps(launch), encoding="utf-8")
        return init(
            tmp_path / "program.cu", *options, "--", "sh", "-c", 'cp "$0"/* "$HARNESS_RECORDING"', left
        )

    return run


def test_the_workload_repeats_the_launch_byte_for_byte(launched, tmp_path):
    result = launched()
    assert "It also launched make." in result.stderr
    loaded = load_workload(tmp_path / "workload.py")
    workload, built = loaded.workload, build(loaded, device_of(gpu_named("h100")))
    ((blur,),) = built.launches.values()
    assert (blur.shape, blur.launch.constants) == (
        Shape((2, 1, 1), (256, 1, 1), None, 1024),
        {"weights": WEIGHTS},
    )
    passed = workload.launch_arguments(blur.launch)
    assert bind(passed, blur.function.parameters, workload.tensors, Memory(ADDRESSES.get)) == BLUR
    assert [(type(each), each.dtype.name, each.shape, each.fill) for each in workload.tensors.values()] == [
        (Input, "fp32", (512,), Uniform(-1, 1)),
        (Input, "int32", (2,), "workload_data/order.bin"),
        (InOut, "fp32", (512,), 0),
    ]
    assert np.fromfile(tmp_path / "workload_data/order.bin", np.int32).tolist() == [1, 0]
    assert "the results of blur_256 stand as one" in built.static_run().notes[0]


def test_each_constant_of_a_declaration_is_set_or_left_blank(launched, tmp_path):
    text = (tmp_path / "program.cu").read_text(encoding="utf-8").replace("+ bias;", "+ bias + lost + same;")
    text = text.replace("float weights[3];", "float lost, same = 2, unused, weights[3];")
    (tmp_path / "program.cu").write_text(text, encoding="utf-8")
    (tmp_path / "left/1.same").write_bytes(struct.pack("f", 2))
    assert "The program's lost could not be read" in launched().stderr
    text = (tmp_path / "workload.py").read_text(encoding="utf-8")
    found = {name: name in text for name in ('"weights": (', '"lost": ...', "same", "unused")}
    assert list(found.values()) == [True, True, False, False]


def test_a_pointer_that_is_passed_twice_is_one_tensor(launched, tmp_path):
    launched(arguments=[BLUR[2] + BLUR[0][8:], bytes(8), *BLUR[2:]])
    workload = load_workload(tmp_path / "workload.py").workload
    assert list(workload.tensors) == ["image_cells"]
    assert workload.launch_arguments(workload.variants["blur_256"].launches[0])[1:3] == (0, "image_cells")


@pytest.mark.parametrize(
    ("options", "arguments", "expected"),
    [
        (["--kernel", "blur<32>"], BLUR, "did not launch blur<32>. It launched blur<256>"),
        (["--kernel", "blur", "--kernel", "make"], BLUR, "were given different arguments"),
        ([], BLUR[:3], "takes other arguments than the file's"),
        ([], [BLUR[0], struct.pack("<Q", 64), *BLUR[2:]], "`const int* order` of blur<256> points"),
    ],
)
def test_a_launch_that_cannot_be_repeated_says_why(launched, tmp_path, options, arguments, expected):
    result = launched(*options, arguments=arguments)
    assert (result.exit_code, expected in result.stderr) == (2, True)
    assert not (tmp_path / "workload.py").exists()


def test_an_accessors_elements_are_not_its_indices():
    accessor = (
        "Packed<TensorAccessor<c10::ArrayRef<long>, c10::Half, 1ul, Traits, int>, Check<2ul, int>, int>"
    )
    assert list(map(launch_draft._element, (accessor, "unsigned char const*", "Cell*"))) == [
        "fp16",
        "uint8",
        None,
    ]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_recorder_builds_and_a_command_without_a_launch_is_named(fixtures, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "find_library", lambda _: tmp_path)
    result = init(fixtures / "own/program.cu", "-o", tmp_path, "--", "false")
    assert "false ended with status 1 and ran none of make, blur" in result.stderr


def test_a_python_function_is_called_as_the_program_called_it(tmp_path):
    torch = pytest.importorskip("torch")
    (tmp_path / "ops.py").write_text(
        """from __future__ import annotations
import torch
def pick(x: Unknown, rows, calls, *, scale=2.0, dtype=torch.float32):
    calls += 1
    return scaled(x[rows], scale).to(dtype), x
def scaled(x, scale):
    return x * scale
print("testing")
pick(torch.arange(8.0).reshape(4, 2).T.bfloat16(), torch.tensor([1, 0, 1]), torch.zeros(1), scale=3.0)
raise SystemExit(1)
""",
        encoding="utf-8",
    )
    assert "testing" in init(tmp_path / "ops.py", "--", sys.executable, tmp_path / "ops.py").stdout
    workload = load_workload(tmp_path / "workload.py").workload
    assert {name: (type(each), each.layout.partition(" ")[2]) for name, each in workload.tensors.items()} == {
        "x": (Input, "bf16 (2, 4) (1, 2)"),
        "rows": (Input, "int64 (3,) (1,)"),
        "calls": (InOut, "fp32 (1,) (1,)"),
        "result_0": (Output, "fp32 (3, 4) (4, 1)"),
    }
    (step,) = workload.variants["pick"].steps
    assert step(torch.ones(1), [0], torch.zeros(1)) == {"result_0": torch.tensor([3.0])}


def test_without_a_command_a_python_file_gives_blanks(fixtures, tmp_path):
    result = init(fixtures / "own/tuned.py", "--kernel", "gate_kernel", "-o", tmp_path)
    text = (tmp_path / "workload.py").read_text(encoding="utf-8")
    assert result.exit_code == 0
    assert all(part in text for part in ('"y": Input(...', '"out": Output(...', '"count": ...'))
    assert "BLOCK" not in text  # the autotuner would refuse it
    assert (
        "Did you mean" in init(fixtures / "own/tuned.py", "--kernel", "gat", "-o", tmp_path / "b.py").stderr
    )
