"""The language's meaning, at places where a front end built on C++ could go wrong silently."""

import numpy as np
import pytest

import metalloid
from helpers import PRELUDE, build, run_command

# A failed CHECK records its line. `one` is 1, but the compiler does not know that.
HARNESS = """
#define CHECK(...) if (!(__VA_ARGS__)) failed[++failed[0]] = __LINE__
#define KERNEL kernel void test(device int* failed, device char* scratch, constant int& one)
"""

CASES = {}

CASES["layout and literals"] = """
struct Layout { char a; float3 b; packed_float3 c; half2 d; bool3 e; float3x3 f; packed_half3 g; };
static_assert(sizeof(Layout) == 128 && __builtin_offsetof(Layout, c) == 32);
static_assert(__builtin_offsetof(Layout, d) == 44 && __builtin_offsetof(Layout, e) == 48);
static_assert(__builtin_offsetof(Layout, f) == 64 && __builtin_offsetof(Layout, g) == 112);
static_assert(sizeof(bool4) == 4 && sizeof(half4x4) == 32 && sizeof(long) == 8 && char(-1) < 0);
static_assert(__is_trivially_copyable(float4) && __is_trivially_constructible(float4x4));
static_assert(is_same_v<decltype(1.0), float> && is_same_v<decltype(1.h * 2.h), half>);
static_assert(is_same_v<decltype(1.bf * 2.bf), bfloat> && is_same_v<decltype(1ull), ulong>);
static_assert(is_same_v<decltype(uchar4() + uchar4()), uchar4> && !is_convertible_v<int4, float4>);
static_assert(is_integral_v<int4> && !is_signed_v<uint2> && is_floating_point<half3>::value);
static_assert(is_signed_v<const int4> && is_floating_point_v<device half2>);
static_assert(vec_elements<const float3>::value == 3 && numeric_limits<device float>::has_infinity);
static_assert(numeric_limits<const constant short2>::max() == 32767);
template <class T> bool is_single(T x) { return x + 1.0 == x && sizeof(x * 0x1.fp0) == 4; }
template <class T, class U> T functional(U v) { return T(v); }
template <class T, class U> T named(U v) { return static_cast<T>(v); }
int length_of(constant char* text) { int n = 0; while (text[n]) ++n; return n; }
constant char greeting[] = "hello";
constant char* constant word = "four";
KERNEL {
  int local = one, global = 2, generic = 3, read_only = 4, pipe = 5;  //< not keywords
  CHECK(local + global + generic + read_only + pipe == 15);
  CHECK(16777216.0 * one + 1.0 == 16777216.0 && is_single(16777216.f * one));
  CHECK(half(2048 * one) + 1.0h + 1.0h == 2048.0h);
  CHECK(bfloat(256 * one) + 1.0bf + 1.0bf == 256.0bf);
  CHECK(named<bfloat>(half(3 * one)) == 3 && functional<half>(bfloat(3 * one)) == 3);
  CHECK((bfloat)1.5h == 1.5 && bfloat2(half2(3 * one)).y == 3);
  CHECK(as_type<uint>(uchar4(1, 2, 3, 4)) == 0x04030201 && as_type<ushort>(1.0bf) == 0x3f80);
  CHECK(as_type<half2>(0x40003c00 * one).y == 2 && as_type<uint3>(float3(one)).z == 0x3f800000);
  CHECK(length_of("abc" "de") == 5 && length_of(greeting) == 5 && word[one] == 'o');
}
"""

