"""Runs `metalloid bench` or `metalloid probe`, with the conventions of the other commands."""

import importlib.util
import os
from collections.abc import Sequence
from typing import Any

from metalloid._bench.options import parse_bench, parse_probe
from metalloid._commands import Problem, run_command
from metalloid._compile import is_checking


def _prepare_blas() -> None:
    """NumPy's BLAS reads these when it is loaded."""
    if (threads := os.environ.get("METALLOID_THREADS", "0")) not in ("", "0"):
        os.environ["OPENBLAS_NUM_THREADS"] = threads
    # Its idle threads would otherwise spin through our turn.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def _dispatch(command: str, words: Sequence[str]) -> dict[str, Any]:
    options = parse_bench(words) if command == "bench" else parse_probe(words)
    if importlib.util.find_spec("numpy") is None:
        raise Problem("usage", f"{command} needs NumPy: pip install 'metalloid[bench]'")
    if is_checking(False):
        advice = "Unset METALLOID_CHECK and MTL_SHADER_VALIDATION"
        raise Problem("usage", f"{command} would time the checker. {advice}")
    _prepare_blas()
    if command == "probe":
        from metalloid._bench.probe import probe

        return probe(options)
    from metalloid._bench.tasks import bench

    return bench(options, words)


def run(command: str, words: Sequence[str]) -> int:
    """Returns the exit status."""
    return run_command(command, words, lambda: _dispatch(command, words))
