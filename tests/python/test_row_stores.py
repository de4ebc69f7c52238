"""Outputs too large for the caches, whose rows the CPU joins into whole lines.

test_processors.py has more such kernels, at small sizes.
"""

import numpy as np
import pytest

import metalloid
from row_kernels import KERNELS

LEAST_BYTES = 32 << 20


@pytest.mark.parametrize(
    ("name", "width"),
    [("stencil", 3001), ("transposition", 2111), ("in layers", 777), ("stored twice", 1301)],
)
def test_beside_the_plain_executor(rng, name, width):
    kernel = KERNELS[name]
    height = LEAST_BYTES // (kernel.element_bytes * kernel.layers * width) + 3
    kernel.compare(kernel.on("cpu", width, height), rng, width, height)


def test_code_for_a_huge_grid_serves_the_others(rng):
    kernel = KERNELS["transposition"]
    transpose = metalloid.compile(kernel.source, device="cpu").rows
    memory = rng.integers(0, 2**32, 9 << 20, np.uint32)
    for width, height in (2901, 3001), (301, 333), (70_001, 123), (33, 3):
        out = np.zeros_like(memory)
        size = np.array([width, height, 0, 0], np.uint32)
        transpose(memory, out, out[:0], size, grid=kernel.grid(width, height), threadgroup=(32, 8))
        count = width * height
        assert np.array_equal(
            out[:count].reshape(width, height), memory[:count].reshape(-1, width).T
        )
        assert not out[count:].any()


def test_an_output_that_is_too_short(rng):
    kernel, side = KERNELS["transposition"], 3001
    data = rng.integers(1, 2**32, (side, side), np.uint32)
    memory, length = np.zeros(data.size, np.uint32), data.size - 50 * side - 7
    with pytest.raises(metalloid.LaunchError, match="'out'"):
        metalloid.compile(kernel.source, device="cpu").rows(
            data,
            memory[:length],
            memory[:0],
            (side, side, 0, 0),
            grid=kernel.grid(side, side),
            threadgroup=kernel.threadgroup,
        )
    assert np.array_equal(memory[:length], data.T.ravel()[:length])
    assert not memory[length:].any()
