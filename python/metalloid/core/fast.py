"""Operations with kernels of their own."""

from collections.abc import Mapping, Sequence

from metalloid import _array
from metalloid._array import fast_layer_norm as layer_norm
from metalloid._array import fast_rms_norm as rms_norm
from metalloid._array import fast_rope as rope
from metalloid._array import fast_scaled_dot_product_attention as scaled_dot_product_attention

__all__ = ["layer_norm", "metal_kernel", "rms_norm", "rope", "scaled_dot_product_attention"]


def metal_kernel(
    name: str,
    input_names: Sequence[str],
    output_names: Sequence[str],
    source: str,
    header: str = "",
    ensure_row_contiguous: bool = True,
    atomic_outputs: bool = False,
    compile_options: Mapping[str, str] | None = None,
) -> _array.MetalKernel:
    """Return a kernel whose body is `source`. Its signature is generated, by MLX's rules."""
    options = dict(compile_options or {})
    math_mode = options.pop("math_mode", "safe")
    if options:
        raise ValueError(f"[metal_kernel] The compile options {list(options)} are unknown.")
    return _array.MetalKernel(
        name,
        input_names,
        output_names,
        source,
        header,
        ensure_row_contiguous,
        atomic_outputs,
        math_mode,
    )
