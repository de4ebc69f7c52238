"""Text and numbers for a terminal."""

import re
from collections.abc import Collection, Mapping, Sequence

# Control characters apart from tabs and line ends, those that reorder text, and bytes that were
# not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

MULTIPLES = {prefix: 1000.0**power for power, prefix in enumerate(("", *"kMGTPE"))}
_FRACTIONS = {"u": 1e-6, "m": 1e-3, "": 1.0}


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if code < 0x100 or code >= 0xD800 else f"\\u{code:04x}"


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(_escape, text)


def best_unit(value: float, units: Mapping[str, float]) -> tuple[str, float]:
    """The first of rising units in which a value has at most three digits, or else the last."""
    *smaller, largest = units.items()
    return next((unit for unit in smaller if value / unit[1] < 999.5), largest)


def with_prefix(value: float, unit: str) -> str:
    prefix, scale = best_unit(value, _FRACTIONS if unit == "s" else _FRACTIONS | MULTIPLES)
    digits = f"{value / scale:.3g}" if value / scale < 999.5 else f"{value / scale:.0f}"
    return f"{digits} {prefix}{unit}"


def columns(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """Aligned to the left, but for the columns that are numbered in `right`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def pad(index: int, cell: str) -> str:
        return cell.rjust(widths[index]) if index in right else cell.ljust(widths[index])

    return "\n".join("  ".join(map(pad, range(len(cells)), cells)).rstrip() for cells in rows)
