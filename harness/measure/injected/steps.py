"""Ways to act at each of a program's steps: after its optimizer's, or around the calls of its model."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .hooks import contained, hide_from_dynamo

Call = Callable[..., Any]


def is_capturing() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())  # type: ignore[no-untyped-call]


def after_each_step(action: Callable[[int], None]) -> None:
    """Of one optimizer, for as long as it lives. `action` gets the number of its steps so far."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    followed: Callable[[], Any] = type(None)
    steps = 0

    @contained
    def stepped(optimizer: Any) -> None:
        nonlocal followed, steps
        if torch._C._current_graph_task_id() != -1 or is_capturing():
            return  # each parameter has an optimizer of its own, or nothing runs
        if followed() is None:
            followed, steps = weakref.ref(optimizer), 0
        if followed() is optimizer:
            steps += 1
            action(steps)

    def after_step(optimizer: Any, *_: Any) -> None:
        if not torch.compiler.is_compiling():
            stepped(optimizer)

    hide_from_dynamo(after_step)
    register_optimizer_step_post_hook(after_step)


def wrap_models(wrappers: Sequence[Callable[[Any, Call], Call]]) -> None:
    """Each gets every module that is called before its parent, with its call, and gives the call to use."""

    def first_call(module: Any, *arguments: Any, **keywords: Any) -> Any:
        call = module._call_impl
        if not torch.compiler.is_compiling():
            for each in module.modules():
                each.__dict__.setdefault("_compiled_call_impl", None)
            for wrap in wrappers:
                call = wrap(module, call)
            module._compiled_call_impl = call
        return call(*arguments, **keywords)

    # The attribute that `Module.compile` sets. A hook would cost every module's call.
    torch.nn.Module._compiled_call_impl = first_call
