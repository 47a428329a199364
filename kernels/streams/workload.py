"""Takes a vector from the host, through a Legendre polynomial, and back. The copies set the time."""

import functools

from harness import Input, Launch, Library, Output, Scratch, Tolerance, Uniform, Variant, Workload

sizes = {"large": {"n": 1 << 24}, "odd": {"n": 100_003}, "one": {"n": 1}}
DEGREE = 512
CHUNKS = 8  # more would shorten the pipeline's ends, until the host could no longer queue them in time


class Host:
    """One variant's input on the host, and room for its result. The first call makes them, and is not timed."""

    def __init__(self, pinned):
        self.pinned, self.x, self.y = pinned, None, None

    def prepare(self, x):
        if self.x is None:
            self.x = x.cpu()
            self.y = self.x.new_full(x.shape, float("nan"))
            if self.pinned:
                self.x, self.y = self.x.pin_memory(), self.y.pin_memory()


@functools.cache
def streams():
    """For uploads, kernels and downloads: the GPU has an engine for each. A Launch uses the default stream."""
    import torch

    return torch.cuda.Stream(), torch.cuda.default_stream(), torch.cuda.Stream()


def compute(start, stop):
    arguments = ["leaving", "arrived", start, stop]
    return Launch("legendre.cu", f"legendre<{DEGREE}>", (stop - start + 255) // 256, 256, arguments=arguments)


def in_turn(n, host):
    def upload(arrived):
        arrived.copy_(host.x, non_blocking=host.pinned)

    def download(leaving):
        return host.y.copy_(leaving, non_blocking=host.pinned)

    return host.prepare, upload, compute(0, n), download


def overlapped(n, host):
    def fork():
        uploads, kernels, _ = streams()
        uploads.wait_stream(kernels)

    def join():
        _, kernels, downloads = streams()
        kernels.wait_stream(downloads)
        return host.y

    length = -(-n // CHUNKS)
    steps = [step for start in range(0, n, length) for step in chunk(host, start, min(start + length, n))]
    return host.prepare, fork, *steps, join


def chunk(host, start, stop):
    def upload(arrived):
        import torch

        uploads, kernels, _ = streams()
        with torch.cuda.stream(uploads):
            arrived[start:stop].copy_(host.x[start:stop], non_blocking=True)
        kernels.wait_stream(uploads)

    def download(leaving):
        import torch

        _, kernels, downloads = streams()
        downloads.wait_stream(kernels)
        with torch.cuda.stream(downloads):
            host.y[start:stop].copy_(leaving[start:stop], non_blocking=True)

    return upload, compute(start, stop), download


def in_pytorch(host):
    def step(x):
        import torch

        host.prepare(x)
        values = torch.special.legendre_polynomial_p(host.x.to(x.device, non_blocking=True), DEGREE)
        return host.y.copy_(values, non_blocking=True)

    return step


def reference(x):
    x = x.double()
    previous, current = 1, x
    for k in range(1, DEGREE):
        previous, current = current, ((2 * k + 1) * x * current - k * previous) / (k + 1)
    return current


def workload(n):
    return Workload(
        arguments={
            # Every variant starts from a host copy of x, and returns y as a host tensor.
            "y": Output("fp32", n),
            "x": Input("fp32", n, Uniform(-0.9, 0.9), constant=True),
            "arrived": Scratch("fp32", n),
            "leaving": Scratch("fp32", n),
        },
        reference=reference,
        tolerance=Tolerance(relative=1e-3, absolute=1e-3),
        flops=4 * (DEGREE - 1) * n,
        bytes=2 * 4 * n,
        variants={
            "1_pageable": Variant(
                *in_turn(n, Host(pinned=False)), description="The driver stages each copy on the host"
            ),
            "2_pinned": Variant(
                *in_turn(n, Host(pinned=True)), description="Direct copies, in turn with the kernel"
            ),
            "3_overlapped": Variant(
                *overlapped(n, Host(pinned=True)),
                description="One chunk arrives and one leaves as a third runs",
            ),
            "pytorch": Library(
                in_pytorch(Host(pinned=True)), description="Pinned copies, in turn with PyTorch's kernel"
            ),
        },
    )
