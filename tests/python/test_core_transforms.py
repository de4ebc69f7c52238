"""Derivatives and the other transforms, against the real MLX and against each other."""

import functools

import numpy as np
import pytest

import metalloid.core as mx
from array_support import assert_close, assert_like_mlx, flatten, normal, on_device  # noqa: F401


def of_all(names, *arguments):
    return lambda m, x: sum(
        (i + 1) * getattr(m, name)(*[f(x) for f in arguments])
        for i, name in enumerate(names.split())
    )


def attend(m, x):
    q = x.reshape(1, 2, 2, 6)
    rotated = m.fast.rope(q, 4, traditional=False, base=100.0, scale=1.0, offset=2)
    return m.fast.scaled_dot_product_attention(
        rotated, q[:, :1], q[:, 1:], scale=0.5, mask="causal"
    )


def assign(m, x):
    y = m.array(x)
    y[1:3, ::2] = x[:2, :3] * 2
    y[m.array([3, 0])] = x[1]
    return y.at[m.array([1, 1])].add(x[:2])


# Each takes a (4, 6) array of numbers between 0.1 and 0.9.
FUNCTIONS = {
    "algebra": of_all("abs negative square reciprocal sqrt rsqrt floor", lambda x: x),
    "exponentials": of_all("exp expm1 log log2 log10 log1p sigmoid erf erfinv", lambda x: x),
    "circular": of_all("sin cos tan arcsin arccos arctan", lambda x: x),
    "hyperbolic": lambda m, x: (
        of_all("sinh cosh tanh arcsinh arctanh", lambda x: x)(m, x) + m.arccosh(x + 1)
    ),
    "binary": of_all(
        "subtract divide power maximum minimum arctan2 logaddexp", lambda x: x, lambda x: x[0]
    ),
    "reductions": lambda m, x: x.max(1, keepdims=True) * x.prod(0) + m.logsumexp(x, 0) + x.var(),
    "rows": lambda m, x: (
        m.softmax(x, -1) + m.cumsum(x, 1, reverse=True) + m.cumprod(x, 1, inclusive=False)
    ),
    "gathers": lambda m, x: m.concatenate(
        [x[m.array([1, 1, 3])], m.sort(x)[::-1], x.T.reshape(4, 6)]
    ),
    "assignment": assign,
    "products": lambda m, x: x.reshape(2, 2, 6) @ x.T + x[:2, :4] @ x.reshape(2, 4, 3) @ x[:3, :4],
    "norms": lambda m, x: m.fast.rms_norm(x, x[0], 1e-3) + m.fast.layer_norm(x, x[1], x[2], 1e-3),
    "attention": attend,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_vjp(rng, name):
    x = rng.uniform(0.1, 0.9, (4, 6)).astype(np.float32)
    cotangent = normal(rng, *FUNCTIONS[name](mx, mx.array(x)).shape)
    program = lambda m, x, t: m.vjp(functools.partial(FUNCTIONS[name], m), [x], [t])  # noqa: E731
    assert_like_mlx(program, x, cotangent, tolerance=2e-4)


@pytest.mark.parametrize(
    "name", ["binary", "reductions", "gathers", "assignment", "products", "rows"]
)
def test_jvp_is_the_transpose_and_vmap_is_a_loop(rng, name):
    function = functools.partial(FUNCTIONS[name], mx)
    batch = rng.uniform(0.1, 0.9, (2, 4, 6)).astype(np.float32)
    x, tangent = mx.array(batch[0]), normal(rng, 4, 6)
    (value,), (forward,) = mx.jvp(function, [x], [mx.array(tangent)])
    cotangent = normal(rng, *value.shape)
    (backward,) = mx.vjp(function, [x], [mx.array(cotangent)])[1]
    assert np.vdot(forward, cotangent) == pytest.approx(np.vdot(backward, tangent), rel=1e-3)
    assert_close(mx.vmap(function)(mx.array(batch))[0], value, 1e-4)


def test_products_with_zeros_have_gradients():
    x = mx.array([2.0, 0.0, 3.0])
    assert mx.grad(mx.prod)(x).tolist() == [0, 6, 0]
    assert mx.grad(lambda x: mx.cumprod(x).sum())(x).tolist() == [1, 8, 0]
    assert mx.grad(lambda x: mx.cummax(x).sum())(x).tolist() == [2, 0, 1]


def test_transforms_compose(rng):
    def program(m, w, xs):
        def loss(parameters, x, scale=1.0):
            return m.tanh(x @ parameters["w"]).sum() * scale, {"seen": x}

        each = m.vmap(m.grad(lambda p, x: loss(p, x)[0]), (None, 0))
        curvature = m.grad(lambda x: m.grad(lambda y: m.compile(m.sin)(y).sum())(x).sum())
        both = m.value_and_grad(m.checkpoint(loss), (0, 1))({"w": w}, xs, scale=2.0)
        nested = m.vmap(m.vmap(m.multiply, (0, None)), (None, 1), 1)(xs[0], w)
        return m.compile(each)({"w": w}, xs), curvature(w), both, nested

    assert_like_mlx(program, normal(rng, 3, 3), normal(rng, 4, 3))


def test_values_can_be_looked_at_within_grad():
    def function(x):
        y = x * x
        return y * x if y.item() > 1 else mx.stop_gradient(y) * x

    assert [mx.grad(function)(mx.array(x)).item() for x in (2.0, 0.5)] == [12, 0.25]
    with pytest.raises(ValueError, match="while the function is traced"):
        mx.compile(function)(mx.array(2.0))
    with pytest.raises(ValueError, match=r"\[grad\].*scalar.*\(2\)"):
        mx.grad(mx.sin)(mx.ones(2))


def test_custom_rules_survive_other_transforms():
    @mx.custom_function
    def function(x, y):
        return x * y

    @function.vjp
    def _(primals, cotangent, output):
        return 10 * cotangent, primals[0] * cotangent

    x = mx.array([1.0, 2.0])
    for transform in (lambda f: f, mx.vmap, mx.compile, mx.checkpoint):
        gradients = mx.grad(lambda x, y: transform(function)(x, y).sum(), (0, 1))(x, x * 3)  # noqa: B023
        assert [g.tolist() for g in gradients] == [[10, 10], [1, 2]]
    assert mx.jvp(function, [x, x], [x, x])[1][0].tolist() == [2, 8]
    function.jvp(lambda primals, tangents: tangents[0] * 10)
    assert mx.jvp(function, [x, x], [x, x])[1][0].tolist() == [10, 20]
    function.vmap(lambda inputs, axes: (inputs[0] * 10, axes[0]))
    assert mx.vmap(function)(x, x).tolist() == [10, 20]


@pytest.mark.parametrize("wrap", [mx.checkpoint, mx.custom_function])
@pytest.mark.parametrize("outer", ["alone", "vmap", "compile", "compile first"])
def test_a_derivative_sees_the_random_numbers_of_its_call(wrap, outer):
    def run(f):
        if outer == "compile first":
            f = mx.compile(f, inputs=mx.random.state, outputs=mx.random.state)

        def both(x):
            g = mx.vmap(f) if outer == "vmap" else f
            return mx.vjp(g, [x], [x]), mx.jvp(g, [x], [x])

        if outer == "compile":
            both = mx.compile(both, inputs=mx.random.state, outputs=mx.random.state)
        mx.random.seed(1)
        results = flatten([both(mx.ones((2, 3))), both(mx.ones((2, 3))), mx.random.uniform()])
        return [a.tolist() for a in results]

    def noisy(x):
        return x * mx.random.uniform(shape=x.shape)

    assert run(wrap(noisy)) == run(noisy)


def test_the_rules_of_a_random_function_get_only_its_arguments():
    noisy = mx.custom_function(lambda x: x * mx.random.uniform(shape=x.shape))
    noisy.vjp(lambda primal, cotangent, output: 2 * primal * cotangent)
    noisy.jvp(lambda primal, tangent: 3 * primal * tangent)
    noisy.vmap(lambda primal, axis: (4 * primal, axis))
    x = mx.array([1.0, 2.0])
    assert mx.vjp(noisy, [x], [x])[1][0].tolist() == [2, 8]
    assert mx.jvp(noisy, [x], [x])[1][0].tolist() == [3, 12]
    assert mx.vmap(noisy)(x).tolist() == [4, 8]


def test_compile_traces_once_for_each_signature():
    traces = []

    @mx.compile
    def scale(x, by):
        traces.append(by)
        return {"y": x * by, "by": by}

    results = [scale(mx.full(size, 3.0), by) for size, by in [(2, 2), (2, 2), (3, 2), (2, 4)]]
    assert [(r["y"].tolist(), r["by"]) for r in results] == [
        ([6, 6], 2),
        ([6, 6], 2),
        ([6, 6, 6], 2),
        ([12, 12], 4),
    ]
    assert traces == [2, 2, 4]


def test_compile_tells_keywords_from_a_dict():
    count = mx.compile(lambda *args, **kwargs: mx.array(len(args)))
    x = mx.array(1)
    assert [count(x, y=x).item(), count((x,), {"y": x}).item()] == [1, 2]


def test_compile_carries_state():
    def program(m):
        m.random.seed(3)
        state = [{"total": m.zeros(3)}, m.random.state]

        @functools.partial(m.compile, inputs=state, outputs=state)
        def step(x):
            state[0]["total"] = state[0]["total"] + m.random.uniform(shape=(3,)) * x
            state[0]["last"] = x
            return state[0]["total"]

        return [step(m.array(float(i))) for i in (1, 2, 3)], state[0]

    assert_like_mlx(program)
    assert len(flatten(program(mx))) == 5


def test_random_numbers_are_mlx_s(rng):
    def exact(m):
        r, key = m.random, m.random.key(2**40 + 7)
        r.seed(5)
        keys = r.split(key, 3)
        drawn = [
            r.uniform(-1, 3, (7,), key=key),
            r.uniform(shape=(2, 3)),
            r.uniform(shape=(9,), dtype=m.float16),
        ]
        drawn += [r.randint(-5, 90, (33,)), r.bernoulli(0.3, (40,)), r.permutation(50)]
        return keys, [a.view(m.uint8) for a in drawn], m.vmap(r.split)(keys)

    def close(m, logits):
        r = m.random
        r.seed(6)
        drawn = [
            r.normal((99,), loc=1.0, scale=2.0),
            r.truncated_normal(-1, 2, (9,)),
            r.laplace((9,)),
        ]
        return drawn, r.categorical(logits), r.categorical(logits[0], num_samples=20)

    assert_like_mlx(exact)
    assert_like_mlx(close, normal(rng, 6, 11))
    assert mx.random.split(mx.random.key(0)).tolist() == [
        [4146024105, 967050713],
        [2718843009, 1272950319],
    ]
