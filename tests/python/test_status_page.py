"""What a process publishes for `metalloid top`, read here without the monitor's help."""

from helpers import run_python

PROGRAM = """
import os, struct, metalloid, numpy as np

def page_path():
    [path] = [path for n in os.listdir("/proc/self/fd")
              if "metalloid-status" in os.path.realpath(path := f"/proc/self/fd/{n}")]
    return path

def header(offset):
    with open(page_path(), "rb") as page:
        return struct.unpack_from("Q", page.read(256), offset)[0]

def calls():
    with open(page_path(), "rb") as page:
        count = struct.unpack_from("I", page.read(256), 12)[0]
        slots = struct.iter_unpack("4Q16s208s", page.read(256 * count))
        return {slot[5].rstrip(b"\\0").decode(): slot[0] for slot in slots}

def make(names, **options):
    kernels = (f"kernel void {name}(device int* x) {{ x[0] = 1; }}" for name in names)
    return metalloid.compile("\\n".join(kernels), **options)

x = np.zeros(1, np.int32)
"""


def run(text, **options):
    done = run_python("-c", PROGRAM + text, **options)
    assert done.returncode == 0, done.stderr


def test_a_forked_child_counts_apart():
    run("""
k = make(["k"]).k
k(x, grid=1)
assert os.stat(page_path()).st_mode & 0o077 == 0
if os.fork() == 0:
    k(x, grid=1)
    k(x, grid=1)
    os._exit(calls()["k"])
assert os.waitstatus_to_exitcode(os.wait()[1]) == 2
assert calls() == {"k": 1}
""")


def test_sampled_times_stand_for_all_the_calls():
    run("""
k = make(["k"]).k
for _ in range(5000):
    k(x, grid=1)
with open(page_path(), "rb") as page:
    made, timed, nanoseconds = struct.unpack_from("3Q", page.read(512), 256)
assert made == 5000 and 4900 < timed < 5100 and nanoseconds > 0
""")


def test_a_daemon_keeps_the_file_that_took_our_number(tmp_path):
    run(
        """
k = make(["k"]).k
k(x, grid=1)
number = int(page_path().rpartition("/")[2])
os.dup2(os.open("mine", os.O_CREAT | os.O_WRONLY), number)
if os.fork() == 0:
    k(x, grid=1)
    os.write(number, b"child")
    os._exit(0)
os.wait()
""",
        cwd=tmp_path,
    )
    assert (tmp_path / "mine").read_text() == "child"


def test_kernels_past_the_table_share_its_last_entry():
    run(
        """
os.environ["METALLOID_CACHE_SIZE"] = "0"
library = make([f"k{n}" for n in range(1030)], device="plain")
for name in library.kernel_names + ["k0"]:
    library[name](x, grid=1)
seen = calls()
assert (len(seen), seen["k0"], seen["(other kernels)"]) == (1024, 2, 7)
"""
    )


def test_buffers_and_the_cache_are_counted(device, tmp_path):
    used, other = (56, 40) if device == "cuda" else (40, 56)
    text = f"""
os.environ.update(METALLOID_CACHE_DIR="cache", METALLOID_DEVICE="{device}")
import metalloid.core as mx
a = mx.zeros(1 << 20) + 1
mx.eval(a)
assert header({used}) >= 4 << 20 > header({other})
del a
mx.clear_cache()
assert header({used}) < 4 << 20 <= header({used} + 8)
"""
    run(text + "assert header(24) == 0 < header(32)", cwd=tmp_path)
    run(text + "assert header(32) == 0 < header(24)", cwd=tmp_path)
