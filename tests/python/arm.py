"""Runs kernels as 64-bit Arm code, under QEMU."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

import metalloid
from helpers import ROOT

COMPILER = (
    Path(os.environ.get("METALLOID_BUILD_DIR", ROOT / "build")) / "tests/metalloid-compile-for-arm"
)
SYSTEM = Path("/usr/aarch64-linux-gnu")
CLANG = ["clang++-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld"]


def is_available():
    tools = shutil.which("qemu-aarch64") and shutil.which(CLANG[0])
    return bool(tools) and COMPILER.exists() and (SYSTEM / "lib/libstdc++.so.6").exists()


class Arm:
    def __init__(self, folder):
        self.folder = folder
        sources = [
            "tests/cross/run_on_arm.cpp",
            "src/cpu/lane_helpers.cpp",
            "src/cpu/wave_access.cpp",
        ]
        sources = [ROOT / source for source in sources]
        self._run(*CLANG, "-std=c++20", "-rdynamic", "-I", ROOT / "src", *sources, "-o", "runner")

    def _run(self, *words):
        done = subprocess.run(
            list(map(str, words)), cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def calls(self, helper):
        """Whether the kernel that was last compiled does."""
        return helper.encode() in (self.folder / "kernel.o").read_bytes()

    def compile(self, source, name, grid, threadgroup):
        """Returns a function that takes the kernel's arrays in order, and runs it on them."""
        (self.folder / "kernel.metal").write_text(source)
        self._run(COMPILER, name, *grid, *threadgroup)
        self._run(*CLANG, "-shared", "kernel.o", "-o", "kernel.so")

        def launch(*arrays):
            for slot, array in enumerate(arrays):
                array.tofile(self.folder / str(slot))
            report = self._run("qemu-aarch64", "-L", SYSTEM, "./runner")
            for slot, array in enumerate(arrays):
                array.flat = np.fromfile(self.folder / str(slot), array.dtype)
            if report:
                raise metalloid.LaunchError("a write was out of range")

        return launch