CASES["constant arithmetic"] = """
constant uint wrapped = 1u << 33;
template <int N> uint shifted() { return 1u << N; }
struct Sizes { static constant constexpr int none = 0; };
constexpr int stepped(int n) { return 1 << ++n; }
template <class T> T stepped_in_template() { uint n = 0; return 1u << (n = 34); }
KERNEL {
  const int zero = 0;
  const uint two = 1u << 33;
  CHECK((1u << 32) == 1 && wrapped == 2 && two == 2 && shifted<34>() == 4 && (-8 >> 65) == -4);
  CHECK((1ul << 65) == 2 && (1u << (32 * one)) == 1 && (1u << -1) == 0x80000000);
  CHECK(7 / zero == 7 && 7 % zero == 0 && 7 / (one - 1) == 7 && (7 * one) / 0 == 7);
  CHECK(INT_MIN / -1 == INT_MIN && INT_MIN % -1 == 0 && (INT_MIN * one) / -one == INT_MIN);
  int n = 0;
  auto sizes = [&] { return ++n, Sizes(); };
  CHECK(7 / sizes().none == 7 && n == 1 && (1u << (++n, 33)) == 2 && n == 2);
  CHECK(7 / (n = 0) == 7 && (n = INT_MIN) / -1 == INT_MIN && 1u << ((n = 32) + 1) == 2);
  CHECK(stepped_in_template<int>() == 4 && stepped_in_template<uint>() == 4);
  CHECK([](auto k) { static_assert(stepped(sizeof(k)) == 32); return stepped(k); }(one) == 4);
  CHECK(uchar(300.f) == 255 && int(INFINITY) == INT_MAX && uint(-1.f) == 0 && int(NAN) == 0);
  CHECK(uchar(300.f * one) == 255 && short(40000.h * one) == 32767);
  CHECK(INT_MAX + one == INT_MIN && (uchar2(1) << uchar(9 * one)).y == 2);
}
"""

CASES["vectors"] = """
struct Real { float v; operator float() const { return v; } };
struct Named { float2 yz; };
template <uint N> uint count(vec<float, N>) { return N - 5 > 100 ? N : 0; }
template <class T> T doubled(T v) { v += v; return v; }
static_assert(float4(1, 2, 3, 4).wz.y == 3 && int2(5, 6)[0] == 5 && int2(5, 6)[1] == 6);
KERNEL {
  int4 i = int4(1, -2, 3, 4) * one;
  CHECK(all(float4(i) == float4(1, -2, 3, 4)) && all((half4)i == half4(1, -2, 3, 4)));
  CHECK(all(int4(i > 0) == int4(1, 0, 1, 1)) && all(bool2(int2(2, 256) * one)));
  CHECK((uchar2(200) + uchar2(100 * one)).x == 44 && (uchar2(128) >> 4).y == 8);
  CHECK(all(~(i > 0) == bool4(0, 1, 0, 0)) && (~i).y == 1 && any(vec<bool, 1>(one)));
  float4 v(1, 2, 3, 4), splat = 2.f, partial = {1, 2}, single = {5};
  CHECK(splat.w == 2 && partial.y == 2 && partial.z == 0 && single.y == 0 && float4().z == 0);
  CHECK(all(float4(v.zw, 0, 1) == float4(3, 4, 0, 1)) && vec<float, 8>(one)[7] == 1);
  v.xy = v.yx;
  v.wz += float2(10, 20), v.rg *= 2, v.a -= 1, v[one] += 1;
  CHECK(all(v == float4(4, 3, 23, 13)));
  decltype(v.xy) copy = v.xy;
  v.x = 0, copy.y = 9;
  CHECK(copy.x == 4 && v.y == 3 && v.zyx[one] == 3 && doubled(v.zw).x == 46);
  v.wzy.xy = float2(7, 8), v.yx.y = 5, v.zyx[one] += 3;
  CHECK(all(v == float4(5, 6, 8, 7)));
  int calls = 0;
  float4 pair[2] = {v, v};
  pair[calls++].xy += 1;
  CHECK(calls == 1 && pair[0].x == 6 && pair[1].x == 5);
  Named named{};
  named.yz.x = 3, v++;
  CHECK(named.yz[0] == 3 && (v * Real{2}).x == 12 && count(v) == 4 && count(v.xy) == 2);
  float2x2 m(1, 2, 3, 4 * one);
  CHECK(all(m * float2(1) == float2(4, 6)) && all(float2(1) * m == float2(3, 7)));
  CHECK((m * m)[1][0] == 15 && float3x3(2)[1][1] == 2 && float3x3(2)[1][0] == 0);
}
"""

