"""A program in several acts, on the CPU. It prints, for each act, the ranges that the injected code opened.

Without CUDA there is no NVTX, so a list stands in for it, and nothing for PyTorch's NVTX profiler.
"""

import gc
import json
import sys
import weakref

import torch
from torch import nn

opened, acts = [], {}


def start_range(text):
    opened.append(json.loads(text.removeprefix("harness:")))
    return len(opened)


torch.cuda.nvtx.range_start, torch.cuda.nvtx.range_end = start_range, lambda handle: None
profiler = torch.autograd.profiler
enable, disable = profiler._enable_profiler, profiler._disable_profiler
profiler._enable_profiler = lambda config, kinds: kinds and enable(config, kinds)
profiler._disable_profiler = lambda: torch.autograd._profiler_enabled() and disable()


class Event:
    """A millisecond passes from each to the next."""

    def __init__(self, enable_timing):
        self.record = self.synchronize = lambda: None

    def elapsed_time(self, later):
        return 1.0


if "timed" in sys.argv:
    torch.cuda.Event, torch.cuda.is_initialized, torch.cuda.is_current_stream_capturing = (
        Event,
        lambda: True,
        bool,
    )


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3, padding=1)
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(4))

    def forward(self, x):
        x = self.conv(x)  # the convolution's line
        for layer in self.layers:
            x = layer(x).relu()
        return x


def train(model, steps, after_step=bool):
    optimizer, traced = torch.optim.AdamW(model.parameters()), []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(images).mean()
        traced.append(sys.gettrace() is not None)
        loss.backward()
        optimizer.step()
        after_step()
    return {"traced": traced, "loss": loss.item(), "fused": optimizer.defaults["fused"]}


def end_act(name, **facts):
    acts[name] = {"ranges": opened.copy(), **facts}
    opened.clear()


torch.manual_seed(0)
images, model, traced = torch.randn(2, 3, 8, 8), Model(), []
torch.backends.cuda.matmul.allow_tf32 = False
for call, _ in torch.cuda._queued_calls:  # as starting CUDA would
    if call.__module__.startswith("_kernel_harness"):
        call()
gc.disable()
alive = []
for _ in range(6):
    alive.append(weakref.ref(model(images.clone())))
    traced.append(sys.gettrace() is not None)
channels_last = model.conv.weight.is_contiguous(memory_format=torch.channels_last)
gc.enable()
end_act(
    "inference",
    leaked=sum(each() is not None for each in alive),
    traced=traced,
    tf32=torch.backends.cuda.matmul.allow_tf32,
    channels_last=channels_last,
)
end_act("training", **train(model, 6))
seen = []
model.conv.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
model(images), model(images), model(images.zero_())
end_act("inputs", reused=[each is seen[0] for each in seen[1:]], zero=not seen[2].any())
if "compiled" in sys.argv:
    with torch.profiler.profile(
        schedule=torch.profiler.schedule(wait=2, warmup=1, active=2, repeat=1)
    ) as own:
        facts = train(model, 8, own.step)
    end_act("profiled", **facts, events=len(own.events()))
    graphs = []
    compiled = torch.compile(Model(), backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    end_act("compiled", **train(compiled, 5), graphs=len(graphs))
print(json.dumps(acts))
