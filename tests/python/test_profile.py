"""metalloid.profile(), `metalloid profile` and METALLOID_TRACE."""

import json
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import metalloid
import metalloid.core as mx
from helpers import COMMAND, EXAMPLES, PRELUDE, run_command, run_python

SOURCE = (
    PRELUDE
    + """
kernel void scale(device const float* x, device half* y, uint i [[thread_position_in_grid]]) {
  y[i] = half(2 * x[i]);
}
kernel void sum_rows(device const float* x, device float* y, constant uint& width,
                     uint row [[thread_position_in_grid]]) {
  float sum = 0;
  for (uint i = 0; i < width; ++i) sum += x[row * width + i];
  y[row] = sum;
}
"""
)

PROGRAM = f"""
import os, sys, metalloid, numpy as np
library = metalloid.compile({SOURCE!r})
def scale(times):
    for _ in range(times):
        library.scale(np.ones(100, np.float32), np.empty(100, np.float16), grid=100)
"""


def scale(library, threads=1000, size=1000):
    library.scale(np.ones(size, np.float32), np.empty(size, np.float16), grid=threads)


def spans(path, category):
    events = json.loads(path.read_text())["traceEvents"]
    return [event for event in events if event.get("cat") == category]


def profile_command(*words, **options):
    return run_python("-m", "metalloid", "profile", *words, **options)


def profile_program(text, *words):
    done = profile_command("--json", *words, "--", sys.executable, "-c", PROGRAM + text)
    return done, json.loads(done.stdout)


def test_a_block_gives_a_table_and_a_timeline(device, tmp_path):
    with metalloid.profile() as profile:
        library = metalloid.compile(SOURCE + f"// {tmp_path}", device=device)
        for threads in (1000, 333, 1000):
            scale(library, threads)
        library.sum_rows(np.ones(35, np.float32), np.empty(5, np.float32), 7, grid=5)
    scale(library)

    kernels = {kernel.name: kernel for kernel in profile.kernels}
    assert {name: kernel.calls for name, kernel in kernels.items()} == {"scale": 3, "sum_rows": 1}
    assert all(kernel.device.startswith(device) for kernel in profile.kernels)
    assert all(kernel.compile_seconds > 0 for kernel in profile.kernels)
    assert (kernels["scale"].registers is not None) == (device == "cuda")
    assert [line.split()[0] for line in str(profile).splitlines()[1:-1]] == list(kernels)

    profile.save_timeline(tmp_path / "time line.json")
    runs = spans(tmp_path / "time line.json", "kernel")
    assert [run["args"]["grid"][0] for run in runs] == [1000, 333, 1000, 5]
    assert [run["ts"] for run in runs] == sorted(run["ts"] for run in runs)
    lengths = [run["dur"] / 1e6 for run in runs[:3]]
    assert kernels["scale"].seconds == pytest.approx(sum(lengths))
    assert kernels["scale"].min_seconds == min(lengths) > 0
    assert kernels["scale"].max_seconds == max(lengths)
    assert len(spans(tmp_path / "time line.json", "parse")) == 1


def test_a_launch_is_not_charged_for_its_compile(tmp_path):
    with metalloid.profile() as profile:
        scale(metalloid.compile(SOURCE.replace("2 *", "3 *")))
    profile.save_timeline(tmp_path / "t.json")
    [run] = spans(tmp_path / "t.json", "kernel")
    compiles = spans(tmp_path / "t.json", "compile")
    assert [each["args"]["stage"] for each in compiles] == ["front end", "machine code"]
    assert all(each["ts"] + each["dur"] <= run["ts"] for each in compiles)


def test_bandwidth_counts_what_the_threads_can_reach(device):
    if device == "plain":
        pytest.skip("the plain executor analyses nothing")
    library = metalloid.compile(SOURCE, device=device)

    def moved(launch):
        with metalloid.profile() as profile:
            launch()
        [kernel] = profile.kernels
        return kernel.bytes_per_second and round(kernel.bytes_per_second * kernel.seconds)

    def sum_rows(size, rows):
        x = np.ones(size, np.float32)
        library.sum_rows(x, np.empty(rows, np.float32), 7, grid=rows)

    assert moved(lambda: scale(library, 777, 777)) == 777 * (4 + 2)
    assert moved(lambda: scale(library, 10, 100_000)) == 10 * (4 + 2)
    assert moved(lambda: sum_rows(35, 5)) == 35 * 4 + 5 * 4 + 4
    assert moved(lambda: sum_rows(1 << 20, 5)) is None


def test_blocks_nest_and_see_other_threads_and_queues(device):
    library = metalloid.compile(SOURCE, device=device)
    with metalloid.profile() as outer:
        thread = threading.Thread(target=scale, args=(library,))
        thread.start()
        thread.join()
        with metalloid.profile() as inner, mx.stream(mx.gpu if device == "cuda" else mx.cpu):
            mx.eval(mx.arange(100) * 3)
    ran = [{k.name for k in each.kernels if k.calls} for each in (inner, outer)]
    assert ran[0] and ran[1] == ran[0] | {"scale"}


