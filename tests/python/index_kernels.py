"""Random kernels that compute indices, and what a GPU's launches of them are said to prove.

Run as a program under the stand-in for the driver: SEED COUNT.
"""

import ctypes
import json
import random
import re
import sys

import numpy as np

import metalloid
from metalloid import _core

SIGNATURE = """
struct Sizes { int a; uint b; short c; uchar d; long e; };
kernel void k(device ELEMENT* out, constant Sizes& p, uint2 at [[thread_position_in_grid]],
              uint2 group [[threadgroup_position_in_grid]],
              uint2 id [[thread_position_in_threadgroup]], uint2 size [[threads_per_threadgroup]],
              uint2 grid [[threads_per_grid]], uint lane [[thread_index_in_simdgroup]],
              uint simdgroup [[simdgroup_index_in_threadgroup]])
"""
SIZES = np.dtype([("a", "i4"), ("b", "u4"), ("c", "i2"), ("d", "u1"), ("e", "i8")], align=True)
SHARED = ["p.a", "p.b", "p.c", "p.d", "p.e", "grid.x"]
OWN = ["at.x", "at.y", "int(at.x)", "int(at.y)", "group.x", "id.x", "size.x", "lane", "simdgroup"]
FORMS = [
    *["({} + {})"] * 3,
    *["({} * {})"] * 2,
    "({} * 4 + {} * 8)",
    "({} - {})",
    "({} / {})",
    "({} % {})",
    "({} & {})",
    "({} | {})",
    "({} ^ {})",
    "({} >> {})",
    "({} << {})",
    "min(int({}), int({}))",
    "max(int({}), int({}))",
    "min(uint({}), uint({}))",
    "(short({}) + {})",
    "(uchar({}) + {})",
    "(ulong({}) + {})",
]

# What each use of an index does: write there, or note the highest and the low bits of all.
WRITES = """
#define ELEMENT int
#define USE(i) *(device int4*)(out + long(i)) = int4(1, 2, 3, 4);
"""
NOTES = """
#define ELEMENT atomic_uint
#define USE(i) { ulong to = ulong(long(i)) * 4; \\
  atomic_fetch_max_explicit(out, uint(min(to, ulong(1) << 30)) + 16, memory_order_relaxed); \\
  atomic_fetch_or_explicit(out + 1, uint(to), memory_order_relaxed); }
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = list(OWN)

    def number(self, depth):
        choose = self.random.choice
        if depth == 0:
            return choose([*[choose(self.names[-4:])] * 3, choose(self.names), self.shared()])
        if self.random.random() < 0.1:
            return f"({self.test()} ? {self.number(depth - 1)} : {self.number(depth - 1)})"
        second = choose([self.shared(), self.number(self.random.randrange(depth))])
        return choose(FORMS).format(self.number(depth - 1), second)

    def shared(self):
        return self.random.choice([*SHARED, "1", "2", "4", "7"])

    def test(self):
        relation = self.random.choice(["<", "<", "<=", ">", ">=", "!=", "=="])
        one = f"{self.number(self.random.randrange(2))} {relation} {self.shared()}"
        return self.random.choice([one, one, one, f"{one} && lane < p.b", f"{one} || id.x > 2"])

    def block(self, depth):
        choose = self.random.choice
        known = len(self.names)
        name, moving = f"v{known}", f"w{known}"
        kind = choose(["int", "uint", "int", "uint", "long", "short", "uchar"])
        form = choose(["if", "else", "value", "for", "for", "do", "return"]) if depth else "use"
        if form == "use":
            return f"USE({self.number(self.random.randrange(3))})"
        if form == "else":
            return f"if ({self.test()}) {{ {self.block(depth - 1)} }} else {{ {self.block(0)} }}"
        if form == "if":
            return f"if ({self.test()}) {{ {self.block(depth - 1)} }}"
        if form == "return":
            return f"if ({self.test()}) return; {self.block(depth - 1)}"
        start = f"{kind} {name} = {self.number(choose([0, 0, 1]))};"
        if form == "value":
            start += f" if ({self.test()}) {name} = {self.number(1)};"
        else:
            start += f" long {moving} = {self.number(0)}; int fuel{known} = 0;"
        self.names += [name] if form == "value" else [name, moving]
        body, after = self.block(depth - 1), choose(["", self.block(0)])
        del self.names[known:]
        goes_on = f"{name} {choose(['', '', '+ 3'])} {choose(['<', '<', '<='])} {self.shared()}"
        step = f"{name} += {self.shared()}, {moving} += {self.shared()}"
        body += f" if (++fuel{known} * {choose(['1', 'fuel' + str(known)])} > 40) break;" * (
            form != "value"
        )
        loop = {
            "value": body,
            "for": f"for (; {goes_on}; {step}) {{ {body} }}",
            "do": f"do {{ {body} {step}; }} while ({goes_on});",
        }
        return f"{{ {start} {loop[form]} {after} }}"


def proofs_of_last_launch():
    """The masks of the slots that are in range, and of those whose vectors are aligned."""
    ptx = ctypes.c_char_p.in_dll(ctypes.CDLL("libcuda.so.1"), "launched_ptx").value
    return [int(mask, 16) for mask in re.findall(rb"0x\w+", ptx.splitlines()[-1])]


def gpu_memory(size, slot=0):
    return _core.Memory((slot + 1) << 32, size, 0, 0, False)


def trials(seed):
    """For each launch: the bytes that it needs, and what was proved with fewer and with more."""
    writer = Writer(seed)
    source = f"{SIGNATURE} {{ {writer.block(writer.random.randrange(1, 4))} }}"
    prelude = "#include <metal_stdlib>\nusing namespace metal;\n"
    quiet = '#pragma clang diagnostic ignored "-Weverything"\n'
    notes = metalloid.compile(quiet + prelude + NOTES + source, device="plain").k
    writes = metalloid.compile(quiet + prelude + WRITES + source, device="cuda").k
    choose = writer.random.choice
    threadgroup = choose([(32, 1), (40, 1), (8, 4), (64, 1)])
    extra = choose([0, 3])
    for _ in range(8):
        values = [
            choose([1, 2, 3, 4, 4, 8, 12, 20, 33, 100, 0, -1, -5, 127, 255]) for _ in SIZES.names
        ]
        if writer.random.random() < 0.1:
            values[choose([0, 1, 4])] = choose([2**31 - 1, 2**31 - 20, 2**30, 32767])
        sizes = np.zeros(1, SIZES)
        for field, value in zip(SIZES.names, values, strict=True):
            sizes[field] = np.array(value).astype(SIZES[field])
        grid = (threadgroup[0] * choose([1, 2]) + extra, threadgroup[1] * choose([1, 3]))
        shape = {"grid": grid, "threadgroup": threadgroup}
        noted = np.zeros(2, np.uint32)
        notes(noted, sizes.tobytes(), **shape)
        needed, low_bits = map(int, noted)

        def proved(size, sizes=sizes, shape=shape):
            writes(gpu_memory(size), sizes.tobytes(), **shape)
            return [mask & 1 for mask in proofs_of_last_launch()]

        short, ample = proved(max(needed - 4, 4)), proved(1 << 30)
        yield {
            "about": f"seed {seed}, {values}, {shape}:\n{source}",
            "needed": needed,
            "is_aligned": low_bits % 16 == 0,
            "short_in_range": short[0],
            "ample_in_range": ample[0],
            "aligned": short[1] or ample[1],
        }


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    print(json.dumps([trial for seed in range(first, first + count) for trial in trials(seed)]))
