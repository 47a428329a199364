"""What the harness and its code in a user's program agree on."""

FOLDER_VARIABLE = "HARNESS_INJECTED_FOLDER"  # where each process writes its files
OPERATORS_SUFFIX = ".operators.json"  # after the process's id: PyTorch's execution trace
FAILURE_SUFFIX = ".failure"  # after the process's id: why nothing more was recorded
# Begins the text of our NVTX ranges. A JSON object follows, whose `kind` is a value of `SpanKind`.
RANGE_PREFIX = "harness:"

SWITCHES_VARIABLE = "HARNESS_SWITCHES"  # names, with commas. Even if it is empty, results are observed.
RESULTS_SUFFIX = ".results.json"  # after the process's id: where switches applied, the losses and the outputs
TF32, AUTOCAST, FUSED_OPTIMIZER = "tf32", "autocast", "fused-optimizer"
CHANNELS_LAST, CUDNN_BENCHMARK = "channels-last", "cudnn-benchmark"
COMPILE, CUDA_GRAPHS = "compile", "cuda-graphs"

# What to time instead of recording anything: the calls of the model of this class, or the optimizer's steps.
STOPWATCH_VARIABLE, OPTIMIZER = "HARNESS_STOPWATCH", "(optimizer)"
TIMES_SUFFIX = ".times.json"  # after the process's id: the nanoseconds from each of those to the next

IMPORTS_VARIABLE = "HARNESS_LIST_IMPORTS"
IMPORTS_SUFFIX = ".imports"  # after the process's id: the files of its modules, one to a line
