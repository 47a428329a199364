"""From a profiler's output to the cause of its failure and the remedy."""

import logging
import os
import pwd
import re
import tempfile
from pathlib import Path

from harness.errors import MachineError
from harness.system.logs import keep_log
from harness.system.privacy import public

LOCK_FAILED = (
    r"InterprocessLockFailed|Failed to (open/create|open) lock file|Failed to acquire the interprocess lock"
)
# In TMPDIR: the first in recent releases, the second in older ones.
LOCK_FILES = ("nvidia/nsight_compute/lock*", "nsight-compute-lock*")
KNOWN = {
    "ERR_NVGPUCTRPERM": (
        "This user may not read the GPU's performance counters (ERR_NVGPUCTRPERM). Run as root, give a container "
        "`--cap-add SYS_ADMIN`, or load the driver with `NVreg_RestrictProfilingToAdminUsers=0`."
    ),
    "driver resource was unavailable": (
        "Another tool, usually DCGM, holds the performance counters. This is no matter of permissions: "
        "pause it with `dcgmi profile --pause`, and afterwards `dcgmi profile --resume`."
    ),
    LOCK_FAILED: "ncu cannot take its lock (InterprocessLockFailed).",
    r"Profiling is not supported on|Unsupported GPU|ERR_NVCMPGPU": (
        "This ncu does not support this GPU. Install a newer Nsight Compute, and name it with --ncu."
    ),
    r"[Dd]river is not compatible with|LibraryNotLoaded": (
        "This Nsight does not work with this driver. Install the one of the driver's CUDA release. "
        "In a sandbox such as gVisor, none can count."
    ),
    "shared with other MIG instances": (
        "ncu cannot count the units that this MIG slice shares with others. Use a slice that has its GPU "
        "instance to itself."
    ),
    r"==ERROR==.*LaunchFailed": (
        "A kernel failed under ncu (LaunchFailed). Look for a stray access with compute-sanitizer; a kernel "
        "that waits for the host or for another kernel cannot be replayed."
    ),
    r"libdw\.so|importer binary and its dependencies|Importer error status|\.qdstrm\s*$": (
        "nsys recorded a trace but could not convert it, which needs libdw.so.1. Install libdw1 (Debian, Ubuntu) "
        "or elfutils-libs (Fedora, RHEL)."
    ),
    r"No space left on device|Disk quota exceeded|database or disk is full": (
        "The temporary folder is full. Free some space, or set TMPDIR to a folder with room."
    ),
}
NO_KERNELS = "No kernels were profiled"
# Not the lines of a traceback that quote the code, which are indented.
ERROR_LINE = re.compile(r"^(?=\S).*(==ERROR==|Error\b|\berror\b).*$", re.MULTILINE)
# What ncu says before or after any error.
VAGUE = re.compile(
    r"An error was reported by|application returned an error code|An error occurred while trying"
)
LONGEST_QUOTE = 300  # a few lines of a terminal; the log has the rest


def tool_failure(tool: str, output: str, what: str = "") -> MachineError:
    """What happened, its cause and remedy, and where the log is. The message is safe to store."""
    return MachineError(f"{what} {explain(tool, output)} {keep_log(tool, output)}".strip())


def explain(tool: str, output: str) -> str:
    """The first specific error, since those that follow are its consequences."""
    known = [(found.start(), key) for key in KNOWN if (found := re.search(key, output, re.MULTILINE))]
    if known:
        _, pattern = min(known)
        return f"{KNOWN[pattern]} {_lock_advice()}" if pattern == LOCK_FAILED else KNOWN[pattern]
    errors = (found[0] for found in ERROR_LINE.finditer(output))
    if first := min(errors, key=lambda line: bool(VAGUE.search(line)), default=None):
        return f"{tool} failed: {_quoted(first)}"
    if NO_KERNELS in output:
        return (
            f"ncu matched no kernel ({NO_KERNELS}). The kernels must be launched on each run, and by a process "
            "that ncu started."
        )
    last = output.strip().rpartition("\n")[2]
    return f"{tool} failed after: {_quoted(last)}" if last else f"{tool} failed and printed nothing."


def _quoted(line: str) -> str:
    return public(line.strip())[:LONGEST_QUOTE]


def _lock_advice() -> str:
    remedy = "If no other ncu is running, set TMPDIR to a folder of your own."
    folder = Path(tempfile.gettempdir())
    locks = [path for pattern in LOCK_FILES for path in sorted(folder.glob(pattern))]
    # Where its folder is closed to this user, the lock itself cannot be seen.
    locks += filter(os.path.lexists, (folder / LOCK_FILES[0]).parents[:2])
    if not locks:
        return f"It could not make $TMPDIR/{LOCK_FILES[0]}. {remedy}"
    lock = min(locks, key=lambda path: os.access(path, os.W_OK))
    owner = lock.lstat().st_uid
    try:
        name = pwd.getpwuid(owner).pw_name
    except KeyError:
        name = f"user id {owner}"
    # The name is for the terminal alone, since the message may be stored.
    logging.getLogger(__name__).warning(f"ncu's lock {lock} belongs to {name}.")
    return (
        f"$TMPDIR/{lock.relative_to(folder)} belongs to user id {owner}, who can remove it or let all write it. "
        f"{remedy}"
    )
