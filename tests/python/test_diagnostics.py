"""Wrong, unsupported and oddly saved sources."""

import os
import re

import numpy as np
import pytest

import metalloid
from helpers import PRELUDE, run_command, run_python


def compile_all(source, **options):
    library = metalloid.compile(source, device="plain", **options)
    for name in library.kernel_names:
        library[name]
    return library


def error_of(source, **options):
    with pytest.raises(metalloid.CompileError) as raised:
        compile_all(source, **options)
    return str(raised.value)


def body(statements):
    return f"kernel void k(device int* p, constant float* c) {{ {statements} }}"


WRONG = [
    (body("double d = 1;"), "does not support 'double'"),
    (body("long long d = 1;"), "does not support 'long long'"),
    (body("*p = 1.0L;"), "does not support 'long double'"),
    (body("a: goto a;"), "does not support 'goto'"),
    (body('asm("trap;");'), "inline assembly"),
    (body("thread int* q = new int;"), "allocation with 'new'"),
    (body("int a[*p];"), "variable length arrays"),
    (body("struct { int a : 1ul << 32; } s = {1}; *p = s.a;"), "exceeds the width of its type"),
    (body("thread int* q = p;"), "'device int *'"),
    (body("thread int* q = (thread int*)p;"), "from the device address space to the thread"),
    (body("*(device float*)c = 1;"), "from the constant address space to the device"),
    (body("(thread float&)*p = 1;"), "from the device address space to the thread"),
    (body("*p = 1.h * 1.bf;"), "half and bfloat cannot meet"),
    (body("c[0] = 1;"), "read-only"),
    (body("float4 v = int4(1);"), "from 'int4' to 'float4'"),
    (body("float2 v; if (v < v) *p = 1;"), "type 'bool2' is not"),
    (body("float2 v = {1, 2, 3};"), "too many values for 'float2'"),
    (body("float2 v; (*p ? v : *(device float2*)p) = 1;"), "no viable overloaded '='"),
    (body("float4 v; (*p ? v.xy : v.zw) = 1;"), "cannot assign to a temporary 'float2'"),
    ("int2 get(); " + body("get() = 1;"), "cannot assign to a temporary 'int2'"),
    (body("int whole; *p = metal::modf(*c, whole);"), "no matching function for call to 'modf'"),
    (body("void (*f)() = [] { float a = 1; bfloat b = a; }; f();"), "bfloat(...)"),
    (body("float4 v; v.xx = 1;"), "repeated lane"),
    (body("float2 v; v = v.xz;"), "no member named 'z'"),
    (body("*p = as_type<int>(1.h);"), "same size"),
    (body("threadgroup int a = 1;"), "only be initialized with zero"),
    (body("for (;;) { threadgroup int a = 0; }"), "inside a loop"),
    (body("threadgroup int a[1ul << 30]; a[*p] = 1;"), "4294967296 bytes of threadgroup memory"),
    ("void f() { threadgroup int a; }", "threadgroup variable 'a' only in a kernel"),
    ("kernel void a() {} " + body("a();"), "kernel 'a' cannot be called"),
    ("kernel void main() {}", "function named 'main'"),
    (body("int a; int* q = &a;"), "a pointer needs an address space"),
    ("void f(thread float& a, const float2& b);", "a reference needs an address space"),
    ("struct S { thread int* a; S* next; };", "pointer needs an address space"),
    (body("bfloat b = *c;"), "does not convert a float to a bfloat"),
    (body("bfloat b = 0.5f; b = exp(b);"), "write bfloat(...)"),
    ("bfloat f(float2 v) { return (v + 1).x; }", "float to a bfloat implicitly"),
    ("constant int n [[buffer(0)]];", "at program scope must be a pointer"),
    ("device int* constant g [[buffer(0)]] = nullptr;", "[[buffer]] cannot have an initializer"),
    (body("static int count; ++count;"), "static variable 'count' must be in the constant"),
    (body("*p = __mld_builtin(*p);"), "private to Metalloid"),
    (body("*p = __builtin_sinf(*c);"), "llvm.sin"),
    (body("*p = __builtin_erff(*c);"), "undefined function 'erff'"),
    (body("*p = is_function_constant_defined(*c);"), "needs the name of a function constant"),
    ("int counter;", "program-scope variable 'counter' must be in the constant"),
    ('extern "C" int getpid(); ' + body("*p = getpid();"), "undefined function 'getpid'"),
    ("extern constant int other; " + body("*p = other;"), "undefined variable 'other'"),
    ("constant int n = simd_sum(1); " + body("*p = n;"), "cannot evaluate this initializer"),
    ("struct S { int f() device; }; " + body("S().f();"), "objects in the device address space"),
    ("struct S { void f() thread {} }; " + body("((device S*)p)->f();"), "'device S'"),
    (
        "template <class T> void f(T& x) { T y; } " + body("threadgroup int a; f(a);"),
        "address space",
    ),
    ("kernel int k() { return 1; }", "must return void"),
    ("kernel void k(int n) {}", "kernel parameter 'n' has the type 'int'"),
    ("kernel void k(thread float* x) {}", "must point into the device, constant or threadgroup"),
    ("kernel void k(uint4 i [[thread_position_in_grid]]) {}", "cannot have the type 'uint4'"),
    ("kernel void k(uint2 i [[thread_index_in_simdgroup]]) {}", "cannot have the type 'uint2'"),
    (
        "kernel void k(uint2 i [[thread_position_in_grid]], uint n [[threads_per_grid]]) {}",
        "same number of components",
    ),
    ("kernel void k(device int* p [[buffer(31)]]) {}", "indices run from 0 to 30"),
    ("kernel void k(device int* p [[buffer]]) {}", "needs an argument"),
    ("kernel void k(device int* p [[threadgroup(0)]]) {}", "cannot bind 'p'"),
    ("kernel void k(device int* a [[buffer(1)]], device int* b [[buffer(1)]]) {}", "both have"),
    ('kernel void a() {} [[host_name("a")]] kernel void b() {}', "duplicate kernel name 'a'"),
    ("constant int n [[function_constant(0)]] = 1;", "cannot have an initializer"),
    ("constant int a [[function_constant(0)]]; constant int b [[function_constant(0)]];", "taken"),
    ("#pragma METAL fp math_mode(quick)", "takes math_mode"),
    ("kernel void k(texture2d<float> t [[texture(0)]]) { t.read(0); }", "not support textures"),
    ("using namespace metal::raytracing;", "not support ray tracing"),
    ("#include <metal_raytracing>", "not support ray tracing"),
    ('#include "absent.h"', "'absent.h' file not found"),
    ("kernel void k() { { [[ ( }", "error"),
]


