"""`harness run`: any program. Tuning and gating a program measure its step by what is named here."""

from harness.features.program.tracing import MeasuredStep, ProgramFailedError, measure_step, program_name
from harness.features.program.untraced import beat_of, time_step

__all__ = ["MeasuredStep", "ProgramFailedError", "beat_of", "measure_step", "program_name", "time_step"]
