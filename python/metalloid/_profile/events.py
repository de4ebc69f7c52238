"""Reading the traces that the library writes (src/meter/trace.hpp)."""

import json
from collections.abc import Iterator
from typing import IO, Any, BinaryIO, TypeAlias

from metalloid._commands import Problem

Event: TypeAlias = dict[str, Any]

VERSION = 1


def _entries(trace: IO[bytes]) -> Iterator[tuple[bytes, Event]]:
    trace.seek(0)
    for line in trace:
        # A full disk may have cut an event short, and the next one then shares its line.
        start = line.rfind(b'{"ph":')
        if start < 0 or not line.endswith(b"}},\n"):
            continue
        text = line[start:-2]
        try:
            yield text, json.loads(text)
        except ValueError:
            continue


def read_events(trace: IO[bytes]) -> Iterator[Event]:
    for _, event in _entries(trace):
        if (version := event["args"].get("metalloid_format", VERSION)) != VERSION:
            raise Problem(
                "file",
                f"the program's Metalloid writes version {version!r} of the trace format, but this "
                f"one reads version {VERSION}. Run the 'metalloid profile' that came with it",
            )
        yield event


def write_timeline(trace: IO[bytes], timeline: BinaryIO) -> None:
    """As complete JSON, which any reader takes."""
    timeline.write(b'{"displayTimeUnit":"ns","traceEvents":[')
    separator = b"\n"
    for text, _ in _entries(trace):
        timeline.write(separator + text)
        separator = b",\n"
    timeline.write(b"\n]}\n")
