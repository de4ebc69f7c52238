"""Each fault is found on its line, alone, and its mended twin is clean."""

import threading

import numpy as np
import pytest

import metalloid
from checking import check, line_of, source_of, summary
from helpers import PRELUDE

pytestmark = pytest.mark.filterwarnings("ignore::metalloid.CompileWarning")


def case(name, kind, body, severity="error", says="", **launch):
    return pytest.param(kind, severity, body, says, launch, id=name)


BOUNDS = [
    case("write", "out-of-bounds", "«¦if (i < 60)» y[i] = 1; // here", size=60,
         says="write of 'y[60]', but 'y' has 60 elements"),
    case("read", "out-of-bounds", "float v = x[«i + 1¦i»]; // here\ny[i] = v;", says="'x[64]'"),
    case("discarded read", "out-of-bounds",
         "float v = x[«i + 1¦min(i + 1, 63u)»]; // here\ny[i] = i < 63 ? v : 0;", "warning"),
    case("below the start", "out-of-bounds", "«¦if (i > 0)» y[i] = x[int(i) - 1]; // here",
         says="'x[-1]'"),
    case("ragged tile", "out-of-bounds", """
         threadgroup float tile[32];
         tile[t] = «x[i]¦i < 50 ? x[i] : 0»; // here
         BARRIER
         float sum = 0;
         for (uint j = 0; j < 32; ++j) sum += tile[j];
         if (t == 0) y[group] = sum;""", threadgroup=32, size=50),
    case("ragged matrix", "out-of-bounds", """
         simdgroup_float8x8 m;
         simdgroup_load(m, x, «9¦8»); // here
         simdgroup_store(m * m, y);""", grid=32, size=64),
    case("straddling vector", "out-of-bounds",
         "if (i < «16¦15») ((device float4*)y)[i] = float4(1); // here", size=62, says="'y[62]'"),
    case("wrapped offset", "out-of-bounds", """
         «int¦long» row = 65536 + int(x[0]) - 1, offset = row * 32768;
         y[i] = x[offset - (1l << 31) + i]; // here""", says="65536 * 32768 gives -2147483648"),
    case("unsigned index", "out-of-bounds", "«¦if (i > 0)» y[i - 1] = 1; // here",
         says="0 - 1 gives 4294967295"),
    case("threadgroup", "out-of-bounds", "threadgroup float s[«63¦64»];\ns[t] = 1; // here",
         says="'s[63]'"),
    case("constant", "out-of-bounds",
         "constant float table[] = {1, 2, 3};---y[i] = table[i % «4¦3»]; // here"),
    case("private", "out-of-bounds", """
         float a[4];
         for (uint j = 0; j «<=¦<» 4; ++j) a[j] = x[i]; // here
         y[i] = a[i % 4];""", says="'a[4]'"),
    case("negative private index", "out-of-bounds", """
         float a[8] = {};
         for (int j = «¦max(0, »60 - int(t) * 8«¦)»; j < 8; ++j) a[j] = 1; // here
         y[i] = a[0];""", says="'a[-4]'"),
    case("row", "out-of-bounds",
         "threadgroup float s[4][16];\nif (t < «17¦16») s[1][t] = 1; // here",
         says="index 16 of an array of 16 in 's'"),
    case("constant row", "out-of-bounds",
         "threadgroup float s[4][16];\nif (t == 0) s[1][«16¦15»] = 1; // here"),
    case("member", "out-of-bounds", """struct Inner { float a[4]; float b; };
         struct Outer { int n; Inner inner[2]; };---
         Outer o = {};
         y[i] = o.inner[0].a[i % «5¦4»]; // here""", says="index 4 of an array of 4"),
    case("member of a buffer", "out-of-bounds", """struct S { float a[3]; float b; };---
         if (i < «4¦3») ((device S*)y)->a[i] = 1; // here"""),
    case("metal::array", "out-of-bounds", """struct S { array<float, 2> a; float b; };---
         S s = {};
         s.a[i % «3¦2»] = 1; // here
         y[i] = s.b;"""),
    case("vector", "out-of-bounds", "float4 v[2] = {};\ny[i] = v[0][i % «5¦4»]; // here"),
    case("vector of bytes", "out-of-bounds", "uchar3 v = 1;\ny[i] = v[i % «4¦3»]; // here"),
    case("pointer in a struct", "out-of-bounds", """struct View { device float* p; uint n; };
         void put(View v, uint i) { v.p[i] = 1; } // here
         ---put({y + «1¦0», 64}, i);""", says="'y[64]'"),
    case("atomic", "out-of-bounds", """
         device atomic_float* a = (device atomic_float*)y + i «+ 1¦»;
         atomic_fetch_add_explicit(a, 1, memory_order_relaxed); // here"""),
    case("null", "out-of-bounds", "device float* p = «nullptr¦y»;\np[i] = 1; // here",
         says="null pointer"),
    case("misaligned", "misaligned",
         "if (i == 0) y[0] = *(device const float*)((device const char*)x + «2¦4»); // here"),
    case("misaligned vector", "misaligned",
         "if (i == 0) *(device «float4¦packed_float4»*)(y + 1) = 1; // here", "warning"),
]  # fmt: skip

