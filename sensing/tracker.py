"""One frame's belief at the encoder, as an object: the arrays of the `tracking` kernels."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from signloop.base.arrays import Floats
from signloop.channel.setup import Setup
from signloop.sensing import probing, tracking
from signloop.sensing.bases import EXTRA, OFFSET, get_basis
from signloop.sensing.belief import BELIEF, COMPONENTS, Coefficients
from signloop.sensing.dac import Dac
from signloop.sensing.estimate import Conditions, Correction, Mixtures
from signloop.sensing.likelihood import likelihood_table
from signloop.sensing.limits import MAX_WINDOW

FAINTEST = 2.0**-128
"""A frame of which nothing is known is claimed to be this near zero, and a search begins."""
UNKNOWN_ODDS = 100.0

_FIRST_FLIPS, _FIRST_PROBES = 9, 4
_FEATURE_BYTES = 6  # a transformed row's entries lie on a grid that this holds exactly
_ROW_CACHE_BYTES = 28672  # what is left of a sensor's 64 KB at N = 256
_ROWS_BETWEEN_REVIEWS = 16
_ASKED_NEAR = 0.3  # the decoder has named a range, so a small miss is less likely than usual
_NO_MIXTURES = Mixtures(*np.empty((2, 0, COMPONENTS)))


def first_conditions(setup: Setup) -> Conditions:
    """Before the decoder is heard. A DAC's range is the only hint of scale that there is."""
    return Conditions(
        0.0, _FIRST_FLIPS, setup.full_scale / 4 if setup.full_scale else 1.0, _FIRST_PROBES
    )


def _blank(basis: str, size: int) -> Any:
    """A belief with the fields that depend on the basis alone."""
    return np.frombuffer(bytearray(_blank_bytes(basis, size)), BELIEF)


@lru_cache(maxsize=32)
def _blank_bytes(basis: str, size: int) -> bytes:
    """NumPy copies a record field by field, which takes ten times as long as its bytes."""
    belief, atoms = np.zeros(1, BELIEF), get_basis(basis, size)
    edges = atoms.band_edges
    # A user's basis alone may pass a sensor's allowance, so it counts but sets no pace.
    row_cost = atoms.row_cost if atoms.smooth else 0
    cached = (
        max(_ROW_CACHE_BYTES // (_FEATURE_BYTES * (size + EXTRA)), _ROWS_BETWEEN_REVIEWS)
        if row_cost
        else 4 * MAX_WINDOW
    )
    belief["smooth"], belief["bands"] = atoms.smooth, len(edges) - 1
    belief["edges"][0, : len(edges)] = edges
    belief["row_cost"], belief["cached"] = row_cost, cached
    belief["window"] = min(max(cached - _ROWS_BETWEEN_REVIEWS, 0), MAX_WINDOW)
    return belief.tobytes()


class Tracker:
    """`arrays` are the arguments of `tracking.track`, from `beliefs` to `likelihood`."""

    def __init__(self, setup: Setup, converter: Dac) -> None:
        self.basis = ""
        self._setup = setup
        self._beliefs: Any = None
        self._searches = np.zeros(1, probing.SEARCH)
        self._plans = np.array(
            [(0, 0, 0, 0, 0, 0.0, 0, setup.multiplies, *converter)], tracking.PLAN
        )
        self._table = np.zeros((len(Coefficients._fields), setup.frame + EXTRA))
        self._leanings = np.zeros((2, setup.frame + EXTRA), np.int16)
        self.mean: Floats = self._table[0]
        self.arrays: tuple[Any, Any, Any, Floats, tracking.Leanings, Floats]

    def start_unaided(self) -> None:
        conditions = first_conditions(self._setup)
        if self._setup.full_scale:
            level = (
                np.array([len(self.mean) + OFFSET]),
                np.zeros(1),
                np.array([conditions.usual * conditions.usual / 4]),
            )
            self.take_up(Correction("identity", conditions, None, 0.0, 0.0, None, 0, 0, *level))
        else:
            self.take_up(Correction("identity", conditions, None, 1 / (FAINTEST * FAINTEST)))
            self._restart(None, conditions, FAINTEST, 0.0, 0, 0)
            tracking.begin_search(self._searches, FAINTEST, conditions.usual, UNKNOWN_ODDS, 0.0)

    def take_up(self, correction: Correction, seen: int = 0) -> None:
        """`seen` is the number of bits behind it."""
        basis, conditions, mixtures, precision, _, search, checks, retaken = correction[:8]
        if basis is not None:
            norm = conditions.usual * (basis != self.basis and mixtures is None)
            if basis != self.basis:
                spent, self._beliefs = self.multiplies, _blank(basis, self._setup.frame)
                self.basis, self._beliefs[0]["multiplies"] = basis, spent
            self.arrays = (
                self._beliefs, self._searches, self._plans, self._table, self._leanings,
                likelihood_table(conditions.flips),
            )  # fmt: skip
            self._restart(mixtures, conditions, norm, precision, max(seen - retaken, 0), seen)
        if len(correction.places):
            tracking.correct(
                self._beliefs, self._plans, self._table, basis is None, *correction[8:]
            )
        if checks:
            self._plans[0]["checks"] = checks
        if search is not None and not self.searching:
            claimed = math.sqrt(self.spread() + self._beliefs[0]["noise"])
            middle = math.sqrt(search[0] * search[1])
            tracking.begin_search(self._searches, claimed, middle, probing.ALARM_ODDS, _ASKED_NEAR)

    def _restart(self, mixtures: Mixtures | None, conditions: Conditions, *how: Any) -> None:
        noise, _, usual, probes = self.conditions = conditions
        mixtures = mixtures or _NO_MIXTURES
        tracking.restart(*self.arrays[:-1], *mixtures, (noise, usual, probes), *how)

    def variances_after_restart(self, basis: str, usual: float, precision: float) -> Floats:
        """Those that a restart would leave, if it listed no coefficient and no mixtures."""
        same = basis == self.basis
        beliefs = self._beliefs if same else _blank(basis, self._setup.frame)
        return tracking.variances_after_restart(beliefs, self._table, usual * (not same), precision)

    def variances(self) -> Floats:
        return tracking.variances_of(self._beliefs, self._table)

    def spread(self) -> float:
        """The sum of the variances, or 0 while a search has them in doubt."""
        return tracking.spread_of(self._beliefs, self._searches, self._table)

    def probes_at(self, index: int) -> bool:
        """Whether the next threshold, that of bit `index`, will be a probe."""
        plan = self._plans[0]
        routine = probing.routine_turn(index, self._setup.bits, int(plan["probes"])) >= 0
        return routine or self.searching or bool(plan["checks"] or plan["alarmed"])

    @property
    def expects_zeros(self) -> bool:
        """Whether its prior is a sparse one."""
        return not self._beliefs["variances"][0, 0, 0]

    @property
    def searching(self) -> bool:
        return bool(self._searches["claimed"][0])

    @property
    def debt(self) -> float:
        """The multiplications made, less those that its bits have earned."""
        return self.multiplies - float(self._plans["earned"][0])

    @property
    def multiplies(self) -> int:
        """Multiplications, divisions and roots so far."""
        return int(self._beliefs["multiplies"][0]) if self.basis else 0

    @property
    def state_bytes(self) -> int:
        """What a sensor must hold. It can make a row again from its number, so keeps only some."""
        belief = self._beliefs[0]
        rows = min(belief["cached"], MAX_WINDOW) if belief["row_cost"] else 1
        arrays = sum(array.nbytes for array in self.arrays[:-1])
        return int(arrays + rows * len(self.mean) * _FEATURE_BYTES)
