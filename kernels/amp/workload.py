"""One training step of a two-layer network in FP32, TF32 and FP16. Its five products move to the tensor cores."""

import functools

from harness import InOut, Input, Library, Normal, Output, Tolerance, Variant, Workload

sizes = {
    "large": {"batch": 8192, "width": 2048},
    "odd": {"batch": 333, "width": 257},
    "one": {"batch": 1, "width": 1},
}
LEARNING_RATE = 0.1
TEN_BITS = Tolerance(relative=2e-2, absolute=2e-2)  # TF32 and FP16 both keep 10 bits after the point


def loss_of(x, target, first, second):
    import torch

    return torch.nn.functional.mse_loss((x @ first).tanh() @ second, target)


def gradients(x, target, first, second, scale=1):
    """Of `scale` times the loss, written out so that every launch can be seen."""
    import torch

    hidden = (x @ first).tanh_()
    factor = 2 * scale / target.numel()
    error = torch.addmm(target, hidden, second, beta=-factor, alpha=factor)
    return x.T @ torch.ops.aten.tanh_backward(error @ second.T, hidden), hidden.T @ error


def descend(first, second, first_gradient, second_gradient):
    first.sub_(first_gradient, alpha=LEARNING_RATE)
    second.sub_(second_gradient, alpha=LEARNING_RATE)
    return first, second, first_gradient, second_gradient


def loss_scale(target):
    # The mean divides each error by their number, which for a large batch takes it below FP16's range.
    return float(min(target.numel(), 1 << 16))


def in_fp32(x, target, first, second):
    return descend(first, second, *gradients(x, target, first, second))


def in_tf32(x, target, first, second):
    import torch

    matmul = torch.backends.cuda.matmul
    before, matmul.allow_tf32 = matmul.fp32_precision == "tf32", True
    try:
        return in_fp32(x, target, first, second)
    finally:
        matmul.allow_tf32 = before


def in_fp16(x, target, first, second):
    # The weights stay in FP32, since an update can be smaller than FP16's step.
    scale = loss_scale(target)
    scaled = gradients(x.half(), target.half(), first.half(), second.half(), scale)
    return descend(first, second, *(gradient.float().div_(scale) for gradient in scaled))


@functools.cache
def trainer(target, first, second):
    import torch

    weights = [weight.detach().requires_grad_() for weight in (first, second)]
    scaler = torch.amp.GradScaler(target.device.type, init_scale=loss_scale(target))
    # A fused optimiser skips a step that overflowed without making the host wait for the answer.
    return weights, torch.optim.SGD(weights, lr=LEARNING_RATE, fused=True), scaler


def autocast(x, target, first, second):
    import torch

    weights, optimiser, scaler = trainer(target, first, second)
    optimiser.zero_grad()
    with torch.autocast(x.device.type, torch.float16):
        loss = loss_of(x, target, *weights)
    scaler.scale(loss).backward()
    scaler.unscale_(optimiser)
    scaler.step(optimiser)
    scaler.update()
    return first, second, *(weight.grad for weight in weights)


def reference(x, target, first, second):
    import torch

    weights = [weight.double().requires_grad_() for weight in (first, second)]
    found = torch.autograd.grad(loss_of(x.double(), target.double(), *weights), weights)
    return descend(*(weight.detach() for weight in weights), *found)


def workload(batch, width):
    square, initial = (width, width), Normal(0, width**-0.5)
    in_halves = {"precision": "tensor-fp16", "tolerance": TEN_BITS}
    return Workload(
        arguments={
            "x": Input("fp32", (batch, width)),
            "target": Input("fp32", (batch, width)),
            "first": InOut("fp32", square, initial),
            "second": InOut("fp32", square, initial),
            # One step moves the weights too little for a wrong gradient to show in them.
            "first_gradient": Output("fp32", square),
            "second_gradient": Output("fp32", square),
        },
        reference=reference,
        flops=5 * 2 * batch * width * width,
        bytes=4 * (2 * batch + 6 * width) * width,
        variants={
            "1_fp32": Variant(in_fp32, description="Products on the CUDA cores"),
            "2_tf32": Variant(
                in_tf32,
                description="The same tensors, rounded on their way into the tensor cores",
                precision="tensor-tf32",
                tolerance=TEN_BITS,
            ),
            "3_fp16": Variant(in_fp16, description="Half the bytes, with a fixed loss scale", **in_halves),
            "pytorch": Library(autocast, description="Autograd, autocast and GradScaler", **in_halves),
        },
    )