EXCHANGE = "threadgroup float s[64];\ns[t] = x[i];\n{}\ny[i] = s[{}]; // here"
ATOMIC_Y = "device atomic_uint* a = (device atomic_uint*)y;\n"
FENCE = "atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);"
RACES = [
    case("no barrier", "race", EXCHANGE.format("«¦BARRIER»", "63 - t"), says="another simdgroup"),
    *(case(flag, "race",
           EXCHANGE.format(f"«threadgroup_barrier(mem_flags::{flag});¦BARRIER»", "63 - t"),
           says="mem_flags::mem_threadgroup") for flag in ("mem_none", "mem_device")),
    case("simdgroup barrier", "race",
         EXCHANGE.format("«simdgroup¦threadgroup»_barrier(mem_flags::mem_threadgroup);", "63 - t")),
    case("lockstep", "lockstep",
         EXCHANGE.format("«¦simdgroup_barrier(mem_flags::mem_threadgroup);»", "t ^ 1"), "warning"),
    case("stores on both sides", "lockstep",
         "if (lane % 2) y[0] = 1;\nelse y[«0¦1»] = 2; // here", "warning", grid=32),
    case("a store by other lanes", "lockstep",
         "if (lane < «2¦32») y[32] = x[0];\ny[i] = y[32]; // here", "warning", grid=32, size=64),
    case("overwritten with the same value", "race", """
         threadgroup float s[64];
         float sum = 0;
         for (int pass = 0; pass < 2; ++pass) {
           s[t] = x[0];
           BARRIER
           sum += s[63 - t]; // here
           «¦threadgroup_barrier(mem_flags::mem_none);»
         }
         y[i] = sum;"""),
    case("device flag", "race", """
         y[i] = x[i];
         threadgroup_barrier(mem_flags::«mem_threadgroup¦mem_device»);
         y[64 + i] = y[63 - i]; // here""", size=128),
    case("threadgroups", "race", """
         y[i] = x[i];
         threadgroup_barrier(mem_flags::mem_device);
         y[64 + i] = y[«63 - i¦i ^ 31»]; // here""", threadgroup=32, size=128,
         says="another threadgroup"),
    case("one store", "race", "y[«0¦i»] = x[i]; // here", grid=32),
    case("lost update", "race", ATOMIC_Y + """
         if (t == 0) «y[0] += 1¦atomic_fetch_add_explicit(a, 1, memory_order_relaxed)»; // here""",
         threadgroup=8),
    case("lanes count", "race", "((device uchar*)y)[«0¦i»]++; // here", grid=8, says="is lost"),
    case("lanes add equal elements", "race", "y[«0¦i»] += y[32 + i]; // here", grid=8, size=64),
    case("lanes update together", "lockstep", """
         float sum = simd_sum(x[i]);
         «¦if (lane == 0)» y[0] += sum; // here""", "warning", grid=32),
    case("plain read of an atomic", "race", ATOMIC_Y + """
         atomic_fetch_add_explicit(a, 1, memory_order_relaxed);
         if (i == 0) y[1] = «y[0]¦atomic_load_explicit(a, memory_order_relaxed)»; // here""",
         grid=2, threadgroup=1),
    case("bytes of a word", "race",
         "if (i == 0) y[0] = 1;\nif (i == 32) ((device uchar*)y)[«3¦4»] = 7; // here"),
    case("same value", "race", "if (lane == 0 «¦&& i == 0») y[0] = x[0]; // here", "warning"),
    case("message without fences", "race", ATOMIC_Y + f"""
         if (i == 32) {{
           y[1] = x[0]; «¦{FENCE}»
           atomic_store_explicit(a, 1, memory_order_relaxed);
         }}
         if (i == 0) {{
           while (atomic_load_explicit(a, memory_order_relaxed) == 0) {{}}
           {FENCE}
           y[2] = y[1]; // here
         }}"""),
    case("last threadgroup", "race", ATOMIC_Y + f"""
         if (t != 0) return;
         y[2 + group] = x[i];
         «¦{FENCE}»
         if (atomic_fetch_add_explicit(a, 1, memory_order_relaxed) != 3) return;
         {FENCE}
         y[1] = y[2] + y[3] + y[4] + y[5]; // here""", threadgroup=16),
]  # fmt: skip

