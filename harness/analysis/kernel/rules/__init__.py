"""One module for each cause, with its `RULE`. Of equal gains, the earlier comes first."""

from importlib import import_module

from harness.analysis.kernel.rule import Rule

_MODULES = (
    "work_mapping",
    "uncoalesced_access",
    "narrow_access",
    "bank_conflicts",
    "low_reuse",
    "local_memory",
    "divergence",
    "low_occupancy",
    "small_grid",
    "tail_wave",
    "atomic_contention",
    "barrier_stall",
    "fp64",
    "expensive_math",
    "no_tensor_cores",
    "load_imbalance",
    "no_pipelining",
    "small_tile",
    "few_bytes_in_flight",
    "dependent_chain",
    "no_wgmma",
    "awaited_wgmma",
    "serialised_wgmma",
    "ignored_setmaxnreg",
    "low_precision",
)
RULES: tuple[Rule, ...] = tuple(import_module(f"{__name__}.{name}").RULE for name in _MODULES)
