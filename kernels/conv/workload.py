"""Convolves FP16 images with 3 x 3 filters, channels last. As a matrix product it reaches the tensor cores.

The stride is 1, and a border of zeros keeps the size. Channels and filters must be multiples of 8, so that
every pixel starts on 16 bytes.
"""

from math import ceil

from harness import (
    Input,
    InputError,
    Launch,
    Library,
    Output,
    PerSM,
    Scalar,
    Scratch,
    Struct,
    TensorMap,
    Variant,
    Workload,
)

sizes = {
    "large": {"batch": 64, "height": 56, "width": 56, "channels": 128, "filters": 128},
    "odd": {"batch": 3, "height": 13, "width": 19, "channels": 72, "filters": 136},
    "one": {"batch": 1, "height": 1, "width": 1, "channels": 8, "filters": 8},
}


def convolve(x, weights):
    import torch

    # The permutations move nothing: PyTorch sees its own order of axes, stored channels last.
    y = torch.nn.functional.conv2d(x.permute(0, 3, 1, 2), weights.permute(0, 3, 1, 2), padding=1)
    return y.permute(0, 2, 3, 1)


def workload(batch, height, width, channels, filters):
    if channels % 8 or filters % 8:
        raise InputError(
            f"channels and filters must be multiples of 8 for 16-byte accesses, not {channels} and {filters}."
        )
    pixels, k = batch * height * width, 9 * channels
    shape = {"count": batch, "height": height, "width": width, "channels": channels}
    boxes = {"y": (1, 8, 8, 64), "x": (1, 8, 8, 64), "weights": (128, 1, 1, 64)}
    maps = [TensorMap(name, box, swizzle_bytes=128) for name, box in boxes.items()]

    def product(file, kernel, arguments=None):
        tiles = ceil(filters / 128), ceil(pixels / 128)
        return Launch(file, kernel, tiles, 128, arguments=arguments, shared_bytes=96 * 1024, requires="sm_80")

    direct = Launch("1_direct.cu", "conv_direct", (ceil(pixels / 32), filters // 8), block=(8, 32))
    unfold = Launch(
        "2_im2col.cu", "conv_im2col", ceil(pixels / 16), (16, 16), arguments=["unfolded", "x", "images"]
    )
    return Workload(
        arguments={
            "y": Output("fp16", (batch, height, width, filters)),
            "x": Input("fp16", (batch, height, width, channels)),
            "weights": Input("fp16", (filters, 3, 3, channels)),
            "unfolded": Scratch("fp16", (pixels, k)),
            "images": Struct(**{name: Scalar("int32", size) for name, size in shape.items()}),
            "filters": filters,
        },
        reference=lambda x, weights: convolve(x.float(), weights.float()),
        flops=2 * pixels * filters * k,
        bytes=2 * (pixels * filters + pixels * channels + filters * k),
        precision="tensor-fp16",
        variants={
            "1_direct": Variant(direct, precision="fp32"),
            "2_im2col": [
                unfold,
                product("../hgemm/3_mma.cu", "hgemm_mma", ["y", "unfolded", "weights", pixels, filters, k]),
            ],
            "3_implicit": product("3_implicit.cu", "conv_implicit"),
            "4_wgmma": Launch(
                "4_wgmma.cu",
                "conv_wgmma",
                grid=PerSM(1),
                block=288,
                arguments=[*maps, "images", "filters"],
                shared_bytes=225 * 1024,
                requires="sm_90a",
            ),
            "cudnn": Library(convolve),
        },
    )
