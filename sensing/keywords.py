"""The settings as keywords that a type checker checks and an editor completes.

A test holds `Keywords` to the fields of `Settings`. Text stands for a quantity with its unit.
"""

import inspect
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

from signloop.sensing.settings import NameOrFunction, Settings

Quantity = float | str


class Keywords(TypedDict, total=False):
    channel: str | int | None
    channels: str | Sequence[str | int] | None
    sample_rate: Quantity | None
    nan_gaps: bool
    synthetic: Literal["sparse", "power-law", "tones", "drifting"]
    sparsity: int
    decay: float
    drift: Quantity
    frames: int | None
    seed: int

    frame: int
    bits: int
    block: int
    basis: str | PathLike[str] | ArrayLike
    initial_bits: int
    feedback: Literal["compact", "exact", "thresholds", "none"]
    feedback_rate: Quantity | None
    multiplies: int
    target_snr: Quantity | None
    decoder_sparsity: int | None
    sweeps: int
    dac_bits: int | None
    full_scale: float | None
    rows: NameOrFunction | PathLike[str] | ArrayLike
    thresholds: NameOrFunction
    decoder: NameOrFunction
    prior: object

    mixer_gain: float
    cell_gains: Sequence[float] | str
    cell_mismatch: Quantity
    dac_nonlinearity: float
    calibrated: bool
    noise: Quantity | None
    flips: Quantity
    comparator_noise: float
    comparator_offset: float
    hysteresis: float
    settling: Quantity
    droop: Quantity

    link: str | None
    delay: Quantity | None
    jitter: Quantity | None
    loss: Quantity | None
    rate: Quantity | None
    uplink: str | None
    downlink: str | None
    late: Literal["stale", "catch-up", "wait", "interleave"]
    compare_time: Quantity
    decode_time: Quantity

    warm_up: int
    compare: bool


def listing_settings[Function: Callable[..., Any]](function: Function) -> Function:
    """Show the settings in place of `**settings` to `help`, IPython and Jupyter."""
    signature = inspect.signature(function)
    own = {n: p for n, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
    settings = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        for name, field in Settings.model_fields.items()
        if name not in own
    )
    function.__signature__ = signature.replace(parameters=[*own.values(), *settings])  # type: ignore[attr-defined]
    return function


def keywords_of(function: Callable[..., Any]) -> list[str]:
    """For `Settings.of` to suggest from."""
    return list(inspect.signature(function).parameters)
