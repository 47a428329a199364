"""The causes that the kernel library's rungs claim to remove, and how the diagnosis does on them."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.scorecard_cases import nsys_speedup
from benchmarks.scorecard_sets import Pair
from harness.analysis.findings import Finding
from harness.analysis.run import RunAnalysis, analyze_run
from harness.analysis.savings import savings
from harness.store.runs import load_run
from harness.workload.finding import RECORDINGS, recording_of

# The ladder, the rung before, the rung, and the cause that it removes.
CURES = [
    ("copy", "1_strided", "2_coalesced", "uncoalesced-access"),
    ("copy", "2_coalesced", "3_float4", "narrow-access"),
    ("transpose", "1_naive", "2_tiled", "uncoalesced-access"),
    ("transpose", "2_tiled", "3_padded", "bank-conflicts"),
    ("reduce", "3_shuffle", "4_grid_stride", "atomic-contention"),
    ("histogram", "1_global", "2_private", "atomic-contention"),
    ("histogram", "2_private", "3_vectorised", "narrow-access"),
    ("divergence", "1_mixed", "2_grouped", "divergence"),
    ("spill", "2_capped", "3_uncapped", "local-memory"),
    ("spill", "1_indexed", "3_uncapped", "local-memory"),
    ("waves", "133x1024", "132x1024", "tail-wave"),
    ("waves", "529x256", "528x256", "tail-wave"),
    ("waves", "132x256", "132x1024", "small-grid"),
    ("math", "1_double", "2_float", "fp64"),
    ("softmax", "2_online", "3_registers", "low-reuse"),
    ("layernorm", "2_welford", "3_vectorised", "narrow-access"),
    ("layernorm", "3_vectorised", "4_registers", "low-reuse"),
    ("fusion", "1_apart", "2_fused", "unfused"),
    ("sgemm", "1_naive", "2_coalesced", "uncoalesced-access"),
    ("sgemm", "3_shared_tiles", "4_register_tiles", "low-reuse"),
    ("sgemm", "4_register_tiles", "5_vectorised", "narrow-access"),
    ("hgemm", "1_cuda_cores", "2_wmma", "no-tensor-cores"),
    ("splitk", "1_large_tiles", "3_split", "small-grid"),
    ("splitk", "2_small_tiles", "3_split", "low-reuse"),
    ("conv", "1_direct", "2_im2col", "no-tensor-cores"),
    ("conv", "1_direct", "2_im2col", "low-reuse"),
    ("attention", "2_online", "3_tensor_cores", "no-tensor-cores"),
    ("graphs", "1_synchronised", "2_queued", "host-sync"),
    ("graphs", "2_queued", "3_graph", "launch-overhead"),
    ("streams", "1_pageable", "2_pinned", "pageable-transfer"),
    ("streams", "2_pinned", "3_overlapped", "no-overlap"),
]
# Claims that the diagnosis does not bear out. They count against it.
UNMET = [
    ("math", "3_reciprocal", "4_intrinsic", "expensive-math"),
]
# The library's other steps, with the cause that each rung's header names. Some of it may be left afterwards.
AIMS = [
    ("reduce", "1_atomic", "2_tree", "atomic-contention"),
    ("spill", "1_indexed", "2_capped", "local-memory"),
    ("math", "2_float", "3_reciprocal", "expensive-math"),
    ("softmax", "1_three_passes", "2_online", "low-reuse"),
    ("layernorm", "1_two_passes", "2_welford", "low-reuse"),
    ("sgemm", "2_coalesced", "3_shared_tiles", "low-reuse"),
    ("hgemm", "2_wmma", "3_mma", "no-pipelining"),
    ("hgemm", "3_mma", "4_wgmma", "no-wgmma"),
    ("splitk", "1_large_tiles", "2_small_tiles", "small-grid"),
    ("conv", "2_im2col", "3_implicit", "unfused"),
    ("conv", "3_implicit", "4_wgmma", "no-wgmma"),
    ("attention", "1_materialised", "2_online", "unfused"),
    ("amp", "1_fp32", "2_tf32", "no-tensor-cores"),
    ("amp", "2_tf32", "3_fp16", "low-precision-unused"),
    ("attention", "3_tensor_cores", "4_wgmma", "no-wgmma"),
    ("attention", "4_wgmma", "5_producer", "no-pipelining"),
    ("attention", "5_producer", "6_overlapped", "awaited-wgmma"),
    ("hgemm", "4_wgmma", "5_multicast", "low-reuse"),
    ("hgemm", "5_multicast", "6_persistent", "exposed-epilogue"),
    ("hgemm", "6_persistent", "7_stream_k", "tail-wave"),
    ("fp8gemm", "1_promoted", "2_unpromoted", "awaited-wgmma"),
    ("gemv4", "1_words", "2_rows", "low-reuse"),
    ("gemv4", "2_rows", "3_vectors", "narrow-access"),
    ("gemv4", "2_rows", "3_vectors", "few-bytes-in-flight"),
    ("gemv4", "3_vectors", "4_tensor_cores", "no-tensor-cores"),
    ("decode", "1_heads", "2_grouped", "few-bytes-in-flight"),
    ("decode", "2_grouped", "3_split", "small-grid"),
    ("decode", "3_split", "4_tensor_cores", "no-tensor-cores"),
    ("decode", "3_split", "4_tensor_cores", "few-bytes-in-flight"),
    ("rmsnorm", "1_apart", "2_fused", "unfused"),
    ("spmv", "1_thread_per_row", "2_warp_per_row", "work-mapping"),
    ("spmv", "2_warp_per_row", "3_balanced", "load-imbalance"),
    ("spmv", "3_balanced", "4_partitioned", "low-reuse"),
]
LARGE_GAIN = 1.15
UNORDERED = ("waves",)  # its variants are pairs, and no ladder
KNOWN_TO_THE_RULES = ("transpose", "reduce", "waves")  # recorded before the rules were written
CLAIMS = [claim for claim in (*CURES, *UNMET) if claim[0] not in KNOWN_TO_THE_RULES]


@dataclass(frozen=True)
class Step:
    finding: Finding | None  # the claimed cause, in the rung before
    is_cured: bool
    measured: float


@functools.cache
def recorded_analysis(name: str) -> RunAnalysis | None:
    """`name` may end in @SIZE."""
    folder = recording_of(*name.split("@"))
    return analyze_run(load_run(folder)) if folder else None


def findings_of(analysis: RunAnalysis, rung: str) -> list[Finding]:
    parts = [each.findings for each in analysis.kernels_of(rung)]
    parts += [span.findings for span in analysis.ranges if span.name == rung]
    return [finding for findings in parts for finding in findings]


def steps() -> Iterator[Step]:
    for name, before, after, cause in CLAIMS:
        if analysis := recorded_analysis(name):
            found, left = (
                next((each for each in findings_of(analysis, rung) if each.cause == cause), None)
                for rung in (before, after)
            )
            variants = {variant.name: variant for variant in analysis.run.variants}
            measured = nsys_speedup(name, variants[before], variants[after])
            yield Step(found, found is not None and left is None, measured)


def large_steps() -> Iterator[Pair]:
    """Every step of a ladder that gains `LARGE_GAIN`, at each recorded size. One with no label is a miss."""
    labels = (*CURES, *UNMET, *AIMS)
    for folder in sorted(RECORDINGS.iterdir()):
        name = folder.name.partition("@")[0]
        own = [label[1:] for label in labels if label[0] == name]
        if not own or not (analysis := recorded_analysis(folder.name)):
            continue
        variants = {rung.variant.name: rung.variant for rung in analysis.ladder.steps}
        pairs = [label[:2] for label in own] if name in UNORDERED else itertools.pairwise(variants)
        for before, after in pairs:
            if (measured := nsys_speedup(name, variants[before], variants[after])) >= LARGE_GAIN:
                cause, *also = [label[2] for label in own if label[:2] == (before, after)] or ["no label"]
                found = tuple(saving.finding for saving in savings(analysis) if saving.variant == before)
                yield Pair(f"{folder.name}/{before}", cause, tuple(also), measured, found)
