"""Optimizers and schedules on metalloid.core, under the names of `mlx.optimizers`."""

from metalloid.optimizers._optimizers import SGD, Adam, AdamW, Optimizer, clip_grad_norm
from metalloid.optimizers._schedules import (
    cosine_decay,
    exponential_decay,
    join_schedules,
    linear_schedule,
    step_decay,
)

__all__ = [
    "Adam",
    "AdamW",
    "Optimizer",
    "SGD",
    "clip_grad_norm",
    "cosine_decay",
    "exponential_decay",
    "join_schedules",
    "linear_schedule",
    "step_decay",
]

# Pickles should use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