CASES["objects in every space"] = """
struct Memory { float4 v; packed_float3 p; float after; float2x2 m; bool4 b; array<int, 3> a; };
struct Base { int x; };
struct Derived : Base { int y[2]; Derived() = default; };
struct Lenient {
  int v;
  constexpr Lenient(int v) : v(v) {}
  int twice() const { return 2 * get(); }
  int get() const { return v; }
};
constant Lenient lenient(4);
constant float2 pair(1.5, 2.5);
KERNEL {
  device Memory* memory = (device Memory*)scratch;
  const device Memory& view = *memory;
  float4 v = float4(0, 3, 23, 13) * one;
  memory->after = 9, memory->v = v, memory->p = v.wzy, memory->v.xz = float2(5, 6);
  memory->v += 1, memory->p *= 2, memory->b = v > 0, memory->a = {4, 5, 6};
  CHECK(all(view.v == float4(6, 4, 7, 14)) && all(view.p == float3(26, 46, 6)) && view.after == 9);
  CHECK(*(device uint*)&memory->b == 0x01010100 && view.a[one] == 5 && view.a.size() == 3);
  CHECK((one ? view.v : v).x == 6 && (one ? 3.f : view.v).y == 3 && (one ? pair : v.xy).y == 2.5);
  memory->m = float2x2(1, 2, 3, 4), memory->m *= 2, memory->m[1][0] += 1;
  CHECK(view.m[1].x == 7);

  threadgroup float4 shared[2];
  volatile threadgroup float4* careful = shared;
  careful[one] = ((volatile device float4*)scratch)[0];
  float4 back = careful[one];
  CHECK(back.w == 14);

  threadgroup Derived derived;
  Derived mine;
  mine.x = 1, mine.y[1] = 2;
  derived = mine, *(device Derived*)scratch = derived;
  Derived copy = *(device Derived*)scratch;
  CHECK(copy.x == 1 && copy.y[1] == 2);
  CHECK(lenient.twice() == 8 && ((device Lenient*)scratch)->twice() == 2);
}
"""

CASES["overloading by address space"] = """
struct Where {
  int v;
  int space() const thread { return 0; }
  int space() const device { return 1; }
  int space() const threadgroup { return 2; }
  int space() const constant { return 3; }
  int unqualified() { return 0; }
  int unqualified() device { return 1; }
  operator float() const thread { return 0; }
  operator float() const device { return 1; }
  int outside() thread;
  int outside() device;
};
int Where::outside() thread { return 0; }
int Where::outside() device { return 1; }
int space(thread const int&) { return 0; }
int space(device const int&) { return 1; }
int space(threadgroup const int&) { return 2; }
int space(constant int&) { return 3; }
int plain(thread int*) { return 0; }
int plain(const device int*) { return 1; }
template <class T> int pointer(thread T*) { return 0; }
template <class T> int pointer(const device T*) { return 1; }
template <class T> int reference(thread T& x) { T copy = x; return 0 * copy; }
template <class T> int reference(const threadgroup T&) { return 2; }
template <class T> int boxed(thread array<T, 1>&) { return 0; }
template <class T> int boxed(const device array<T, 1>&) { return 1; }
template <class T> struct Space { enum { value = -1 }; };
template <class T> struct Space<thread T*> { enum { value = 0 }; };
template <class T> struct Space<const device T*> { enum { value = 1 }; };
static_assert(Space<thread int*>::value == 0 && Space<const device int*>::value == 1);
static_assert(Space<device int*>::value == -1 && Space<threadgroup int*>::value == -1);
constant Where fixed = {7};
KERNEL {
  device Where& far = *(device Where*)scratch;
  threadgroup Where shared[2];
  Where mine = fixed;
  far = mine, shared[one] = far, mine = shared[1];
  CHECK(mine.v == 7 && mine.space() == 0 && Where().space() == 0);
  CHECK(far.space() == 1 && shared[0].space() == 2 && fixed.space() == 3);
  CHECK(mine.unqualified() == 0 && far.unqualified() == 1 && float(mine) == 0 && float(far) == 1);
  CHECK(mine.outside() == 0 && far.outside() == 1);
  CHECK(space(mine.v) == 0 && space(far.v) == 1 && space(shared[0].v) == 2 && space(one) == 3);
  CHECK(plain(&mine.v) == 0 && plain(&far.v) == 1);
  CHECK(pointer(&mine.v) == 0 && pointer(&far.v) == 1);
  CHECK(reference(mine.v) == 0 && reference(shared[0].v) == 2);
  array<int, 1> box;
  CHECK(boxed(box) == 0 && boxed(*(device array<int, 1>*)scratch) == 1);
}
"""

