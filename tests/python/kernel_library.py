"""Running the kernels of kernels/ in tests. On the plain executor they run under the checker."""

import functools

import numpy as np

import metalloid
from metalloid._bench import data, library
from metalloid._bench.case import Spec, library_file, tuning
from metalloid._bench.verify import Verifier

FLOATS = ("float", "half", "bfloat")


def on_gpu(device):
    """The checker gets the kernels as they are tuned for a GPU."""
    return device != "cpu"


@functools.cache
def load(file, device, math="fast"):
    defines = tuning(file, on_gpu(device))
    return metalloid.load(library_file(file), (), defines, math, device, check=device == "plain")


def build(source, device):
    folders = [metalloid.kernels_path()]
    return metalloid.compile(source, folders, device=device, check=device == "plain")


def dtypes(device, on_cpu):
    """Machine code is slow to make for the CPU, so each test picks what it needs there."""
    return (on_cpu,) if device == "cpu" else FLOATS


def shape_of(rows, columns):
    return np.array([rows, columns], np.uint64)


def random(rng, dtype, *shape):
    return rng.standard_normal(shape).astype(data.dtype_of(dtype))


def unaligned(array):
    """A copy that starts one element past a multiple of 16 bytes."""
    store = np.empty(array.size + 17, array.dtype)
    start = -store.ctypes.data % 16 // array.itemsize + 1
    store[start : start + array.size] = array.reshape(-1)
    return store[start : start + array.size].reshape(array.shape)


def assert_close(got, wanted, slack=1e-5):
    """To the last place of the result's type, and `slack`."""
    with np.errstate(over="ignore"):
        overflows = np.isinf(data.wide(np.asarray(wanted).astype(got.dtype)))
    wanted = np.where(overflows, np.copysign(np.inf, wanted), wanted)
    relative = data.epsilon(got.dtype) + 2e-6
    np.testing.assert_allclose(data.wide(got), wanted, rtol=relative, atol=slack)


def cut_short(geometry, missing):
    """The same threadgroups, of which the last on each axis lack some threads."""
    if "threadgroups" not in geometry or not any(missing):
        return geometry
    groups, size = (
        (*np.atleast_1d(geometry[key]), 1, 1) for key in ("threadgroups", "threadgroup")
    )
    grid = tuple(int(groups[i] * size[i] - min(missing[i], size[i] - 1)) for i in range(3))
    return {"grid": grid, "threadgroup": geometry["threadgroup"]}


def check_case(device, name, dtype, shape, threadgroup=None, move=np.copy, missing=()):
    """Runs one of the harness's cases on poisoned outputs, against its float64 reference."""
    case = library.build(Spec(name, dtype, shape, on_gpu=on_gpu(device)))
    arrays = {key: move(array) for key, array in {**case.inputs, **case.outputs}.items()}
    for launch in case.launches(threadgroup):
        arguments = [arrays[each] if isinstance(each, str) else each for each in launch.arguments]
        geometry = cut_short(launch.geometry, missing)
        load(launch.file.stem, device)[launch.kernel](*arguments, **geometry)
    (verdict,) = Verifier(case).judge((arrays, 1))
    assert verdict.compared == arrays["out"].size
    assert not verdict.wrong, f"{name} {dtype} {shape}: {verdict.complaint()}"
