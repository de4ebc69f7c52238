"""What working kernels do, and the checker must accept without a word."""

import pytest

from checking import check, source_of

IDIOMS = {
    "one constant from all threads": "y[0] = 1;",
    "one value from all lanes": "y[simd] = simd_sum(x[i]);",
    "all write, then all read": """
        threadgroup float s;
        s = 2;
        y[i] = s;""",
    "neighbouring bytes": "((device uchar*)y)[i] = i; ((device half*)y)[64 + i] = i;",
    "partly written copies": """struct S { float a; int b[3]; float4 v; };
        S pass(S s) { return s; }---
        threadgroup S shared[64];
        S s;
        s.a = x[i];
        s.v.y = 1;
        shared[t] = pass(s);
        BARRIER
        S copy = shared[63 - t];
        y[i] = copy.a + (copy.v * 2 + exp(copy.v)).y;""",
    "padding": """struct S { char c; float3 v; half h; };---
        S s;
        s.c = 1, s.v = float3(1, 2, 3), s.h = 4;
        if (i == 0) *(device S*)y = s;
        if (i == 1) ((device float3*)y)[4] = s.v + 1;""",
    "padding in memory that was cast": """struct S { float a; ushort b; };---
        threadgroup float raw[192];
        threadgroup S* s = (threadgroup S*)raw;
        threadgroup float3* v = (threadgroup float3*)(raw + 128);
        s[t].a = 1, s[t].b = 2;
        if (i < 16) ((device S*)y)[i] = s[t];
        if (i < 8) v[t].x = v[t].y = v[t].z = 3, ((device float3*)y)[8 + i] = v[t];""",
    "an empty member": """struct Empty {}; struct S { Empty e; float v; };---
        S s;
        s.v = 1;
        if (i < 32) ((device S*)y)[i] = s;""",
    "bit fields": """struct S { uint a : 3; uint b : 7; };---
        S s;
        s.b = i;
        y[i] = s.b;""",
    "bits shifted in and out": """
        uint bits;
        for (int j = 0; j < 4; ++j) bits = bits << 8 | j;
        half2 pair;
        pair.x = 1;
        y[i] = bits + (as_type<uint>(pair) & 0xffff);""",
    "masked garbage": """
        threadgroup float s[32];
        threadgroup int n[32];
        if (lane == 0) s[simd] = n[simd] = 1;
        BARRIER
        float v = s[lane];
        float larger = v > 3 ? v : pow(v, 2.0f) + fmod(v, 3.0f) + precise::sin(v);
        y[i] = simd_sum(select(0.0f, larger, lane < 2)) + simd_sum(n[lane] * int(lane < 2));""",
    "choices in the unused end of a tile": """struct Tile {
          float2 rows[2];
          thread float& at(int r, int c) thread { return rows[r][c]; }
        };---
        float a[4];
        float4 v;
        float2 pairs[4];
        array<float, 4> b;
        Tile tile;
        for (int j = 0; j < 3; ++j) pairs[j] = tile.at(j / 2, j % 2) = a[j] = v[j] = b[j] = x[i];
        for (int j = 0; j < 4; ++j) {
          if (a[j] > 1.5f) a[j] = 0;
          if (v[j] > 1.5f) v[j] = 0;
          if (b[j] > 1.5f) b[j] = 0; else b[j] *= 2;
          if (pairs[j].x > 1.5f) pairs[j] *= 2;
          if (tile.at(j / 2, j % 2) > 1.5f) tile.at(j / 2, j % 2) = 0;
        }
        y[i] = a[i % 3] + v[i % 3] + b[i % 3] + pairs[i % 3].y + tile.at(1, 0);""",
    "library functions that discard a NaN": """
        y[i] = refract(float2(1, 0), float2(0, 1), 2 * x[i]).x +
               pack_float_to_srgb_unorm4x8(float4(-x[i]));""",
    "discarded shuffles": """
        if (lane >= 20) return;
        float other = simd_shuffle_down(x[i], 4);
        float larger = other > x[i] ? other : x[i];
        float before = simd_prefix_inclusive_sum(other);
        if (lane < 16) y[i] = larger + before + quad_sum(x[i]);""",
    "a short quad": "if (lane < 2) y[i] = quad_sum(x[i]) + simd_max(x[i]);",
    "simdgroups that end early": """
        threadgroup float s[64];
        s[t] = x[i];
        if (simd == 0) { y[i] = 0; return; }
        BARRIER
        y[i] = s[63 - t];""",
    "lanes that end early": """
        threadgroup float s[64];
        if (lane % 2 == 0) {
          s[t] = x[i];
          BARRIER
          y[i] = s[62 - t];
        }""",
    "threads that leave a loop early": """
        for (uint j = t; j < 100; j += 64) {
          BARRIER
          if (j < 64) y[j] = 1;
        }""",
    "pointers across rows and members": """struct S { float a[2]; float b[2]; };---
        threadgroup float s[8][8];
        (&s[0][0])[t] = x[i];
        BARRIER
        S pair = {{1, 2}, {3, 4}};
        thread float* p = pair.a;
        float sum = 0;
        for (thread float* q = pair.b; q != &pair.b[2]; ++q) sum += *q;
        y[i] = (s[0] + 63 - t)[0] + p[3] + (&pair.a[2])[-1] + sum;""",
    "an open-ended struct": "struct S { float first; float rest[1]; };---"
    "if (i < 63) ((device S*)y)->rest[i] = 1;",
    "arrays in nested structs": """struct Row { float v[4]; };
        struct Tile {
          Row rows[2];
          thread float& at(int r, int c) thread { return rows[r].v[c]; }
        };---
        Tile tile;
        for (int j = 0; j < 8; ++j) tile.at(j / 4, j % 4) = x[j];
        y[i] = tile.at(i % 2, i % 4);""",
    "a lock": """
        device atomic_uint* lock = (device atomic_uint*)y;
        if (lane != 0) return;
        while (atomic_exchange_explicit(lock, 1, memory_order_acquire) != 0) {}
        y[1] += x[i];
        atomic_store_explicit(lock, 0, memory_order_release);""",
    "a volatile read after a relaxed lock": """
        device atomic_uint* lock = (device atomic_uint*)y;
        if (lane != 0) return;
        while (atomic_exchange_explicit(lock, 1, memory_order_relaxed) != 0) {}
        ((volatile device float*)y)[1] += x[i];
        atomic_store_explicit(lock, 0, memory_order_release);""",
    "compare and exchange": """
        device atomic_float* a = (device atomic_float*)y;
        float old = atomic_load_explicit(a, memory_order_relaxed);
        const auto relaxed = memory_order_relaxed;
        while (!atomic_compare_exchange_weak_explicit(a, &old, old + x[i], relaxed, relaxed)) {}""",
    "infinities that were asked for": """
        float largest = max(-INFINITY, x[i]);
        y[i] = exp(-INFINITY - largest) + (i == 0 ? INFINITY : 0.0f) * 2;""",
    "recursion": """
        float f(uint n) { float a[2] = {1, 2}; return n < 2 ? a[n] : f(n - 1) + f(n - 2); }---
        y[i] = f(i % 8);""",
}


@pytest.mark.filterwarnings("ignore::metalloid.CompileWarning")
@pytest.mark.parametrize("name", IDIOMS)
def test_idiom_is_clean(name):
    findings = check(source_of(IDIOMS[name]))
    assert not findings, "\n".join(map(str, findings))