CASES["program-scope constants"] = """
struct Squares {
  int of[8];
  Squares() { for (int i = 0; i < 8; ++i) of[i] = i * i; }
};
struct Table { static constant int later; static constant constexpr int row[2] = {3, 4}; };
constant int Table::later = 5;
constant constexpr int Table::row[2];
constant float root = sqrt(2.0f);
constant float3 unit = normalize(float3(3, 0, 4));
constant float derived = exp2(root * root);
constant Squares squares = Squares();
template <int N> struct Scaled { static constant float value; };
template <int N> constant float Scaled<N>::value = N * root;
constant float table[3] = {10, 20, 30};
constant float* constant second = table + 1;
float middle(constant float values[3]) { return values[1]; }
KERNEL {
  constant int inside[2] = {8, 9};
  CHECK(abs(root - 1.4142135f) < 1e-6f && abs(unit.z - 0.8f) < 1e-6f && abs(derived - 4) < 1e-5f);
  CHECK(squares.of[6 + one] == 49 && Table::later == 5 && Table::row[one] == 4);
  CHECK(abs(Scaled<2>::value - 2.828427f) < 1e-5f);
  CHECK(middle(table) == 20 && second[one] == 30 && inside[one] == 9);
}
"""

CASES["C++"] = """
struct Counter {
  thread int& count;
  Counter(thread int& count) : count(count) {}
  ~Counter();
};
Counter::~Counter() { ++count; }
struct Pair { int a = 3, b = a + 1; };
template <class... T> int total(thread T&... values) { return (values + ...); }
int with_default(int x = Pair().b) { return x; }
namespace outer::inner { enum class Kind : uchar { a = 2 }; }
KERNEL {
  int count = 0;
  { Counter counter(count); }
  auto [a, b] = Pair();
  auto add = [&](auto k) { return count + k; };
  CHECK(count == 1 && add(one) == 2 && add(0.5f) == 1.5f && total(a, b, count) == 8);
  alignas(Pair) char room[sizeof(Pair)];
  CHECK((new (room) Pair)->b == 4 && with_default() == 4 && int(outer::inner::Kind::a) == 2);
  int sum = 0;
  for (int x : array<int, 3>{1, 2, 3}) sum += x;
  CHECK(sum == 6);
  int (*plain)(int) = [](int k) { return total(k, k) + (1 << 33); };
  float (*generic)(float) = [](auto k) -> float { return max(float2(k), 3).y; };
  CHECK(plain(one) == 4 && generic(one) == 3);
}
"""

CASES["pointers to members"] = """
struct Sums {
  int a, b;
  int plus(int x) { return a + x; }
  int minus(int x) { return b - x; }
};
KERNEL {
  Sums sums{10, 20};
  int (Sums::*methods[])(int) = {&Sums::plus, &Sums::minus};
  int Sums::*field = one ? &Sums::b : &Sums::a;
  CHECK((sums.*methods[one - 1])(3) == 13 && (sums.*methods[one])(3) == 17 && sums.*field == 20);
}
"""

CASES["placement new"] = """
struct Linked { int v; Linked(int v) : v(v) {} };
template <class T> device T* make(device void* place, int v) { return ::new (place) device T{v}; }
KERNEL {
  device int* far = new (scratch + 4) device int(6 + one);
  CHECK(*far == 7 && scratch[4] == 7 && make<Linked>(scratch + 8, 9)->v == 9 && scratch[8] == 9);
  threadgroup int shared[4];
  threadgroup Linked* near = new (shared + one) threadgroup Linked(5);
  near->v += 1;
  CHECK(shared[1] == 6 && (new (scratch) device short[3]{1, 2, 3})[2] == 3 && scratch[4] == 3);
  int mine[2];
  new (mine) thread int[2]{4, 5};
  CHECK(mine[one] == 5);
}
"""