def test_generated_kernels_are_named_after_their_operations():
    x = mx.array([[1.0, 2.0], [3.0, 4.0]])
    with metalloid.profile() as profile:
        mx.eval(mx.exp(x * 2).sum(), mx.tanh(x @ x))
    assert {k.name for k in profile.kernels} == {"fused_multiply_exp_sum", "fused_matmul_tanh"}


def test_checked_and_failed_launches_count():
    with pytest.raises(metalloid.LaunchError), metalloid.profile() as profile:
        with pytest.raises(RuntimeError, match="only after"):
            str(profile)
        scale(metalloid.compile(SOURCE, check=True))
        scale(metalloid.compile(SOURCE), threads=2000)
    assert {(k.device, k.calls) for k in profile.kernels} == {("checker", 1), ("cpu", 1)}


def test_an_empty_profile(tmp_path):
    with metalloid.profile() as profile:
        pass
    assert profile.kernels == []
    assert "No Metalloid kernel" in str(profile)
    profile.save_timeline(tmp_path / "t.json")
    assert spans(tmp_path / "t.json", "kernel") == []


def test_names_stay_text(tmp_path):
    name = 'a"b\\c\x1b[31m{"ph":é'
    source = PRELUDE + (
        "template <class T> kernel void k(device T* x) { x[0] = 1; }\n"
        r'template [[host_name("a\"b\\c\x1b[31m{\"ph\":é")]] kernel void k<int>(device int*);'
    )
    with metalloid.profile() as profile:
        metalloid.compile(source)[name](np.zeros(1, np.int32), grid=1)
    assert [kernel.name for kernel in profile.kernels] == [name]
    assert "\x1b" not in str(profile)
    profile.save_timeline(tmp_path / "t.json")
    assert [run["name"] for run in spans(tmp_path / "t.json", "kernel")] == [name]


def test_the_command_follows_children_and_survives_a_crash(tmp_path):
    done, report = profile_program(
        """
print("its own output", flush=True)
scale(2)
if os.fork() == 0:
    scale(3)
    os._exit(0)
os.wait()
os.kill(os.getpid(), 9)
""",
        "--timeline",
        tmp_path / "t.json",
    )
    assert done.returncode == report["exit_status"] == 128 + 9
    assert not report["ok"] and "its own output" in done.stderr
    assert [(kernel["name"], kernel["calls"]) for kernel in report["kernels"]] == [("scale", 5)]
    assert len({run["pid"] for run in spans(tmp_path / "t.json", "kernel")}) == 2


def test_the_command_runs_a_native_program():
    words = ["reduce_sum", "x=1,2,3,4", "total=zeros:1", "count=4", "--grid", "64", "--json"]
    done = profile_command(COMMAND, "run", EXAMPLES / "reduce.metal", *words)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-2].split()[:3] == ["reduce_sum", "cpu", "1"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_program_is_still_reported(number):
    text = PROGRAM + "scale(4); print(flush=True); sys.stdin.read()"
    words = [sys.executable, "-m", "metalloid", "profile", "--", sys.executable, "-c", text]
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell's background job would pass on that it ignores Ctrl-C.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(words, text=True, start_new_session=True, **options) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert process.stdout.read().splitlines()[1].split()[:3] == ["scale", "cpu", "4"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "give a command"),
        (["--tmeline", "x", "--", "true"], 2, "--tmeline"),
        (["--", "no-such-program"], 1, "cannot run 'no-such-program'"),
        (["-o", "/no/such/folder/t.json", "--", "echo", "ran"], 1, "cannot write"),
    ],
)
def test_mistakes(words, status, message):
    done = profile_command(*words)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_the_variable_appends_to_a_trace_and_to_nothing_else(tmp_path):
    def run(path):
        words = ["reduce_sum", "x=1,2", "total=zeros:1", "count=2", "--grid", "64"]
        environment = os.environ | {"METALLOID_TRACE": str(path)}
        done = run_command("run", EXAMPLES / "reduce.metal", *words, env=environment)
        assert done.returncode == 0
        return done.stderr

    assert run(tmp_path / "t.json") == run(tmp_path / "t.json") == ""
    events = json.loads((tmp_path / "t.json").read_text().rstrip(",\n") + "]")
    assert sum(event.get("cat") == "kernel" for event in events) == 2

    (tmp_path / "notes").write_text("mine")
    assert "something other than" in run(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_full_disk_is_an_error_and_not_a_short_profile():
    text = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
with metalloid.profile():
    scale(100)
"""
    done = run_python("-c", PROGRAM + text)
    assert done.returncode == 1
    assert "OSError" in done.stderr and "is incomplete" in done.stderr
