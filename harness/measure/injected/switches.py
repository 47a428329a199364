"""For `harness tune`: turns on what a user could with one line, and observes what the program then computes."""

from __future__ import annotations

import atexit
import functools
import random
import weakref
from collections.abc import Collection
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from . import protocol
from .frames import callers, is_users
from .hooks import contained, save, when_imported
from .steps import Call, is_capturing

SEED = 0  # so that two runs of a program that sets none can be compared
MOST_LOSSES = 1000
OBSERVED_CALLS = 2  # of a model: those of the warm-up, whose time does not count
OBSERVED_ELEMENTS = 4096  # of an output
FUSABLE = (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD)
IMAGE_AXES = 4


class Switches:
    def __init__(self, wanted: Collection[str]) -> None:
        self._wanted = wanted
        self._places: dict[str, dict[str, Any]] = {}  # where each switch first applied
        self._losses: list[torch.Tensor] = []
        self._outputs: list[torch.Tensor] = []

    def install(self) -> None:
        random.seed(SEED)
        torch.manual_seed(SEED)
        when_imported("numpy.random", lambda module: module.seed(SEED))
        torch.cuda._lazy_call(self._set_flags)  # type: ignore[no-untyped-call]
        self._observe_losses()
        if protocol.FUSED_OPTIMIZER in self._wanted:
            for optimizer in FUSABLE:
                self._fuse(optimizer)
        atexit.register(contained(self._save))

    def _applies(self, switch: str, subject: object = None) -> bool:
        if switch in self._wanted and not self._places.get(switch, {}).get("subject"):
            own = [each for each in callers() if is_users(each)]
            line = (own[-1].f_code.co_filename, own[-1].f_lineno) if own else None
            self._places[switch] = {
                "subject": None if subject is None else type(subject).__name__,
                "line": line,
            }
        return switch in self._wanted

    def _set_flags(self, model: object = None) -> None:
        """Again when a model is first called, which is after the program's own settings."""
        if self._applies(protocol.TF32, model):
            torch.set_float32_matmul_precision("high")
        if self._applies(protocol.CUDNN_BENCHMARK, model):
            torch.backends.cudnn.benchmark = True

    def wrap(self, model: Any, call: Call) -> Call:
        """A module without parameters is a loss or a transform, and no model."""
        return call if next(model.parameters(), None) is None else self._observed(self._switched(model, call))

    def _switched(self, model: Any, call: Call) -> Call:
        self._set_flags(model)
        if self._applies(protocol.CUDA_GRAPHS, model):
            call = torch.compile(_as_function(call), mode="reduce-overhead")
        elif self._applies(protocol.COMPILE, model):
            call = torch.compile(_as_function(call))
        has_images = any(each.dim() == IMAGE_AXES for each in model.parameters())
        if has_images and self._applies(protocol.CHANNELS_LAST, model):
            model.to(memory_format=torch.channels_last)
            call = _ChannelsLast(call)
        if self._applies(protocol.AUTOCAST, model):
            call = functools.partial(_with_autocast, call)
        return call

    def _observed(self, call: Call) -> Call:
        calls = 0

        def observed(*arguments: Any, **keywords: Any) -> Any:
            nonlocal calls
            result = call(*arguments, **keywords)
            if calls < OBSERVED_CALLS and not torch.compiler.is_compiling():
                calls += 1
                contained(self._keep_output)(result)
            return result

        return observed

    def _keep_output(self, result: Any) -> None:
        tensors = (each for each in tree_leaves(result) if isinstance(each, torch.Tensor))
        output = next((each for each in tensors if each.is_floating_point()), None)
        if output is not None and not is_capturing():
            # An odd stride, or it would meet the same few channels again and again.
            stride = output.numel() // OBSERVED_ELEMENTS | 1
            self._outputs.append(output.detach().flatten()[::stride].clone())

    def _observe_losses(self) -> None:
        backward = torch.autograd.backward

        @functools.wraps(backward)
        def observed(tensors: Any, *arguments: Any, **keywords: Any) -> Any:
            is_loss = isinstance(tensors, torch.Tensor) and tensors.numel() == 1
            if is_loss and len(self._losses) < MOST_LOSSES and not is_capturing():
                self._losses.append(tensors.detach().clone())
            return backward(tensors, *arguments, **keywords)

        torch.autograd.backward = observed

    def _fuse(self, kind: Any) -> None:
        initialize = kind.__init__

        @functools.wraps(initialize)
        def fused(optimizer: Any, *arguments: Any, **keywords: Any) -> None:
            self._applies(protocol.FUSED_OPTIMIZER, optimizer)
            initialize(optimizer, *arguments, **{**keywords, "fused": True, "foreach": None})

        kind.__init__ = fused

    def _save(self) -> None:
        if not (self._places or self._losses or self._outputs):
            return  # a launcher, such as torchrun
        results = {
            "places": self._places,
            "losses": [loss.item() for loss in self._losses],
            "outputs": [value for output in self._outputs for value in output.tolist()],
        }
        save(protocol.RESULTS_SUFFIX, results)


def _as_function(call: Call) -> Call:
    """Dynamo starts in no method of PyTorch's, so it would compile a `Sequential` layer by layer, or not at all."""
    return lambda *arguments, **keywords: call(*arguments, **keywords)


class _ChannelsLast:
    """A tensor that is passed again unchanged is converted once, as it would be where the program makes it."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._latest: dict[int | str, tuple[Call, int, torch.Tensor]] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._call(
            *(self._converted(place, value) for place, value in enumerate(arguments)),
            **{name: self._converted(name, value) for name, value in keywords.items()},
        )

    def _converted(self, place: int | str, value: Any) -> Any:
        if not (isinstance(value, torch.Tensor) and value.dim() == IMAGE_AXES):
            return value
        # Nothing tells when these have changed, or their conversion belongs to a graph.
        if value.requires_grad or value.is_inference() or is_capturing():
            return value.contiguous(memory_format=torch.channels_last)
        source, version, converted = self._latest.get(place, (type(None), 0, value))
        if source() is not value or version != value._version + converted._version:
            converted = value.contiguous(memory_format=torch.channels_last)
            self._latest[place] = (weakref.ref(value), value._version + converted._version, converted)
        return converted


def _with_autocast(call: Call, *arguments: Any, **keywords: Any) -> Any:
    with torch.autocast("cuda", torch.bfloat16):
        result = call(*arguments, **keywords)
    # The program's loss, which is outside, expects what the model gave before.
    return tree_map_only(
        torch.Tensor, lambda each: each.float() if each.dtype == torch.bfloat16 else each, result
    )
