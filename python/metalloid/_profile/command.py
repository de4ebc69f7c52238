"""`metalloid profile -- COMMAND`."""

import argparse
import dataclasses
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

from metalloid._commands import Parser, Problem, run_command
from metalloid._profile.events import read_events, write_timeline
from metalloid._profile.summary import summarise
from metalloid._profile.table import to_text
from metalloid._saving import check_can_save, replacing


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = Parser(
        "profile",
        "Run a program, and report on the kernels that it and its children ran.",
        "example:\n  metalloid profile --timeline run.json -- python train.py",
    )
    parser.usage = "%(prog)s [--timeline FILE] [--json] -- COMMAND [ARGUMENTS]"
    add = parser.add_argument
    add("-o", "--timeline", metavar="FILE", help="also write a timeline that Perfetto opens")
    add("--json", action="store_true", help="report in JSON; the program's output goes to stderr")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(words)
    if options.command[:1] == ["--"]:
        del options.command[0]
    if not options.command:
        parser.error("give a command to run, as in: metalloid profile -- python train.py")
    return options


def _run_traced(command: Sequence[str], trace: str, frees_stdout: bool) -> int:
    """Returns its exit status, as a shell would give it. A signal stops it, but not the report."""
    child: subprocess.Popen[bytes] | None = None

    def on_signal(number: int, _frame: object) -> None:
        # A terminal sends Ctrl-C to the program itself, and a second one might cut its exit short.
        if child and (number != signal.SIGINT or not _is_in_foreground()):
            child.send_signal(number)

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {
        number: signal.signal(number, on_signal)
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        child = subprocess.Popen(
            command,
            env=os.environ | {"METALLOID_TRACE": trace},
            stdout=sys.stderr if frees_stdout else None,
            close_fds=False,
        )
        status = child.wait()
    except OSError as error:
        raise Problem("file", f"cannot run '{command[0]}': {error.strerror}") from error
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _profile(options: argparse.Namespace) -> dict[str, Any]:
    if sys.platform != "linux":
        raise Problem("device", "profile is not in the build for macOS")
    if options.timeline is not None:
        check_can_save(options.timeline)
    with tempfile.NamedTemporaryFile(prefix="metalloid-trace-") as trace:
        status = _run_traced(options.command, trace.name, frees_stdout=options.json)
        summary = summarise(read_events(trace))
        if not options.json:
            encoding = sys.stdout.encoding
            print(
                to_text(summary).encode(encoding, "backslashreplace").decode(encoding), flush=True
            )
        if options.timeline is not None:
            with replacing(options.timeline) as timeline:
                write_timeline(trace, timeline)
    report = {"exit_status": status} | dataclasses.asdict(summary)
    if status != 0:
        failure = f"'{options.command[0]}' ended with status {status}"
        report["error"] = Problem("program", failure).to_json()
    return report


def run(words: Sequence[str]) -> int:
    """Returns the exit status, which is the program's if that failed."""
    return run_command("profile", _own_words(words), lambda: _profile(_parse(words)))


def _own_words(words: Sequence[str]) -> Sequence[str]:
    """Those before the program's name."""
    for index, word in enumerate(words):
        is_value = index > 0 and words[index - 1] in ("-o", "--timeline")
        if word == "--" or not (word.startswith("-") or is_value):
            return words[:index]
    return words