GARBAGE = [
    case("scalar", "uninitialized", "float sum«¦ = 0»;\nsum += x[i]; // here\ny[i] = sum;",
         says="'sum'"),
    case("one path", "uninitialized", "float v«¦ = 0»;\nif (i < 63) v = 1;\ny[i] = v; // here",
         says="thread (63, 0, 0)"),
    case("threadgroup memory", "uninitialized", """
         threadgroup float s[32];
         «¦if (t < 32) s[t] = 0; BARRIER»
         if (lane == 0) s[simd] = x[i];
         BARRIER
         y[i] = simd_sum(s[lane]); // here""", says="'s[2]'"),
    case("a later threadgroup", "uninitialized", """
         threadgroup float s;
         if («i¦t» == 0) s = 1;
         BARRIER
         y[i] = s; // here""", threadgroup=32),
    case("histogram", "uninitialized", """
         threadgroup atomic_uint count;
         «¦atomic_store_explicit(&count, 0, memory_order_relaxed); BARRIER»
         atomic_fetch_add_explicit(&count, 1, memory_order_relaxed); // here
         BARRIER
         y[i] = atomic_load_explicit(&count, memory_order_relaxed);"""),
    case("address", "uninitialized",
         "uint a[2]«¦ = {}»;\nuint at = a[i % 2]; // here\nfloat v = x[at];", says="address"),
    case("branch", "uninitialized", "int n«¦ = 1»;\nif (n > 0) // here\ny[i] = 1;", says="branch"),
    case("loop bound", "uninitialized", "int n«¦ = 1»;\nfor (int j = 0; j < n; ++j) {} // here"),
    case("choice", "uninitialized", """
         float v«¦ = 0», w = 1;
         if (v > 1) w = 2; // here
         y[i] = w;"""),
    case("choice of vectors", "uninitialized", """
         float v«¦ = 0»;
         float2 w = 1;
         if (v > 1) w = float2(2); // here
         y[i] = w.y;"""),
    *(case(f"choice of {name} not taken", "uninitialized", f"""
         float v«¦ = 0»;
         {declaration} = {{}};
         if (v > 1) w[{index}] = 2; // here
         y[i] = w[1];""") for name, declaration, index in [
        ("an element", "float w[2]", "i % 2"), ("a lane", "float2 w", "i % 2"),
        ("a loaded index", "float w[2]", "int(x[i])")]),
    case("bytes", "uninitialized", "array<uchar, 4> a«¦ = {}»;\ny[i] = as_type<uint>(a); // here"),
    case("member of a cast copy", "uninitialized", """struct S { float a; ushort b; };---
         threadgroup float raw[128];
         threadgroup S* s = (threadgroup S*)raw;
         s[t].a = 1«¦, s[t].b = 2»;
         if (i < 32) ((device S*)y)[i] = s[t]; // here"""),
    case("through math", "uninitialized", "float2 v«¦ = 1»;\nv.x = 1;\ny[i] = sin(v).y; // here"),
    case("member of a copy", "uninitialized", """struct S { float a; float b; };---
         S s«¦ = {}»;
         s.a = 1;
         if (i < 32) ((device S*)y)[i] = s; // here""", says="byte 4 of 's'"),
    case("matrix", "uninitialized", """
         simdgroup_float8x8 a, c«¦(0.0f)»;
         simdgroup_load(a, x);
         simdgroup_multiply_accumulate(c, a, a, c); // here
         simdgroup_store(c, y);""", grid=32, size=64),
    case("times zero", "uninitialized", """
         float a[2];
         a[0] = 1;
         float v = a[i % 2]; // here
         y[i] = «v * float(i % 2 == 0)¦select(0.0f, v, i % 2 == 0)»;""", "warning"),
    case("fresh output", "uninitialized", "y[i] «+=¦=» x[i]; // here", fresh=["y"]),
    case("unwritten", "unwritten", "«if (i < 2)¦» y[i] = x[i]; // here", fresh=[1],
         says="62 of its 64 elements unwritten, starting at 'y[2]'"),
    case("inactive lane", "inactive-lane",
         "if (lane < 16) y[i] = simd_shuffle_xor(x[i], «16¦8»); // here", says="lane 16"),
    case("short simdgroup", "inactive-lane", """
         float v = x[i];
         for (ushort d = 16; d > 0; d /= 2) {
           float other = simd_shuffle_down(v, d); // here
           «¦if (t + d < 40)» v += other;
         }
         if (lane == 0) y[simd] = v;""", grid=40),
    case("dropped partial sum", "inactive-lane", """
         threadgroup float s[32];
         if (simd == 0) s[lane] = 0;
         BARRIER
         float sum = simd_sum(x[i]);
         if (lane == 0) s[simd] = sum;
         BARRIER
         sum = simd_sum(s[lane]); // here
         «¦if (simd == 0)» y[i] = sum;""", grid=33),
]  # fmt: skip

