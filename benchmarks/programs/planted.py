"""Runs one of the planted steps twelve times, as a user's script would, and prints the last six's mean in ms.

    python planted.py STEPS.py NAME [fixed | both] [BYTES]

BYTES adds an operator that scales a tensor of that size. A lock gives all steps but the first the GPU to
themselves, so the seconds that programs take to start and to be read can pass side by side.
"""

import fcntl
import gc
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import IO

import torch

STEPS, TIMED = 12, 6
SETTLING_SECONDS = 0.03  # for the driver to finish with the memory that was freed


def wait_for(turn: IO[bytes], mode: int) -> None:
    """Those who wait to be alone go first, so the programs that are starting gather and share one turn."""
    with Path(f"{turn.name}.wanted").open("wb") as wanted:
        if mode == fcntl.LOCK_EX:
            fcntl.flock(wanted, fcntl.LOCK_SH)
        else:
            fcntl.flock(turn, fcntl.LOCK_UN)
            fcntl.flock(wanted, fcntl.LOCK_EX)
            fcntl.flock(wanted, fcntl.LOCK_UN)
        fcntl.flock(turn, mode)


def mean_step_ms(
    build: Callable[[], Callable[[], object]], added_bytes: Sequence[int], turn: IO[bytes]
) -> float:
    wait_for(turn, fcntl.LOCK_SH)
    step = build()
    extra = [torch.ones(count // 4, device="cuda") for count in added_bytes]
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    if re.search("compile|cuda-graphs", os.environ.get("HARNESS_SWITCHES", "")):
        fcntl.flock(turn, fcntl.LOCK_UN)  # compiling would hold up the others for too long
    for number in range(STEPS):
        if number == STEPS - TIMED:
            marks[0].record()
        step()
        if extra:
            extra[0].mul_(1.0)
        if number == 0:
            torch.cuda.synchronize()
            wait_for(turn, fcntl.LOCK_EX)
    marks[1].record()
    torch.cuda.synchronize()
    del step, extra
    gc.collect()
    torch.cuda.empty_cache()
    time.sleep(SETTLING_SECONDS)
    return marks[0].elapsed_time(marks[1]) / TIMED


def main() -> None:
    file, name, *options = sys.argv[1:]
    sys.path.insert(0, str(Path(file).parent))
    steps = __import__(Path(file).stem)
    __import__("torch._dynamo")  # an optimizer does, which would take a second of the turn
    if hasattr(steps, "load_library"):
        steps.load_library(name)
    gc.freeze()
    added_bytes = [int(word) for word in options if word.isdigit()]
    with Path(os.environ["TURN_FILE"]).open("wb") as turn:
        for fixed in (False, True) if "both" in options else ("fixed" in options,):
            print(mean_step_ms(partial(steps.built, name, fixed), added_bytes, turn))


if __name__ == "__main__":
    main()
