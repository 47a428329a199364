"""Each kernel's resources and ptxas's remarks on it, from the verbose ptxas log."""

import re

from harness.model.kernel import Resources

ENTRY = re.compile(r"Compiling entry function '([^']+)'")
FRAME = re.compile(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads")
USED = re.compile(r"Used (\d+) registers.*")
REMARK = re.compile(
    r"(?:\((?P<code>C\d+)\) )?Potential Performance Loss: (?P<text>.*?)"
    r"(?:(?: in the function)? '(?P<symbol>[^']+)'(?: in line \d+)?|\.)?$",
    re.MULTILINE,
)


def resources_by_symbol(log: str) -> dict[str, Resources]:
    _, *parts = ENTRY.split(log)
    return {symbol: _resources(text) for symbol, text in zip(parts[::2], parts[1::2], strict=True)}


def remarks_by_symbol(log: str) -> dict[str | None, tuple[str, ...]]:
    """Those on setmaxnreg name no function, and are under None."""
    found: dict[str | None, dict[str, None]] = {}
    for match in REMARK.finditer(log):
        text = " ".join(match["text"].split())
        found.setdefault(match["symbol"], {})[f"{text} ({match['code']})" if match["code"] else text] = None
    return {symbol: tuple(remarks) for symbol, remarks in found.items()}


def _resources(text: str) -> Resources:
    used = USED.search(text)
    # The kernel's own frame comes first, then those of the functions that it calls and did not inline.
    frames = [tuple(map(int, frame)) for frame in FRAME.findall(text)]
    if not used or not frames:
        return Resources()

    def stated(pattern: str) -> int:
        # ptxas leaves out what is zero.
        match = re.search(pattern, used[0])
        return int(match[1]) if match else 0

    return Resources(
        registers=int(used[1]),
        shared_bytes=stated(r"(\d+) bytes smem"),
        stack_bytes=max(frames[0][0], stated(r"(\d+) bytes cumulative stack size")),
        spill_store_bytes=sum(frame[1] for frame in frames),
        spill_load_bytes=sum(frame[2] for frame in frames),
        # That of CUDA 12.4 does not count them.
        barriers=stated(r"used (\d+) barriers") if "barriers" in used[0] else None,
    )