CONTROL = [
    *(case(f"two barriers by {name}", "divergent-barrier", f"""
         if ({name} < «{limit}¦64») {{
           BARRIER // here
         }} else {{
           BARRIER
         }}""") for name, limit in [("simd", 1), ("lane", 16)]),
    case("two calls", "divergent-barrier", """void wait() { BARRIER } // here
         ---if (simd == 0 «¦|| true») wait(); else wait();"""),
    case("unequal passes", "divergent-barrier", """
         for (uint j = 0; j < «2 - simd¦2»; ++j) BARRIER // here
         BARRIER"""),
    case("other passes", "divergent-barrier",
         "for (uint j = 0; j < 2; ++j) if (j == «simd¦1») BARRIER // here", says="another time"),
    case("lanes skip", "divergent-barrier", "if (t < «16¦64») BARRIER // here\ny[i] = 1;"),
    case("a simdgroup skips", "divergent-barrier", "if (t < «32¦64») BARRIER // here\ny[i] = 1;",
         "warning"),
    case("cycle", "endless-loop", "uint n = 1;\nwhile (n != 0) { // here\nn «^= 3¦/= 2»;\n}"),
    case("spin", "endless-loop", """
         threadgroup atomic_uint flag;
         atomic_store_explicit(&flag, 0, memory_order_relaxed);
         BARRIER
         if (t == «64¦63») atomic_store_explicit(&flag, 1, memory_order_relaxed);
         while (atomic_load_explicit(&flag, memory_order_relaxed) == 0) {} // here"""),
    case("exchange of NaN", "endless-loop", """
         device atomic_float* a = (device atomic_float*)y;
         atomic_store_explicit(a, NAN, memory_order_relaxed);
         float old = atomic_load_explicit(a, memory_order_relaxed);
         const auto o = memory_order_relaxed;
         while (!atomic_compare_exchange_weak_explicit(a, &old, old * x[i], o, o)) { // here
           «¦if (isnan(old)) break;»
         }""", grid=1, says="NaN"),
    case("tanh", "fast-tanh", "y[i] = «¦precise::»tanh(x[i] * 50); // here", "warning"),
    case("tanh of a vector", "fast-tanh", "y[i] = fast::tanh(float2(1, «50¦40»)).x; // here",
         "warning", math="safe"),
    case("division", "non-finite", "y[i] = 1 / float(i «¦+ 1»); // here", "warning",
         says="infinity"),
    case("exp", "non-finite", "y[i] = exp(x[i] * «100¦10»); // here", "warning"),
    case("sqrt", "non-finite", "y[i] = sqrt(float3(«-¦»x[i])).z; // here", "warning", says="NaN"),
    case("half", "non-finite", "y[i] = half(x[i] * «1e5f¦1e4f»); // here", "warning"),
    case("half of an integer", "non-finite", "y[i] = half(i * «2000¦1000»); // here", "warning"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "severity", "body", "says", "launch"), BOUNDS + RACES + GARBAGE + CONTROL
)
def test_fault_is_found_and_its_twin_is_clean(kind, severity, body, says, launch):
    source = source_of(body)
    findings = check(source, **launch)
    assert summary(findings) == [(kind, severity, line_of(source))], "\n".join(map(str, findings))
    assert says in str(findings[0])
    assert check(source_of(body, mended=True), **launch) == []


