"""Stands between the harness and a command, and ends all that the command started.

nsys and ncu put their targets in other groups and sessions, and a harness that gets SIGKILL can end nothing
itself. So this process adopts the command's orphans, and holds a socket that closes when the harness is done
or dead. It runs as a script, on the standard library alone: `supervisor.py SOCKET COMMAND...`.
"""

import contextlib
import ctypes
import os
import select
import signal
import sys
import time

PR_SET_CHILD_SUBREAPER = 36
POLL_SECONDS = 0.02  # every contained command ends up to this late
GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL, for a profiler to remove its files
# A process that is stuck in the driver outlasts even SIGKILL, and must not hang the harness too.
GIVE_UP_SECONDS = 30.0


class ProcessTree:
    def __init__(self, first: int) -> None:
        self.first = first
        self.status: int | None = None

    def any_left(self) -> bool:
        """Also collects those that have ended."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.first:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def end(self) -> None:
        # Asked first, so that a profiler can write what it has and remove its own files.
        if self.status is None:
            _send(-self.first, signal.SIGTERM)
        elif self.any_left():
            for pid in _descendants():
                _send(pid, signal.SIGTERM)
        asked = time.monotonic()
        while self.any_left() and (waited := time.monotonic() - asked) < GIVE_UP_SECONDS:
            for pid in _descendants() if waited > GRACE_SECONDS else ():
                _send(pid, signal.SIGKILL)
            time.sleep(POLL_SECONDS)


def adopt_orphans() -> None:
    with contextlib.suppress(AttributeError):  # Linux alone has it
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def main(line: int, arguments: list[str]) -> None:
    os.set_inheritable(line, False)
    adopt_orphans()
    # A batch system signals every process of a job, and this one has to outlive the others.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        # Python ignores these two, which the command would inherit.
        restored = (signal.SIGPIPE, signal.SIGXFSZ)
        family = ProcessTree(
            os.posix_spawnp(arguments[0], arguments, os.environ, setpgroup=0, setsigdef=restored)
        )
    except OSError as error:
        answer = f"error {error.errno}"
    else:
        while family.any_left() and family.status is None:
            if select.select([line], [], [], POLL_SECONDS)[0]:
                break
        family.end()
        answer = f"status {-signal.SIGKILL if family.status is None else family.status}"
    with contextlib.suppress(OSError):
        os.write(line, answer.encode())


def _descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    # Importing pathlib would double this script's start-up.
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]


def _send(pid: int, request: signal.Signals) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, request)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
