"""Files that people bring and that are not read, each with its name and the way on."""

import re
from pathlib import Path

from harness.errors import InputError

UNPACK = "Unpack it, or save it as CSV, and give the result."
COPY = "Copy the profiler's output from it into a text file, and give that."
NVPROF = "from nvprof, whose output is not read. Profile again with `nsys profile` for times, or `ncu` for counters."
# By a file's first bytes.
SIGNATURES = {
    rb"\x1f\x8b": f"a gzip file. {UNPACK}",
    rb"\xfd7zXZ\0": f"an xz file. {UNPACK}",
    rb"BZh\d": f"a bzip2 file. {UNPACK}",
    rb"7z\xbc\xaf": f"a 7-Zip archive. {UNPACK}",
    rb"PK\x03\x04": f"a zip archive or a workbook. {UNPACK}",
    rb"(?s).{257}ustar[\0 ]": f"a tar archive. {UNPACK}",
    rb"Rar!\x1a": f"a RAR archive. {UNPACK}",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file. Save its table as CSV, and give that.",
    rb"\x89HDF|PAR1|ARROW1": "an HDF5, Parquet or Arrow file. Give the .nsys-rep, or its SQLite export.",
    rb"%PDF-": f"a PDF file. {COPY}",
    rb"\{\\rtf": f"a rich text file. {COPY}",
    rb"\x89PNG|\xff\xd8\xff": "a picture. Give the report that it shows, or the profiler's output as text.",
    rb"\x7fELF": "a program or a cubin. To profile a program, use `harness run`.",
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull`.",
}
# By its text. These wrap a profiler's output in escapes or markup, so a part of it might be read for the whole.
WRAPPERS = {
    r'(?s)\s*\{.*"nbformat"\s*:': f"a Jupyter notebook. {COPY}",
    r'\{"log": ?"': "a container's log as JSON lines. Save it with `docker logs`, and give that.",
    r"(?i)\s*<(!doctype html|html|table)\b": f"a web page. {COPY}",
}
# By any part of a text that no importer reads.
OTHER_TOOLS = {
    r"==\d+== (NVPROF|Profiling (result|application)|Metric result)|GPU activities[\":]": NVPROF,
    r"Self CPU %.*Self CPU": "a table that PyTorch's profiler printed. Save its trace with `export_chrome_trace`.",
    r'"traceEvents"\s*:': "a trace whose encoding is not UTF-8, or with text before it. Give it as it was written.",
    r"KernelName.*DispatchNs|Dispatch_Id.*Kernel_Name|rocprofiler-sdk": "from AMD's rocprof, whose output is not read.",
    r'\A\s*\[\s*\{\s*"(Time|Start) ?\(': "`nsys stats` as JSON. Export it with `--format csv`.",
    r"\b__global__\s": "CUDA source. Use `harness inspect` on it, or profile it first.",
}
# No line of text holds these: a NUL at every other place, or a long run of signs from all scripts without a space
# or a full stop. Both are what is left of a part that another program appended in its own encoding.
UNREADABLE = re.compile(r"(?:\0[^\0]){20}|[\u0a0a-\u24ff\u25a0-\u2fff\u3020-\u7e7e]{80}")


def check_start(path: Path, start: bytes) -> None:
    for signature, what in SIGNATURES.items():
        if re.match(signature, start):
            raise InputError(f"{path} is {what}")


def check_text(path: Path, text: str) -> None:
    for pattern, what in WRAPPERS.items():
        if re.match(pattern, text):
            raise InputError(f"{path} is {what}")
    if ("\0" in text or not text.isascii()) and (found := UNREADABLE.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(
            f"{path}, line {line}: this is not text. The likely cause is a second encoding, as when `>>` in "
            "Windows PowerShell adds UTF-16 to a file. Give each part as a file of its own."
        )


def other_tool(path: Path, text: str) -> InputError | None:
    found = (what for pattern, what in OTHER_TOOLS.items() if re.search(pattern, text))
    return next((InputError(f"{path} is {what}") for what in found), None)