@pytest.mark.parametrize("source, message", WRONG, ids=[message for _, message in WRONG])
def test_error_names_its_cause_and_line(source, message):
    text = error_of(PRELUDE + source)
    assert message in text
    assert re.search(r":3:\d+", text.split("\n")[0]), text


def test_errors_outside_templates_come_at_once():
    with pytest.raises(metalloid.CompileError, match="cannot cast"):
        metalloid.compile("void unused(device int* p) { (void)(thread int*)p; }")


def test_too_much_threadgroup_memory_stops_a_launch_but_not_a_build(tmp_path):
    template = """
        template <int N> kernel void k(device int* p) { threadgroup int a[N]; a[*p] = 1; }
        template [[host_name("large")]] kernel void k<8193>(device int*);"""
    cause = "declares 32772 bytes of threadgroup memory"
    with pytest.raises(metalloid.CompileError, match=cause):
        metalloid.compile(template, device="plain").large(np.zeros(1, np.int32), grid=1)

    alone, both = tmp_path / "alone.metal", tmp_path / "both.metal"
    alone.write_text(template)
    both.write_text(template + 'template [[host_name("small")]] kernel void k<8192>(device int*);')
    for arguments, status in [([alone], 1), ([both], 0), ([alone, "-o", tmp_path / "out"], 0)]:
        result = run_command("compile", *arguments)
        assert result.returncode == status
        assert f":2:1: {'error' if status else 'warning'}: kernel 'large' {cause}" in result.stderr


def test_unknown_attribute_is_a_warning():
    with pytest.warns(metalloid.CompileWarning, match="1:31: warning: unknown attribute 'bufer'"):
        library = compile_all("kernel void k(device int* p [[bufer(no + such)]]) { *p = 1; }")
    assert list(library.k.parameter_names) == ["p"]


