"""Numbers as short text."""

from collections.abc import Mapping

from metalloid._text import MULTIPLES, best_unit

MISSING = "n/a"

_BYTES = {" B": 1.0} | {f" {prefix}iB": 1024.0**power for power, prefix in enumerate("KMGTPE", 1)}
_TIMES = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}


def _digits(value: float) -> str:
    """Three significant ones."""
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def _scaled(value: float | None, units: Mapping[str, float]) -> str:
    if value is None:
        return MISSING
    unit, scale = best_unit(value, units)
    is_whole = scale == 1 and value == int(value)
    return (f"{value:.0f}" if is_whole else _digits(value / scale)) + unit


def whole(value: float | None, unit: str) -> str:
    return MISSING if value is None else f"{value:.0f}{unit}"


def percent(value: float | None) -> str:
    if value is not None and 0 < value < 0.5:
        return "<1%"
    return whole(value, "%")


def count(value: float | None) -> str:
    return _scaled(value, MULTIPLES)


def size(value: float | None) -> str:
    return _scaled(value, _BYTES)


def size_of(used: float | None, total: float | None) -> str:
    if used is None or not total:
        return size(used)
    _, scale = best_unit(total, _BYTES)
    return f"{_digits(used / scale)}/{size(total)}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    if seconds == 0:
        return "0 s"
    unit, length = best_unit(seconds, _TIMES)
    return f"{(count if unit == 'h' else _digits)(seconds / length)} {unit}"