def test_a_loop_that_keeps_counting_is_given_up_on(monkeypatch):
    monkeypatch.setenv("METALLOID_CHECK_PASSES", "1000")
    body = (
        "for (uint j = 999; j «>=¦>» 0; --j) { // here\nfor (int n = 0; n < 3; ++n) y[i] += 1;\n}"
    )
    source = source_of(body)
    assert summary(check(source)) == [("endless-loop", "error", line_of(source))]
    assert check(source_of(body, mended=True)) == []


def test_a_wait_for_the_host_ends_but_one_for_a_later_threadgroup_does_not():
    source = """kernel void k(device atomic_int* flag, uint i [[thread_position_in_grid]]) {
      if (i == 1) atomic_store_explicit(flag, 1, memory_order_relaxed);
      while (atomic_load_explicit(flag, memory_order_relaxed) == 0) {} // here
    }"""
    kernel = metalloid.compile(PRELUDE + source).k
    flag = np.zeros(1, np.int32)
    threading.Timer(0.3, flag.fill, [1]).start()
    assert kernel.check(flag, grid=1).findings == []
    (finding,) = kernel.check(flag * 0, grid=2, threadgroup=1).findings
    assert (finding.kind, finding.line) == ("endless-loop", line_of(PRELUDE + source))
    assert "threadgroups need not run at the same time" in finding.message


def test_safe_and_relaxed_math_may_make_infinities():
    for math in ("safe", "relaxed"):
        assert check(source_of("y[i] = 1 / float(i) + exp(x[i] * 100);"), math=math) == []


def test_too_much_threadgroup_memory_in_one_instantiation():
    library = metalloid.compile(
        """template <int N> kernel void k(device float* y) {
          threadgroup float s[N]; s[0] = 1; y[0] = s[0];
        }
        template [[host_name("small")]] kernel void k<8192>(device float*);
        template [[host_name("large")]] kernel void k<8193>(device float*);""",
        check=True,
    )
    library.small(bytearray(4), grid=1)
    with pytest.raises(metalloid.CompileError, match=r"(?s):[15]:.*32772 bytes"):
        library.large(bytearray(4), grid=1)
