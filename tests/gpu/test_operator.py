"""The layernorm kernel as a PyTorch operator."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import harness

pytestmark = [pytest.mark.gpu, pytest.mark.own_context]
BF16 = {"rtol": 2e-2, "atol": 2e-2}


@pytest.fixture(scope="module")
def layernorm():
    return harness.custom_op("layernorm", "4_registers")


def inputs(rows=37, columns=1000):
    torch.manual_seed(0)
    shapes = (rows, columns), columns, columns
    return tuple(torch.randn(shape, dtype=torch.bfloat16, device="cuda") for shape in shapes)


def expected(x, weight, bias):
    return torch.nn.functional.layer_norm(x.float(), weight.shape, weight.float(), bias.float()).bfloat16()


def test_it_passes_opcheck(layernorm):
    given = tuple(tensor.requires_grad_() for tensor in inputs())
    assert set(torch.library.opcheck(layernorm, given).values()) == {"SUCCESS"}


def test_compiled_whole_it_has_pytorchs_result_and_gradients(layernorm):
    given = tuple(tensor.requires_grad_() for tensor in inputs())
    compiled = torch.compile(lambda x, w, b: layernorm(2 * x, w, b), fullgraph=True, backend="aot_eager")
    results = compiled(*given), expected(2 * given[0], *given[1:])
    incoming = torch.randn_like(results[0])
    torch.testing.assert_close(*results, **BF16)
    torch.testing.assert_close(*(torch.autograd.grad(y, given, incoming) for y in results), **BF16)


def test_it_takes_other_shapes_and_layouts(layernorm):
    x, weight, bias = inputs()
    misaligned = x.flatten()[1:5001].view(5, 1000)
    for given in ((x.T.contiguous().T, weight, bias), (misaligned, weight, bias), inputs(3, 77)):
        torch.testing.assert_close(layernorm(*given), expected(*given), **BF16)


def test_it_runs_on_the_current_stream(layernorm):
    # Only a launch on the capturing stream becomes part of the graph, and so sees the later input.
    x, weight, bias = inputs()
    layernorm(x, weight, bias)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = layernorm(x, weight, bias)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(y, expected(x, weight, bias), **BF16)


def test_it_runs_on_a_thread_that_has_not_used_cuda(layernorm):
    given = inputs()
    with ThreadPoolExecutor(1) as pool:
        torch.testing.assert_close(pool.submit(layernorm, *given).result(), expected(*given), **BF16)
