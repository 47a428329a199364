"""The `kernel_metrics` fixture, which lets a test assert on a workload's metrics.

pytest loads this in every project. It lies outside `harness`, since a project may have a module of that name.
"""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest

Metrics = dict[str, dict[str, float | None]]


def pytest_addoption(parser: pytest.Parser) -> None:
    with contextlib.suppress(ValueError):  # it is loaded under both its names
        parser.addoption(
            "--harness-require-gpu", action="store_true", help="fail kernel_metrics tests without a GPU"
        )


@pytest.fixture(scope="session")
def kernel_metrics(pytestconfig: pytest.Config) -> Callable[..., Metrics]:
    """`kernel_metrics(workload)[variant][metric]`, measured once a session, and never from a recording.

    It takes the options of `harness.profile`. With `static=True` it gives the compiler's metrics, needs no GPU,
    and takes `size`, `gpu` and `variants`. A wrong variant fails the test.
    """
    from harness import api
    from harness.compile.build import build
    from harness.errors import NoGpuError
    from harness.model.hardware.gpus import choose_gpu, device_of
    from harness.workload.finding import find_workload
    from harness.workload.loading import load_workload

    results: dict[str, api.Result] = {}

    def compiled(
        workload: str | Path, size: str | None = None, gpu: str | None = None, variants: Sequence[str] = ()
    ) -> api.Result:
        loaded = load_workload(find_workload(workload), size)
        return api.Result(build(loaded, device_of(choose_gpu(gpu)), variants).static_run(), None)

    def measured(workload: str | Path, **options: Any) -> api.Result:
        try:
            return api.profile(workload, require_gpu=True, save=False, **options)
        except NoGpuError as absent:
            if pytestconfig.getoption("harness_require_gpu"):
                raise
            pytest.skip(f"it needs a GPU, and {absent.reason}")

    def metrics(workload: str | Path, *, static: bool = False, **options: Any) -> Metrics:
        key = repr((find_workload(workload), static, sorted(options.items())))
        if key not in results:
            results[key] = compiled(workload, **options) if static else measured(workload, **options)
        result = results[key]
        if result.run.problems:
            pytest.fail("\n".join(result.run.problems), pytrace=False)
        return {variant.name: result.metrics(variant.name) for variant in result.run.variants}

    return metrics