LIMITS = {
    "brackets": (lambda: body("*p = " + "(" * 300 + "1" + ")" * 300 + ";"), "limit of 256"),
    "commas": (lambda: body("*p = 1, " * 20000 + "1;"), "limit of 10000 operators"),
    "else if": (lambda: body("if (*p) {} else " * 3000 + ";"), "limit of 2000"),
    "template arguments": (lambda: "a<" * 5000, "limit of 1024"),
    "operators": (lambda: body("*p = " + "!" * 20000 + "1;"), "limit of 10000 operators"),
    "casts": (lambda: body("*p = " + "(int)" * 20000 + "1;"), "limit of 10000 operators"),
    "sizeof": (lambda: body("*p = " + "sizeof " * 20000 + "p;"), "limit of 10000 operators"),
    "searches": (lambda: "constant " * 100000 + "int a = 1;", "too long and repetitive"),
    "copies": (
        lambda: body("threadgroup struct {" + "int a;" * 2000 + "} " + "a, *b, " * 2000 + "c;"),
        "too long and repetitive",
    ),
    "templates": (
        lambda: "template <int N> struct S : S<N + 1> {}; constant S<0> s = {};",
        "maximum depth of 1024",
    ),
    "size": (lambda: b" " * (64 * 2**20 + 1), "limit of 64 MB"),
    "endless initializer": (
        lambda: "int f() { for (;;); } constant int n = f();" + body("*p = n;"),
        "over the limit of 4000000 steps",
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits(limit):
    source, message = LIMITS[limit]
    assert message in error_of(source())


def test_endless_includes(tmp_path):
    (tmp_path / "again.h").write_text('#include "again.h"\n' * 2)
    assert "nested too deeply" in error_of('#include "again.h"', include_dirs=[tmp_path])


def test_the_process_outlives_a_runaway_preprocessor():
    script = """if True:
        import metalloid
        doubling = "#define A(x) x x\\n" + "A(" * 40 + ";" + ")" * 40
        for source in doubling, "#if " + "(" * 3000000:
            try:
                metalloid.compile(source)
            except metalloid.CompileError as error:
                print(error)
        print(*metalloid.compile("kernel void alive() {}").kernel_names)"""
    doubling, overflow, after = run_python("-c", script).stdout.splitlines()
    assert "limit of 8000000 tokens" in doubling
    assert "nested too deeply" in overflow
    assert after == "alive"


def test_a_long_expression_within_the_limit_compiles():
    assert compile_all(body("*p = " + "~" * 9000 + "*p;")).kernel_names


def test_diagnostics_are_bounded_and_safe_for_a_terminal():
    text = error_of('static_assert(false, "\x1b[31m"); // \x1b]0;\x9b\n' + "x y;\n" * 5000)
    assert len(text) < 40_000
    assert text.endswith("further errors are not shown")
    assert not re.search("[\x1b\x9b]", text)


def test_macro_values_stay_on_their_line():
    with pytest.raises(ValueError, match="one line"):
        metalloid.compile("", defines={"A": '1\n#include "x"'})


@pytest.mark.parametrize(
    "contents, message",
    [
        (b"MTLB\x01\x80\x02\x00", "Apple .metallib"),
        (b"\xde\xc0\x17\x0b\x00", "bitcode"),
        (bytes(range(256)) * 4000, "binary file"),
    ],
    ids=["metallib", "air", "other"],
)
def test_binary_files_are_refused(tmp_path, contents, message):
    with pytest.raises((metalloid.CompileError, OSError), match=message):
        metalloid.compile(contents)
    (tmp_path / "blob.h").write_bytes(contents)
    assert message in error_of('#include "blob.h"', include_dirs=[tmp_path])


def test_source_may_start_like_a_metallib():
    library = compile_all("MTLB_KERNEL k() {}", defines={"MTLB_KERNEL": "kernel void"})
    assert list(library.kernel_names) == ["k"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-16-be"])
def test_encodings_and_line_ends(tmp_path, encoding, line_end):
    folder = tmp_path / "my kernels é"
    folder.mkdir()
    files = {
        "size.h": "#pragma once\n// größe\n#define TWO \\\n 2\nconstant int größe = TWO;\n",
        "k.metal": '#include "size.h"\n#include "./size.h"\n' + body("\n*p = größe * __LINE__;"),
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.replace("\n", line_end).encode(encoding))
    out = np.zeros(1, np.int32)
    metalloid.load(folder / "k.metal", device="plain").k(out, None, grid=1)
    assert out[0] == 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_compiles():
    script = """if True:
        import os, metalloid
        library = metalloid.compile("kernel void a() {} kernel void b() {}", device="plain")
        library.a
        if os.fork() == 0:
            library.b, metalloid.compile("kernel void c() {}", device="plain").c
            os._exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert run_python("-c", script).stdout == "7\n"
