"""The `harness` command. Its modules import their work lazily, so that help is instant."""

import atexit
import contextlib
import gc
import importlib
import io
import itertools
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import click

from harness.errors import HarnessError, InputError, MachineError
from harness.version import VERSION

# Each is a module of this package with a `command`.
COMMANDS = (
    "profile",
    "watch",
    "run",
    "analyze",
    "inspect",
    "compare",
    "baseline",
    "check",
    "tune",
    "judge",
    "merge",
    "mcp",
    "init",
    "extract",
    "list",
    "doctor",
)
ERROR_PREFIX = "error: "
OUTPUTS = ("--html", "--csv", "--perfetto", "--junit", "--markdown", "--history")


class Ended(KeyboardInterrupt):
    """SIGTERM or SIGHUP. It unwinds as Ctrl-C does, which ends processes and removes scratch folders."""


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"warning: {record.getMessage()}", err=True)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"harness.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _process_settings():
                return super().invoke(ctx)
        except HarnessError as error:
            message, status = f"{ERROR_PREFIX}{error}", error.exit_status
        except KeyboardInterrupt as interrupt:
            # As a shell reports a signal. Click's own 1 would read as a regression.
            number = interrupt.args[0] if isinstance(interrupt, Ended) else signal.SIGINT
            message, status = "Interrupted.", 128 + number
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            message = f"error: {error.strerror or error}{place}. Check the disk's space and permissions, and TMPDIR."
            status = MachineError.exit_status
        except MemoryError:
            message, status = (
                "error: This machine is out of memory. Use a smaller input.",
                MachineError.exit_status,
            )
        with contextlib.suppress(OSError):
            click.echo(message, err=True)
        raise SystemExit(status)


def _refuse_repeats(command: click.Command, arguments: list[str]) -> None:
    """Of an option that takes one value, click would keep the last in silence. So would a file of two outputs."""
    context = click.Context(command, **{**command.context_settings, "resilient_parsing": True})
    values, _, given = command.make_parser(context).parse_args(list(arguments))
    for option in given:
        if (
            isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
            and given.count(option) > 1
        ):
            raise InputError(
                f"{option.opts[0]} is given {given.count(option)} times, and takes one value. "
                "Give it once, and run the command again for each other value."
            )
    outputs = [(each.opts[0], str(values.get(each.name or ""))) for each in given if each.opts[0] in OUTPUTS]
    for (first, one), (second, other) in itertools.combinations(outputs, 2):
        if os.path.realpath(one) == os.path.realpath(other) and not one.startswith("/dev/"):
            raise InputError(f"{first} and {second} name the same file. Give each its own.")


@contextlib.contextmanager
def _process_settings() -> Iterator[None]:
    def end(number: int, _frame: object) -> None:
        raise Ended(number)

    with contextlib.ExitStack() as undo:
        for number in (signal.SIGTERM, signal.SIGHUP):
            # Under nohup, SIGHUP stays ignored.
            if (
                threading.current_thread() is threading.main_thread()
                and signal.getsignal(number) == signal.SIG_DFL
            ):
                undo.callback(signal.signal, number, signal.signal(number, end))
        log, handler = logging.getLogger("harness"), Warnings()
        log.addHandler(handler)
        undo.callback(log.removeHandler, handler)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for what the locale cannot encode
        yield


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def main() -> None:
    """Compile, check, time and diagnose CUDA kernels.

    \b
    Exit status: 0 fine; 1 a regression or a wrong result; 2 bad input;
    3 the machine or a tool could not do the job.
    """
    atexit.register(_leave_quickly)


def _leave_quickly() -> None:
    """Python would spend a fifth of a second taking its libraries apart. Triton lists what is left as leaks."""
    (gc.unfreeze if "triton" in sys.modules else gc.freeze)()
