"""Deletes each barrier of the kernel library in turn, and expects the checker to notice."""

import re
import shutil

import pytest

import metalloid
from metalloid._bench import library
from metalloid._bench.case import Spec

BARRIER = re.compile(r"^ *(metal::\w+_barrier\(.*\)|barrier\(\));$", re.MULTILINE)

# For each header, a case whose shape reaches all of its barriers, and its threadgroup.
CASES = {
    "attention": ("attention", "half", (1, 1, 192, 128), None),
    "attention_decode": ("attention_decode", "half", (1, 1, 1, 130, 64), (64,)),
    "gemm_blocked": ("gemm_blocked", "float", (40, 41, 140), None),
    "gemm_simdgroup": ("gemm_simdgroup", "float", (128, 128, 40), None),
    "gemm_tiled": ("gemm_tiled", "float", (20, 20, 40), None),
    "reduce": ("sum_columns", "float", (67, 40), (64,)),
    "team": ("softmax", "float", (2, 300), (64, 1)),
    "transpose": ("transpose", "float", (65, 131), None),
}


def kinds_found(case, threadgroup, folder):
    arrays = {key: array.copy() for key, array in {**case.inputs, **case.outputs}.items()}
    kinds = set()
    for launch in case.launches(threadgroup):
        kernel = metalloid.load(folder / launch.file.name)[launch.kernel]
        arguments = [arrays[each] if isinstance(each, str) else each for each in launch.arguments]
        kinds |= {each.kind for each in kernel.check(*arguments, **launch.geometry).findings}
    return kinds & {"race", "lockstep"}


@pytest.mark.parametrize("header", CASES)
def test_each_barrier_is_missed(header, tmp_path):
    name, dtype, shape, threadgroup = CASES[header]
    case = library.build(Spec(name, dtype, shape, on_gpu=True))
    folder = shutil.copytree(metalloid.kernels_path(), tmp_path / "kernels")
    path = folder / f"{header}.h"
    source = path.read_text()
    assert BARRIER.search(source)
    assert not kinds_found(case, threadgroup, folder)

    survivors = []
    for barrier in BARRIER.finditer(source):
        path.write_text(source[: barrier.start()] + source[barrier.end() :])
        if not kinds_found(case, threadgroup, folder):
            survivors.append(source.count("\n", 0, barrier.start()) + 1)
    assert survivors == []
