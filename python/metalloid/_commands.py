"""What the commands in Python share: how they read options, and how they report a problem."""

import argparse
import json
import math
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import metalloid
from metalloid._text import printable

_KINDS: tuple[tuple[type[BaseException], str], ...] = (
    (metalloid.CompileError, "compile"),
    (metalloid.ArgumentError, "argument"),
    (metalloid.UnknownKernelError, "argument"),
    (metalloid.DeviceError, "device"),
    (metalloid.Error, "launch"),
    (MemoryError, "memory"),
    (OSError, "file"),
)


class Problem(Exception):
    """What stops a command, in the kinds that `--json` reports."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    @classmethod
    def of(cls, error: BaseException) -> "Problem":
        if isinstance(error, Problem):
            return error
        for error_type, kind in _KINDS:
            if isinstance(error, error_type):
                return cls(kind, str(error) or "out of memory")
        return cls("internal", f"{type(error).__name__}: {error}")

    def to_json(self) -> dict[str, str]:
        return {"kind": self.kind, "message": str(self)}


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str = "") -> None:
        super().__init__(
            prog=f"metalloid {command}",
            description=description,
            epilog=epilog,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        raise Problem("usage", message)


def number(least: float, most: float, whole: bool = True) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most or (whole and not value.is_integer()):
            kind = "whole number" if whole else "number"
            raise argparse.ArgumentTypeError(
                f"expected a {kind} from {least:.10g} to {most:.10g}, not '{text.strip()}'"
            )
        return int(value) if whole else value

    return parse


def run_command(
    command: str, words: Sequence[str], work: Callable[[], dict[str, Any] | int]
) -> int:
    """Returns the exit status. `work` gives that, or a report that may hold an `exit_status`."""
    try:
        report = work()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:
        report = {"error": Problem.of(error).to_json()}
    if isinstance(report, int):
        return report
    status = _finish(command, words, report)
    return int(report.get("exit_status", status))


def _finish(command: str, words: Sequence[str], report: dict[str, Any]) -> int:
    """Prints the report if JSON is wanted, and its error if it has one. Returns the exit status."""
    error_report = report.get("error")
    if "--json" in words:
        print(json.dumps({"ok": not error_report} | report), flush=True)
    if not error_report:
        return 0
    kind, message = error_report["kind"], printable(error_report["message"].rstrip())
    # Diagnostics begin with file:line:column, where editors look for it.
    print(message if kind == "compile" else f"metalloid: error: {message}", file=sys.stderr)
    if kind == "usage":
        print(f"Run 'metalloid {command} --help' to see the options.", file=sys.stderr)
    return 2 if kind == "usage" else 1
