"""How GPU kernels are timed, against a stand-in for the driver whose clock the tests know."""

import json
import sys

import pytest

from helpers import run_python

PROGRAM = """
import ctypes, os, struct, time, metalloid
from metalloid import _core
driver = ctypes.CDLL("libcuda.so.1")
count = lambda name: ctypes.c_int.in_dll(driver, name)
kernel = metalloid.compile('''
kernel void twice(device float* x, uint i [[thread_position_in_grid]]) { x[i] *= 2; }
''', device="cuda").twice

# On memory of the GPU, a call does not wait.
def launch(blocks):
    kernel(_core.Memory(1 << 20, 1 << 20, 0, 0, False), threadgroups=blocks, threadgroup=256)
"""


def run(text, fake_gpu):
    done = run_python("-c", PROGRAM + text, env=fake_gpu)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_program_that_never_waits_is_timed_whole(fake_gpu, tmp_path):
    text = PROGRAM + "for blocks in (4, 8, 12): launch(blocks)"
    words = ["profile", "--json", "-o", tmp_path / "t.json", "--", sys.executable, "-c", text]
    done = run_python("-m", "metalloid", *words, env=fake_gpu)
    [kernel] = json.loads(done.stdout)["kernels"]
    assert kernel | {"compile_seconds": 0} == {
        "name": "twice",
        "device": "cuda:0",
        "calls": 3,
        "seconds": pytest.approx(0.006),
        "min_seconds": 0.001,
        "max_seconds": 0.003,
        "compile_seconds": 0,
        "bytes_per_second": pytest.approx(256 * 8 / 0.00025),
        "registers": 40,
        "local_bytes": 24,
        "occupancy": 6 * 256 / 2048,
    }
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    [track] = [event for event in events if event["name"] == "thread_name"]
    assert track["args"]["name"] == "cuda:0 stream 1"
    assert {event["tid"] for event in events if event.get("cat") == "kernel"} == {track["tid"]}


def test_only_the_block_is_timed_and_its_events_are_freed(fake_gpu):
    text = """
launch(100)
assert count("events_made").value == 0
with metalloid.profile() as profile:
    launch(4)
    count("is_capturing").value = 1
    launch(100)
    count("is_capturing").value = 0
made = count("events_made").value
launch(100)
assert count("events_made").value == made
assert count("events_alive").value == 1  # that which ties the two clocks together
print(profile)
"""
    cells = run(text, fake_gpu).splitlines()[1].split()
    assert cells[:5] == ["twice", "cuda:0", "1", "1", "ms"]
    assert cells[-4:] == ["40", "24", "B", "75%"]


def test_a_monitor_gets_times_only_while_it_watches(fake_gpu):
    text = """
launch(100)
[page] = [int(n) for n in os.listdir("/proc/self/fd")
          if "metalloid-status" in os.path.realpath(f"/proc/self/fd/{n}")]
for until in (time.monotonic_ns() + 10**12, 1):
    os.pwrite(page, struct.pack("q", until), 16)
    launch(8)
    metalloid.synchronize()
    time.sleep(0.05)
print(*struct.unpack("3Q", os.pread(page, 24, 256)))
"""
    assert run(text, fake_gpu).split() == ["3", "1", "2000000"]
