"""Activation functions, and a module for each. The fuser makes each one kernel."""

import math
from collections.abc import Callable
from functools import partial

import metalloid.core as mx
from metalloid.nn._module import Module


def sigmoid(x: mx.array) -> mx.array:
    return mx.sigmoid(x)


def tanh(x: mx.array) -> mx.array:
    return mx.tanh(x)


def relu(x: mx.array) -> mx.array:
    return mx.maximum(x, 0)


def leaky_relu(x: mx.array, negative_slope: float = 0.01) -> mx.array:
    return mx.maximum(x, x * negative_slope)


def elu(x: mx.array, alpha: float = 1.0) -> mx.array:
    # The inner choice keeps an overflow on the unused side out of the gradient.
    return mx.where(x > 0, x, mx.expm1(mx.where(x > 0, 0, x)) * alpha)


def silu(x: mx.array) -> mx.array:
    return mx.sigmoid(x) * x


def gelu(x: mx.array) -> mx.array:
    return (mx.erf(x * math.sqrt(0.5)) + 1) * x * 0.5


def gelu_approx(x: mx.array) -> mx.array:
    """GELU by way of tanh, as GPT-2 has it."""
    return (mx.tanh((x * x * 0.044715 + 1) * x * math.sqrt(2 / math.pi)) + 1) * x * 0.5


def gelu_fast_approx(x: mx.array) -> mx.array:
    return mx.sigmoid(x * 1.702) * x


def softplus(x: mx.array) -> mx.array:
    return mx.logaddexp(x, 0)


def mish(x: mx.array) -> mx.array:
    return mx.tanh(softplus(x)) * x


def log_sigmoid(x: mx.array) -> mx.array:
    return -softplus(-x)


def softmax(x: mx.array, axis: int = -1) -> mx.array:
    return mx.softmax(x, axis=axis)


def log_softmax(x: mx.array, axis: int = -1) -> mx.array:
    return x - mx.logsumexp(x, axis=axis, keepdims=True)


def glu(x: mx.array, axis: int = -1) -> mx.array:
    values, gates = mx.split(x, 2, axis=axis)
    return mx.sigmoid(gates) * values


class _Activation(Module):
    def __init__(self, function: Callable[[mx.array], mx.array]) -> None:
        super().__init__()
        self._function = function

    def __call__(self, x: mx.array) -> mx.array:
        return self._function(x)


class ReLU(_Activation):
    def __init__(self) -> None:
        super().__init__(relu)


class SiLU(_Activation):
    def __init__(self) -> None:
        super().__init__(silu)


class Softplus(_Activation):
    def __init__(self) -> None:
        super().__init__(softplus)


class Mish(_Activation):
    def __init__(self) -> None:
        super().__init__(mish)


class Sigmoid(_Activation):
    def __init__(self) -> None:
        super().__init__(sigmoid)


class LogSigmoid(_Activation):
    def __init__(self) -> None:
        super().__init__(log_sigmoid)


class Tanh(_Activation):
    def __init__(self) -> None:
        super().__init__(tanh)


class Softmax(_Activation):
    def __init__(self) -> None:
        super().__init__(softmax)


class LogSoftmax(_Activation):
    def __init__(self) -> None:
        super().__init__(log_softmax)


class LeakyReLU(_Activation):
    def __init__(self, negative_slope: float = 0.01) -> None:
        super().__init__(partial(leaky_relu, negative_slope=negative_slope))


class ELU(_Activation):
    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__(partial(elu, alpha=alpha))


class GLU(_Activation):
    def __init__(self, axis: int = -1) -> None:
        super().__init__(partial(glu, axis=axis))


class GELU(_Activation):
    def __init__(self, approx: str = "none") -> None:
        forms = {
            "none": gelu,
            "precise": gelu_approx,
            "tanh": gelu_approx,
            "fast": gelu_fast_approx,
        }
        if approx not in forms:
            raise ValueError(f"[GELU] approx must be one of {list(forms)}, not {approx!r}.")
        super().__init__(forms[approx])
