"""Runs `metalloid top`."""

import argparse
import codecs
import json
import locale
import sys
import time

from rich.console import Console
from rich.text import Text

from metalloid._commands import Parser, Problem, number, run_command
from metalloid._monitor import view
from metalloid._monitor.drawing import ASCII, UNICODE, Pen
from metalloid._monitor.history import History
from metalloid._monitor.sampler import Sampler
from metalloid._monitor.snapshot import Snapshot
from metalloid._monitor.terminal import Terminal

_FIRST_FRAME_SECONDS = 0.25


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser("top", "Shows the CPU, the GPUs and your running kernels. Press q to quit.")
    add = parser.add_argument
    add(
        "--interval",
        type=number(0.1, 60, whole=False),
        default=1.0,
        metavar="SECONDS",
        help="between frames (default 1)",
    )
    add("--once", action="store_true", help="print one frame, after one interval")
    add("--json", action="store_true", help="print each frame as a line of JSON")
    return parser.parse_args(arguments)


def _choose_pen() -> Pen:
    # Python writes UTF-8 even under LC_ALL=C, so the locale is asked too.
    encodings = (sys.stdout.encoding, locale.nl_langinfo(locale.CODESET))
    try:
        return UNICODE if all(codecs.lookup(each).name == "utf-8" for each in encodings) else ASCII
    except LookupError:
        return ASCII


def _next_snapshot(sampler: Sampler, interval: float) -> Snapshot:
    time.sleep(sampler.seconds_until(interval))
    return sampler.sample()


def _print_json(sampler: Sampler, interval: float, once: bool) -> None:
    while True:
        print(json.dumps({"ok": True} | _next_snapshot(sampler, interval).to_json()), flush=True)
        if once:
            return


def _print_frame(sampler: Sampler, interval: float, console: Console) -> None:
    snapshot, history = _next_snapshot(sampler, interval), History(is_shown=False)
    history.add(snapshot)
    console.print(Text("\n").join(view.draw(_choose_pen(), snapshot, history, console.width)))


def _show_live(sampler: Sampler, interval: float, console: Console) -> int:
    pen, history, snapshot = _choose_pen(), History(), None
    with Terminal(console) as terminal:
        while True:
            due = interval if snapshot else min(interval, _FIRST_FRAME_SECONDS)
            if (status := terminal.wait(sampler.seconds_until(due))) is not None:
                return status
            if sampler.seconds_until(due) == 0:
                history.add(snapshot := sampler.sample())
            if snapshot:
                terminal.show(view.draw(pen, snapshot, history, *terminal.size()))


def _monitor(options: argparse.Namespace) -> int:
    if sys.platform != "linux":
        raise Problem("device", "top needs Linux, whose /proc and /sys it reads")
    if sys.stdout is None:
        raise Problem("file", "standard output is closed")
    sampler, console = Sampler(options.interval), Console()
    if options.json:
        _print_json(sampler, options.interval, options.once)
    elif options.once or not sys.stdout.isatty() or console.is_dumb_terminal:
        _print_frame(sampler, options.interval, console)
    else:
        return _show_live(sampler, options.interval, console)
    return 0


def run(arguments: list[str]) -> int:
    """Returns the exit status."""
    return run_command("top", arguments, lambda: _monitor(_parse(arguments)))
