"""Options that several commands share."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.errors import InputError

if TYPE_CHECKING:
    from harness.distribute.pool import GpuPool
    from harness.measure.machine import MachineOptions

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]

BRIEF = "harness.brief"

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
# It changes how a result is printed and nothing else, so it goes to `output.print_brief` by way of the context.
brief = click.option(
    "--brief",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _option, given: context.meta.update({BRIEF: given}),
    help="Print the answer alone, in under 4 KB.",
)
size = click.option(
    "--size", metavar="NAME|n=4096,...", help="A named size, or values. Default: the first size."
)
sizes = click.option(
    "--size",
    "sizes",
    multiple=True,
    metavar="NAME|n=4096,...|FILE.csv",
    help="A named size, or values; repeat it, or give a table, for a list. Default: the first size.",
)
variants = click.option(
    "--variant", "variants", multiple=True, metavar="NAME", help="Only this variant; repeatable."
)
cache = click.option(
    "--cache",
    type=click.Choice(["cold", "warm"]),
    default="cold",
    show_default=True,
    help="L2 before each call.",
)
history = click.option(
    "--history",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Add the times to this file, and plot it in the page.",
)
keep_raw = click.option(
    "--keep-raw",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Keep Nsight's own files here. They hold your environment.",
)
_device = click.option(
    "--device", type=click.IntRange(0), default=0, help="Which GPU, among those that CUDA shows."
)
_ncu = click.option("--ncu", type=click.Path(path_type=Path), help="The ncu to use.")
_timeout = click.option(
    "--timeout",
    "timeout_seconds",
    type=click.FloatRange(0, min_open=True),
    default=60.0,
    show_default=True,
    metavar="SECONDS",
    help="The limit for one call of one variant.",
)
_remeasure = click.option("--remeasure-roofs", is_flag=True, help="Ignore the cached roofs.")
_nsys = click.option("--nsys", type=click.Path(path_type=Path), help="The nsys to use.")
MACHINE = (_device, _nsys, _ncu, _timeout, _remeasure, keep_raw)
RESIDENT_MACHINE = (_device, _ncu, _timeout, _remeasure)
_POOL = (
    click.option("--devices", metavar="all|0,1", help="Spread the work over these GPUs of this machine."),
    click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster."),
)
shard = click.option("--shard", metavar="2/4", help="Take only this share of the workloads.")


def pattern(_context: click.Context, _option: click.Parameter, text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text)
    except re.error as error:
        raise click.BadParameter(f"it is not a regular expression: {error}.") from error


def gathered(name: str, build: Callable[..., object], declared: Sequence[Decorator]) -> Decorator:
    """Adds the `declared` options. The command gets what `build` makes of them, as its argument `name`."""
    params = click.command(name)(all_of(declared, lambda: None)).params
    keys = [str(each.name) for each in params if each.expose_value]

    def decorate(command: Callback) -> Callback:
        @functools.wraps(command)
        def gathering(**given: Any) -> None:
            own = {key: given.pop(key) for key in keys}
            command(**{name: build(**own)}, **given)

        return all_of(declared, gathering)

    return decorate


def _pool(devices: str | None, scheduler: str | None) -> "GpuPool":
    from harness.distribute.pool import GpuPool

    if devices is not None and (scheduler is not None or click.get_current_context().params.get("device")):
        raise InputError("--devices goes with neither --device nor --scheduler. Give one of them.")
    if devices is not None and not re.fullmatch(r"all|[0-9]{1,4}(,[0-9]{1,4})*", devices):
        raise InputError(f"--devices: cannot read {devices!r}. Write `all`, or numbers such as 0,2.")
    # An unset variable in a CI script must not bring the work to this machine.
    if scheduler is not None and not scheduler.strip():
        raise InputError("--scheduler is empty. Give an address such as tcp://host:8786.")
    numbers = map(int, devices.split(",")) if devices and devices != "all" else ()
    return GpuPool(tuple(dict.fromkeys(numbers)), devices == "all", scheduler)


def machine_options(**given: Any) -> "MachineOptions":
    from harness.measure.machine import MachineOptions

    return MachineOptions(**given)


def start_ahead(machine: "MachineOptions", pool: "GpuPool", counted_with: str | None = None) -> None:
    """Call it before a command's imports. `counted_with` is the cache mode, if counters will be collected."""
    from harness.measure.machine import starting_ahead

    if pool.spreads:
        return
    workers = click.get_current_context().with_resource(starting_ahead(machine))
    if counted_with:
        from harness.measure.backends.ncu import expect_counting
        from harness.model.conditions import CacheMode

        expect_counting(machine, workers, CacheMode(counted_with))


def all_of(decorators: Sequence[Decorator], command: Callback) -> Callback:
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


pool = gathered("pool", _pool, _POOL)
machine = gathered("machine", machine_options, MACHINE)
