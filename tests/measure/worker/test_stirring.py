import random
from types import SimpleNamespace

import pytest

from harness import Input, Output, Variant, Workload
from harness.measure.worker.protocol import Job, Task
from harness.measure.worker.verify.guards import typed_view
from harness.measure.worker.verify.stirring import stirring
from harness.model.verdict import Scrutiny

torch = pytest.importorskip("torch")

from tests.measure.worker.on_cpu import HostBuffer  # noqa: E402


def test_a_thorough_run_changes_every_element_for_each_call_but_the_zeros():
    tensor, definition = Input("fp32", (4, 4), lambda: 1), Variant(lambda x: x)
    workload = Workload(
        arguments={"y": Output("fp32", (4, 4)), "x": tensor},
        reference=lambda x: x,
        flops=0,
        bytes=1,
        variants={"tried": definition},
    )
    buffer, declared = HostBuffer("x", tensor), torch.ones(4, 4).triu()
    typed_view(buffer.pristine_bytes, tensor).copy_(declared)
    variant = SimpleNamespace(
        loaded=SimpleNamespace(workload=workload), definition=definition, buffers={"x": buffer}
    )
    stir, before = stirring(variant, Job(Task.TIME, scrutiny=Scrutiny.THOROUGH), random.Random(0)), declared
    for _ in range(2):
        stir()
        now = typed_view(buffer.current_bytes, tensor).clone()
        assert torch.equal(now != before, declared != 0)
        before = now
