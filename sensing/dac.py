"""The threshold converter (DAC), whose rounding and clipping both ends apply."""

from typing import NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import exact_kernel
from signloop.channel.setup import Sensing


class Dac(NamedTuple):
    """Applies `step` times a code from −`codes` to `codes` − 1. A zero step is an ideal one."""

    step: float = 0.0
    codes: float = 0.0

    @classmethod
    def of(cls, setup: Sensing) -> Dac:
        if setup.dac_bits is None or setup.full_scale is None:
            return cls()
        codes = 2.0 ** (setup.dac_bits - 1)
        return cls(setup.full_scale / codes, codes)

    def apply(self, wanted: Floats) -> Floats:
        return _convert_all(wanted, self.step, self.codes) if self.step else wanted

    def count_clipped(self, applied: Floats) -> int:
        """How many thresholds sit at an end of the range."""
        if not self.step:
            return 0
        ends = (applied <= -self.codes * self.step) | (applied >= (self.codes - 1) * self.step)
        return int(np.count_nonzero(ends))


@exact_kernel
def convert(wanted: float, step: float, codes: float) -> float:
    if step == 0.0:
        return wanted
    return min(max(float(np.floor(wanted / step + 0.5)), -codes), codes - 1) * step


@exact_kernel
def _convert_all(wanted: Floats, step: float, codes: float) -> Floats:
    return np.array([convert(value, step, codes) for value in wanted])
