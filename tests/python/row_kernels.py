"""Kernels whose stores continue each other from one threadgroup to the next, or nearly do."""

from dataclasses import dataclass

import numpy as np

import metalloid
from helpers import PRELUDE

SOURCE = """
kernel void rows(device const {type}* in, device {type}* out, device {type}* other,
                 constant uint4& p, uint3 at [[thread_position_in_grid]],
                 uint3 group [[threadgroup_position_in_grid]],
                 uint3 id [[thread_position_in_threadgroup]]) {{
  const uint w = p.x, h = p.y, layer = at.z * w * h, i = layer + at.y * w + at.x;
  {body}
}}
"""

INSIDE = "if (at.x >= w || at.y >= h) return;"

STENCIL = f"""{INSIDE}
  if (at.x == 0 || at.y == 0 || at.x == w - 1 || at.y == h - 1) out[i] = in[i];
  else out[i] = in[i - 1] + in[i + 1] + in[i - w] + in[i + w];"""


def transposition(side, rows):
    return f"""
  threadgroup TYPE tile[{side}][{side} + 1];
  for (uint row = id.y; row < {side}; row += {rows}) {{
    const uint x = group.x * {side} + id.x, y = group.y * {side} + row;
    if (x < w && y < h) tile[row][id.x] = in[layer + y * w + x];
  }}
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint row = id.y; row < {side}; row += {rows}) {{
    const uint x = group.y * {side} + id.x, y = group.x * {side} + row, to = layer + y * h + x;
    if (x < h && y < w) out[to] = tile[id.x][row];
  }}"""


@dataclass(frozen=True)
class RowKernel:
    type: str
    element_bytes: int
    threadgroup: tuple[int, int, int]
    body: str
    joins: bool = True  # whether it has code for that
    tile: tuple[int, int] | None = None  # a threadgroup's share, if the grid is of whole ones
    layers: int = 1

    @property
    def source(self):
        return PRELUDE + SOURCE.format(type=self.type, body=self.body.replace("TYPE", self.type))

    def grid(self, width, height):
        if not self.tile:
            return width, height, self.layers
        x, y, _ = self.threadgroup
        return -(-width // self.tile[0]) * x, -(-height // self.tile[1]) * y, self.layers

    def on(self, device, width, height):
        kernel = metalloid.compile(self.source, device=device).rows

        def launch(*arrays):
            buffers = [bytearray(array) for array in arrays]
            kernel(*buffers, grid=self.grid(width, height), threadgroup=self.threadgroup)
            for array, buffer in zip(arrays, buffers, strict=True):
                array[:] = np.frombuffer(buffer, np.uint32)

        return launch

    def compare(self, launch, rng, width, height):
        """With the plain executor. Each array has words to spare, which must stay as they are."""
        words = width * height * self.layers * self.element_bytes // 4 + 40
        data = rng.integers(0, 2**32, words, np.uint32)
        found, expected = (
            [data, ~data, data + 1, np.array([width, height, 1, 0], np.uint32)] for _ in range(2)
        )
        launch(*found)
        self.on("plain", width, height)(*expected)
        assert (expected[1] != ~data).mean() > 0.99
        assert np.array_equal(found[1], expected[1])
        assert np.array_equal(found[2], expected[2])


def in_whole_groups(type, element_bytes, body, joins=True):
    return RowKernel(type, element_bytes, (32, 2, 1), INSIDE + body, joins, tile=(32, 2))


KERNELS = {
    "stencil": RowKernel("uint", 4, (32, 8, 1), STENCIL),
    "two rows in a wave": RowKernel("uint", 4, (16, 16, 1), STENCIL),
    "waves abreast, in layers": RowKernel("uint2", 8, (64, 2, 2), STENCIL, layers=3),
    "copies": RowKernel("uint4", 16, (8, 8, 1), "out[i] = in[i]; other[i] = in[i].wzyx;"),
    "odd elements": in_whole_groups("packed_ushort3", 6, "out[i] = in[i].zyx;"),
    "transposition": RowKernel("uint", 4, (32, 8, 1), transposition(32, 8), tile=(32, 32)),
    "in layers": RowKernel(
        "uint4", 16, (16, 16, 1), transposition(16, 16), tile=(16, 16), layers=2
    ),
    "of halves": RowKernel("ushort", 2, (32, 8, 1), transposition(32, 8), tile=(32, 32)),
    # What follows would be wrong if a line were left open for too long.
    "stored twice": in_whole_groups(
        "uint4", 16, "if (group.x < 3) out[i + p.w] = at.x; out[i] = in[i];"
    ),
    "partly stored twice": in_whole_groups(
        "uint", 4, "out[i] = in[i]; if (in[i] & 1) out[i + p.w] = 7;", joins=False
    ),
    "read back": in_whole_groups("uint", 4, "out[i] = in[i]; out[i] += out[i + p.w];", joins=False),
    "stored again after a barrier": RowKernel(
        "uint4",
        16,
        (16, 16, 1),
        transposition(16, 16)
        + """
  threadgroup_barrier(mem_flags::mem_device);
  const uint x = group.y * 16 + id.x, y = group.x * 16 + 15 - id.y;
  if (x < h && y < w) out[y * h + x] = at.x;""",
        joins=False,
        tile=(16, 16),
    ),
}