CASES["what macros and generators write"] = """
#include <TargetConditionals.h>
#define COLOUR(v) (v.rgb)
struct Material { float3 rgb; };
int twice(int x) { return 2 * x; }
int thrice(int x) { return 3 * x; }
float3 same(float3 v) { return v; }
static_assert(TARGET_OS_OSX && !TARGET_OS_IOS && __AIR64__);
static_assert(is_vector_v<half2> && !is_vector_v<int>);
KERNEL {
  float4 v(1, 2, 3, 4);
  Material material{};
  COLOUR(v).zy = float2(5, 6), (v.wx)[one] += 6, ((v.zw).yx).x = 8;
  CHECK(all(v == float4(7, 6, 5, 8)));
  v.rgb.x = 1, v.rgb[one] = 2, COLOUR(material).z = 3, material.rgb[one] = 4;
  CHECK(all(v == float4(1, 2, 5, 8)) && all(material.rgb == float3(0, 4, 3)));
  packed_float3 packed(1, 2, 3);
  CHECK((one ? packed : v.wzy).z == 3 && (!one ? packed : same(v.wzy)).x == 8);
  CHECK(float2x2(one) == float2x2(1, 0, 0, 1) && float2x2(one) != float2x2(1, 0, 0, 2));
  CHECK(all(uint4(one, uint2(2, 3)) == uint4(1, 2, 3, 0)));
  int (*chosen)(int) = one ? thrice : twice;
  switch (one) {
    case 1:
      threadgroup int shared[2];
      shared[one] = chosen(2);
      CHECK(shared[1] == 6);
  }
}
"""


@pytest.mark.filterwarnings("ignore::metalloid.CompileWarning")
@pytest.mark.parametrize("case", CASES)
def test_checks_hold(device, case):
    source = HARNESS + CASES[case]
    failed = np.zeros(64, np.int32)
    build(source, device, "safe").test(failed, bytearray(256), 1, grid=1)
    lines = (PRELUDE + source).split("\n")
    assert [lines[number - 1] for number in failed[1 : 1 + failed[0]]] == []


def test_threadgroup_declarations(device):
    library = build(
        """
        typedef threadgroup int Row[64];
        struct Marked { short mark; Marked() threadgroup : mark(7) {} };
        kernel void test(device int4* out, uint i [[thread_index_in_threadgroup]]) {
          threadgroup int first[64], *mine = first + i, second[64];
          Row third;
          threadgroup Marked marked[65];
          threadgroup int zeros[67] = {0};
          *mine = i, second[i] = 2 * i, third[i] = 3 * i, marked[i].mark += i, zeros[i] += i;
          threadgroup_barrier(mem_flags::mem_threadgroup);
          uint j = 63 - i;
          out[i] = int4(*mine + first[j], second[j] + third[j], marked[j].mark, zeros[j]);
        }""",
        device,
    )
    out = np.zeros((64, 4), np.int32)
    library.test(out, threadgroups=3, threadgroup=64)
    j = np.arange(64)[::-1]
    np.testing.assert_array_equal(out.T, [np.full(64, 63), 5 * j, 7 + j, j])


def test_math_pragmas_hold_in_their_scope(device):
    library = build(
        """
        template <class T> T exact(T a, T b, T c) {
          #pragma METAL fp math_mode(safe)
          #pragma METAL fp contract(off)
          return a * b + c;
        }
        kernel void test(device float4* out, const device float* x,
                         uint i [[thread_position_in_grid]]) {
          #pragma METAL fp math_mode(safe)
          float2 v = x[i];
          out[i] = float4(exact(x[i], x[i], -1.f), exact(v, v, float2(-1)).y, x[i] / 3, (v / 3).y);
        }""",
        device,
    )
    x = np.random.default_rng(0).uniform(0.9, 1.1, 200).astype(np.float32)
    out = np.zeros((200, 4), np.float32)
    library.test(out, x, grid=200)
    np.testing.assert_array_equal(out.T, [x * x - 1, x * x - 1, x / 3, x / 3])


@pytest.mark.parametrize(
    "pragma", ["#pragma STDC FP_CONTRACT OFF", '_Pragma("clang fp contract( off )")', ""]
)
def test_other_ways_to_stop_contraction(device, pragma, tmp_path):
    source = tmp_path / "k.metal"
    source.write_text(f"""{pragma}
        kernel void test(device float2* x, uint i [[thread_position_in_grid]]) {{
          x[i] = float2(x[i].x * x[i].x - 1, (x[i] * x[i] - 1).y);
        }}""")
    flags = [] if pragma else ["-ffp-contract=off"]
    assert run_command("compile", source, *flags, "-o", tmp_path / "k.metallib").returncode == 0
    x = np.random.default_rng(0).uniform(0.9, 1.1, (200, 2)).astype(np.float32)
    expected = x * x - 1
    metalloid.load(tmp_path / "k.metallib", device=device).test(x, grid=200)
    np.testing.assert_array_equal(x, expected)
