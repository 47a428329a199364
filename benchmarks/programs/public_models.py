"""Steps of transformers', torchvision's and timm's models, each with one cause planted (model-labelled).

The weights are random, and the language models have fewer layers. `fixed` removes the cause and nothing else.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch.nn import functional

Step = Callable[[], object]
BF16, NHWC = torch.bfloat16, torch.channels_last


class Case(NamedTuple):
    cause: str
    where: str  # a part of what the finding must name
    build: Callable[[bool], Step]


CASES: dict[str, Case] = {}


def case(cause: str, where: str) -> Callable[[Callable[[bool], Step]], Case]:
    return lambda build: CASES.setdefault(build.__name__, Case(cause, where, build))


def load_library(name: str) -> None:
    """By building the step with no memory behind it. That takes seconds, which need not hold up other programs."""
    with torch.device("meta"):
        CASES[name].build(False)


def built(name: str, fixed: bool) -> Step:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("highest")
    with torch.device("cuda"):
        return CASES[name].build(fixed)


def transformer(name: str, dtype: torch.dtype = BF16, **settings: Any) -> Any:
    kind = getattr(import_module("transformers"), name)
    return kind(kind.config_class(**settings)).to(dtype)


def torchvision(name: str) -> Any:
    return import_module("torchvision.models").get_model(name)


def timm(name: str) -> Any:
    return import_module("timm").create_model(name)


def training(model: Any, loss: Callable[[], Any], **adam: bool) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, **(adam or {"fused": True}))

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def on_text(model: Any, batch: int, length: int, **adam: bool) -> Step:
    tokens = torch.randint(1000, (batch, length))
    return training(model, lambda: model(tokens, labels=tokens).loss, **adam)


def on_images(
    model: Any,
    batch: int,
    dtype: torch.dtype = BF16,
    layout: Any = NHWC,
    autocast: bool = False,
    **adam: bool,
) -> Step:
    model.to(dtype, memory_format=layout)
    images, labels = (
        torch.randn(batch, 3, 224, 224).to(dtype, memory_format=layout),
        torch.randint(9, (batch,)),
    )

    def loss() -> Any:
        with torch.autocast("cuda", BF16, autocast):
            return functional.cross_entropy(model(images), labels)

    return training(model, loss, **adam)


def one_image(model: Any, graphed: bool) -> Step:
    model.to(BF16, memory_format=NHWC).eval()
    image = torch.randn(1, 3, 224, 224).to(BF16, memory_format=NHWC)
    step = torch.no_grad()(lambda: model(image))
    if not graphed:
        return step
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return lambda _held=step: graph.replay()


def attention(fixed: bool) -> dict[str, str]:
    return {"attn_implementation": "sdpa" if fixed else "eager"}


def layout_of(fixed: bool) -> Any:
    return NHWC if fixed else torch.contiguous_format


@case("unfused-attention", "GPT2Attention")
def gpt2_attention(fixed: bool) -> Step:
    return on_text(transformer("GPT2LMHeadModel", n_layer=4, vocab_size=8192, **attention(fixed)), 16, 1024)


@case("unfused", "NewGELUActivation")
def gpt2_gelu(fixed: bool) -> Step:
    gelu = "gelu_pytorch_tanh" if fixed else "gelu_new"
    return on_text(
        transformer("GPT2LMHeadModel", n_layer=4, vocab_size=2048, activation_function=gelu), 64, 512
    )


@case("low-precision-unused", "Linear")
def bert_float32(fixed: bool) -> Step:
    torch.set_float32_matmul_precision("high" if fixed else "highest")
    return on_text(
        transformer("BertForMaskedLM", torch.float32, num_hidden_layers=4, vocab_size=8192), 48, 256
    )


@case("unaligned-shape", "30522")
def bert_vocabulary(fixed: bool) -> Step:
    return on_text(
        transformer("BertForMaskedLM", num_hidden_layers=4, vocab_size=30528 if fixed else 30522), 48, 512
    )


@case("unfused-optimizer", "AdamW")
def llama_optimizer(fixed: bool) -> Step:
    return on_text(
        transformer("LlamaForCausalLM", num_hidden_layers=2), 2, 1024, fused=fixed, foreach=not fixed
    )


@case("layout-conversion", "Conv2d")
def resnet50_layout(fixed: bool) -> Step:
    return on_images(torchvision("resnet50"), 128, layout=layout_of(fixed))


@case("launch-overhead", "the whole step")
def vit_launches(fixed: bool) -> Step:
    return one_image(timm("vit_small_patch16_224"), fixed)


@case("host-sync", ".item()")
def resnet18_logging(fixed: bool) -> Step:
    train = on_images(model := torchvision("resnet18"), 256)

    def step() -> object:
        train()
        if fixed:
            return torch.stack([each.grad.norm() for each in model.parameters()]).tolist()
        return [each.grad.norm().item() for each in model.parameters()]

    return step


@case("unfused-attention", "ViT")
def vit_attention(fixed: bool) -> Step:
    model = transformer("ViTForImageClassification", num_hidden_layers=4, image_size=512, **attention(fixed))
    images, labels = torch.randn(24, 3, 512, 512, dtype=BF16), torch.randint(2, (24,))
    return training(model, lambda: model(images, labels=labels).loss)


@case("low-precision-unused", "Linear")
def mixer_float32(fixed: bool) -> Step:
    torch.set_float32_matmul_precision("high" if fixed else "highest")
    return on_images(timm("mixer_b16_224"), 32, torch.float32)


@case("low-precision-unused", "Conv2d")
def repvgg_autocast(fixed: bool) -> Step:
    return on_images(timm("repvgg_a2"), 96, torch.float32, autocast=fixed)


@case("unaligned-shape", "50257")
def gpt_neox_vocabulary(fixed: bool) -> Step:
    sizes = {
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_attention_heads": 16,
        "num_hidden_layers": 4,
    }
    return on_text(transformer("GPTNeoXForCausalLM", vocab_size=50304 if fixed else 50257, **sizes), 8, 1024)


@case("unfused-optimizer", "AdamW")
def phi_optimizer(fixed: bool) -> Step:
    return on_text(transformer("PhiForCausalLM", num_hidden_layers=4), 4, 1024, fused=fixed, foreach=False)


@case("layout-conversion", "Conv2d")
def wide_resnet_layout(fixed: bool) -> Step:
    return on_images(torchvision("wide_resnet50_2"), 96, layout=layout_of(fixed))


@case("launch-overhead", "the whole step")
def mobilenet_launches(fixed: bool) -> Step:
    return one_image(torchvision("mobilenet_v3_large"), fixed)
