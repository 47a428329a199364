"""Numbers as a reader wants them: three figures and a unit, and a dash for what is unknown."""

import math
from collections.abc import Callable, Sequence

UNKNOWN = "–"
PREFIXES = ("", "k", "M", "G", "T", "P", "E")
TIME = ("ns", "µs", "ms", "s")
BANDWIDTH = tuple(prefix + "B/s" for prefix in PREFIXES)
FLOP_RATE = tuple(prefix + "FLOP/s" for prefix in PREFIXES)


def figures(value: float, count: int = 3) -> str:
    """Rounded to `count` significant figures, but never into the digits before the point."""
    if value == 0:
        return "0"
    rounded = float(f"{value:.{count}g}")
    decimals = max(0, count - 1 - math.floor(math.log10(abs(rounded))))
    return f"{value:.{count - 1}e}" if decimals > 7 else f"{value:,.{decimals}f}"


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if float(value).is_integer() else figures(value)


def duration(ns: float | None) -> str:
    return scaled(ns, TIME)


def size(count: float | None) -> str:
    return scaled(count, [prefix + "B" for prefix in PREFIXES])


def bandwidth(per_second: float | None) -> str:
    return scaled(per_second, BANDWIDTH)


def percent(fraction: float | None) -> str:
    if fraction is None:
        return UNKNOWN
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return f"{fraction:.1%}" if 0 < fraction < 0.095 else f"{fraction:.0%}"


def scaled(value: float | None, units: Sequence[str], text: Callable[[float], str] | None = None) -> str:
    if value is None:
        return UNKNOWN
    step = 0
    while abs(value) >= 999.5 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    digits = (text or (figures if step else number))(value)
    return f"{digits} {units[step]}" if units[step] else digits


def tick(value: float, units: Sequence[str] = ("",)) -> str:
    """A round figure without its zeros: "2 TB/s" for "2.00 TB/s"."""
    return scaled(value, units, lambda each: f"{each:.3g}" if abs(each) < 100 else f"{each:,.0f}")


def chip_size(count: float | None) -> str:
    """Shared memory and caches, which come in powers of two."""
    if count is None:
        return UNKNOWN
    scale, unit = next(
        pair for pair in ((2**20, "MiB"), (2**10, "KiB"), (1, "B")) if max(count, 1) >= pair[0]
    )
    return f"{count / scale:.{1 if count % scale else 0}f} {unit}"


def flops(count: float | None) -> str:
    return scaled(count, [prefix + "FLOP" for prefix in PREFIXES])


def flop_rate(per_second: float | None) -> str:
    return scaled(per_second, FLOP_RATE)


def frequency(hz: float | None) -> str:
    return scaled(hz, [prefix + "Hz" for prefix in PREFIXES])


def quantity(count: float | None) -> str:
    return scaled(count, PREFIXES)


def times(ratio: float | None) -> str:
    if ratio is None:
        return UNKNOWN
    return f"{ratio:.2f}×" if 0.1 <= ratio < 1 else f"{figures(ratio, 3 if ratio >= 1 else 2)}×"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def dimensions(extent: Sequence[int] | None) -> str:
    if not extent:
        return UNKNOWN
    kept = list(extent)
    while len(kept) > 1 and kept[-1] == 1:
        kept.pop()
    return "×".join(map(str, kept))


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
