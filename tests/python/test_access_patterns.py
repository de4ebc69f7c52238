"""Lanes that form tiles, columns and runs get fast paths, which must do what single accesses do."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import metalloid
from helpers import build

TYPES = {"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64}
THREADS = 64
PASSES = 3
LENGTH = 6000

KERNEL = """
kernel void move(device const {type}* in, device {type}* out, constant {index}2& stride,
                 constant {index}2& start, constant ulong& active,
                 uint t [[thread_index_in_threadgroup]]) {{
  {index} from = start.x + {source}, to = start.y + {target};
  #pragma clang loop unroll(disable)
  for (uint pass = 0; pass < {passes}; ++pass) {{
    if ({condition}) {{
      device const {type}* p = in + from;
      device {type}* q = out + to;
      {type} values[{width}];
      for (int i = 0; i < {width}; ++i) values[i] = p[i];
      for (int i = 0; i < {width}; ++i) q[i] = values[i] + {addend};
    }}
    from += 7;
    to += 1900;
  }}
}}
"""


class Tile:
    """Deals the bits of a thread's number out to a row and a column."""

    def __init__(self, rng, width, axis):
        bits = list(rng.permutation(6) if rng.random() < 0.5 else range(6))
        columns = rng.integers(0, 5)
        self.columns, self.rows = bits[:columns], bits[columns:]
        self.width = width
        self.least_stride = width << columns
        self.stride = self.least_stride + int(rng.choice([0, 1, 4, 8]))
        self.stride_text = f"stride.{axis}" if rng.random() < 0.6 else str(self.stride)

    def text(self, index):
        row, column = (
            " + ".join([f"((t >> {bit} & 1) << {place})" for place, bit in enumerate(bits)] or "0")
            for bits in (self.rows, self.columns)
        )
        return f"{index}({row}) * {self.stride_text} + {index}({column}) * {self.width}"

    def places(self, stride):
        t = np.arange(THREADS)
        row, column = (
            sum((t >> bit & 1) << place for place, bit in enumerate(bits))
            for bits in (self.rows, self.columns)
        )
        stride = stride if self.stride_text.startswith("stride") else self.stride
        return row * stride + column * self.width


@pytest.mark.parametrize("seed", range(32))
def test_tiles(device, seed):
    rng = np.random.default_rng(seed)
    name = rng.choice(list(TYPES), p=[0.15, 0.3, 0.45, 0.1])
    index = rng.choice(["int", "uint", "long"])
    width, addend = int(rng.choice([1, 2, 2, 4, 8])), int(rng.integers(2))
    source, target = Tile(rng, width, "x"), Tile(rng, width, "y")
    masked = rng.random() < 0.3
    text = KERNEL.format(
        type=name,
        index=index,
        source=source.text(index),
        target=target.text(index),
        passes=PASSES,
        condition="active >> t & 1" if masked else "true",
        width=width,
        addend=addend,
    )
    kernel = build(text, device).move
    data = rng.integers(1, 200, LENGTH).astype(TYPES[name])

    def number(value):
        return value % 2**32 if index == "uint" else value

    # The usual case; reads that run off each end, or that overlap; then writes that run off.
    for stride, start, target_start in [
        (source.stride, 3, 5),
        (source.stride, -40, 0),
        (source.stride, LENGTH - 50, 1),
        (0, 11, 2),
        (-source.stride, 2000, 3),
        (source.stride, 0, LENGTH - 2 * 1900 - 30),
    ]:
        active = int(rng.integers(2**63)) if masked and rng.random() < 0.7 else 2**64 - 1
        lanes = np.array([active >> t & 1 for t in range(THREADS)], bool)
        expected, overruns = np.zeros_like(data), False
        for step in range(PASSES):
            reads = number(start + 7 * step + source.places(stride))[lanes, None] + np.arange(width)
            writes = target_start + 1900 * step + target.places(target.stride)
            writes = writes[lanes, None] + np.arange(width)
            values = np.where((reads >= 0) & (reads < LENGTH), data[reads % LENGTH], 0) + addend
            expected[writes[writes < LENGTH]] = values[writes < LENGTH]
            overruns |= (writes >= LENGTH).any()
        out = np.zeros_like(data)
        with pytest.raises(metalloid.LaunchError) if overruns else contextlib.nullcontext():
            arguments = (number(stride), target.stride), (number(start), target_start), active
            kernel(data, out, *arguments, grid=THREADS, threadgroup=THREADS)
        if not overruns:
            np.testing.assert_array_equal(out, expected, f"{text} {stride=} {start=}")


@pytest.mark.parametrize("name", ["ushort", "uint4"])
def test_rows_that_a_threadgroup_strides_through(device, rng, name):
    """The CPU prefetches the next row, wherever that would be."""
    source = f"""
    kernel void rows(device const {name}* in, device {name}* out, constant long& stride,
                     constant uint& first, constant uint& columns,
                     uint row [[threadgroup_position_in_grid]],
                     uint t [[thread_index_in_threadgroup]]) {{
      for (uint i = t; i < columns; i += 96) out[row * columns + i] = in[first + row * stride + i];
    }}"""
    kernel = build(source, device).rows
    dtype, width = (np.uint16, 1) if name == "ushort" else (np.uint32, 4)
    data = rng.integers(1, 999, (LENGTH, width)).astype(dtype)
    for stride, first, columns in (1001, 0, 1001), (-700, 1500, 333), (2**40, 7, 95), (0, 5990, 20):
        out = np.ones((5 * columns, width), dtype)
        kernel(data, out, stride, first, columns, threadgroups=5, threadgroup=96)
        reads = (first + stride * np.arange(5)[:, None] + np.arange(columns)).reshape(-1, 1)
        inside = (reads >= 0) & (reads < LENGTH)
        np.testing.assert_array_equal(out, np.where(inside, data[reads[:, 0] % LENGTH], 0))


def test_an_index_at_the_end_of_a_long_chain(device):
    """LLVM recurses along it, which must not be on the caller's stack."""
    source = f"""
    kernel void chain(device uint* out, constant uint& a, constant uint& b,
                      uint i [[thread_position_in_grid]]) {{
      uint at = i;
      {"at = at * a + b;" * 1000}
      out[at] = i;
    }}"""
    kernel = build(source, device).chain
    out = np.zeros(1064, np.uint32)
    usual = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(kernel, out, 1, 1, grid=64).result()
    finally:
        threading.stack_size(usual)
    np.testing.assert_array_equal(out, np.pad(np.arange(64), (1000, 0)))


def test_a_chain_that_uses_one_value_thousands_of_times(device):
    """The CPU compiles this without some of LLVM's passes."""
    steps, a, b = 2100, np.uint32(2654435761), np.uint32(12345)
    source = f"""
    kernel void chain(device uint* out, constant uint& a, constant uint& b,
                      uint i [[thread_position_in_grid]]) {{
      uint at = i;
      {"at = at * a + b;" * steps}
      out[at % 256] = i;
    }}"""
    out, at = np.zeros(256, np.uint32), np.arange(77, dtype=np.uint32)
    build(source, device).chain(out, a, b, grid=at.size)
    for _ in range(steps):
        at = at * a + b
    np.testing.assert_array_equal(out[at % 256], np.arange(at.size))
