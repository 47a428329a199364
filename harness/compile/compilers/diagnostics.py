"""A compiler's errors: where they are, and how they are shown."""

import re
from dataclasses import dataclass

NAME_MAP = "__nv_name_map"  # where NVRTC reports errors in name expressions
LONGEST_LOG_LINES = 40  # about a screen; later errors mostly follow from the first
_ERROR = re.compile(
    r"^(?P<file>\S.*?)\((?P<line>\d+)\): (?:catastrophic )?error(?: #[\w-]+)?: (?P<message>.*)"
    r"(?:\n\s*#pragma nv_mangled_name (?P<expression>.*))?",
    re.MULTILINE,
)
# nvcc leaves preprocessing to the host's compiler, which has a form of its own.
_HOST_PLACE = re.compile(r"^(\S.*?):(\d+):\d+: (?:fatal )?(?=error: )", re.MULTILINE)


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    message: str
    expression: str | None = None  # the name expression at fault, for an error in NAME_MAP


def errors_in(log: str) -> list[Diagnostic]:
    return [
        Diagnostic(match["file"], int(match["line"]), match["message"].strip(), match["expression"])
        for match in _ERROR.finditer(_HOST_PLACE.sub(r"\1(\2): ", log))
    ]


def readable(log: str) -> str:
    """With places as file:line, which editors follow, and without what would bury the errors."""
    entries = re.split(r"\n\s*\n", log.strip())
    wanted = [entry for entry in entries if (found := _ERROR.search(entry)) and found["file"] != NAME_MAP]
    rows = [row for row in "\n\n".join(wanted or entries).splitlines() if not row.startswith("ptxas info")]
    return re.sub(r"^(\S.*?)\((\d+)\): ", r"\1:\2: ", "\n".join(rows[:LONGEST_LOG_LINES]), flags=re.MULTILINE)
