"""The format of PyTorch's profiler: Chrome's trace JSON, plain or gzipped, one file a rank."""

import re
import zlib

from harness.errors import InputError
from harness.importers.detect import Importer, ImportOptions, InputFile
from harness.importers.pytorch.document import BYTE_ORDER_MARK, GZIP, read_document
from harness.importers.pytorch.events import RankEvents
from harness.importers.pytorch.run import run_of_ranks
from harness.system.text import read_bytes

# Its events may come after pages of GPU properties, so any of the keys that can come first will do.
OPENING = re.compile(
    rb'\s*(\{.*?"(traceEvents|schemaVersion|deviceProperties|distributedInfo)"|\[\s*\{.*?"ph")', re.DOTALL
)
OPENING_BYTES = 16 * 2**20  # a tool that saves a trace again may put its own metadata first
GZIP_WINDOW = 16 + zlib.MAX_WBITS


def _read(file: InputFile, _: ImportOptions) -> RankEvents | None:
    try:
        start = read_bytes(file.path, OPENING_BYTES)
        if start.startswith(GZIP):
            start = zlib.decompressobj(GZIP_WINDOW).decompress(start, OPENING_BYTES)
        if not OPENING.match(start.removeprefix(BYTE_ORDER_MARK)):
            return None
    except zlib.error:
        return None
    try:
        events = RankEvents(read_document(file.path))
    except (ValueError, TypeError, OverflowError, EOFError, OSError, RecursionError, zlib.error) as error:
        raise InputError(
            f"{file.path} cannot be read as a trace of PyTorch's profiler: {error}. "
            "If it was cut short, copy it again. Otherwise record it again without `with_stack`, "
            "under which some releases of PyTorch write broken JSON."
        ) from error
    if not events.kernels and any("Launch" in name for name in events.call_names):
        raise InputError(
            f"{file.path} holds calls that launch kernels, but no kernels: the profiler got no records from the GPU. "
            "Look for a warning about CUPTI in the program's output, and record again with no other profiler on."
        )
    if not events.kernels:
        raise InputError(
            f"{file.path} holds no kernels. Record with `torch.profiler.profile`, with `ProfilerActivity.CUDA` "
            "among its activities, around steps that run on the GPU."
        )
    return events


PYTORCH_TRACE = Importer("a trace of PyTorch's profiler", _read, lambda files, _: run_of_ranks(files))
