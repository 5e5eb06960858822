"""What to tell the encoder: those differences from its own belief that are worth their bytes.

The decoder replays the encoder's rule, so it knows what the encoder believes. With errors of total
variance S, a threshold that is off by δ wastes about δ² / 2S of its bit. So nothing is sent until
the two beliefs differ by a share of S. Then a coefficient is listed if it is off by about a step Δ,
and is rounded to that step. Δ² is a share of the variance Σw² / Σw of those that hold the error.

    the frame has         feedback is     what is sent                when the beliefs differ by
    --------------------  --------------  --------------------------  --------------------------
    few nonzeros          quick           a restart, with last bits   S, with some proof
    more nonzeros         quick           a restart                   0.04 S
    no zeros to speak of  quick           an amendment                more, the longer the frame
    anything              a little late   a restart                   S
    zeros                 late            a restart                   all it undoes, with proof
    anything else         late or seldom  a restart                   S, with proof from the bits

An encoder with clean bits and very few nonzeros needs none of this. Its belief, which the decoder
has from the replay, is then the decoder's estimate too, while it does well.

A rule that does not track is told of every block. Under a `feedback_rate`, a price makes the step
coarser and corrections rarer.
"""

import math

import numpy as np

from signloop.base.arrays import Floats, Integers
from signloop.base.jit import fast_kernel
from signloop.channel.setup import Setup
from signloop.decoder.algorithm import FrameSolver
from signloop.sensing.belief import TINY
from signloop.sensing.dac import Dac
from signloop.sensing.estimate import Correction, Estimate
from signloop.sensing.feedback import Payload, write_correction
from signloop.sensing.likelihood import RAREST_FLIPS
from signloop.sensing.limits import (
    FEW_NONZEROS,
    FEWEST_PENDING,
    MAX_WINDOW,
    QUICK_BITS,
    QUICK_BITS_A_NONZERO,
    review_interval,
    undone,
)
from signloop.sensing.rules import Rule, Tracking
from signloop.sensing.tracker import Tracker

_STEP, _AHEAD_STEP = 0.1, 0.03
"""Δ² as that share. A rule that sets a block ahead cannot mend the rounding, and needs less."""
_FINER = 0.125
"""And a sparse restart with no bits to retake, whose entries are long whatever the step."""
_WORTH_SENDING, _WORTH_RESTARTING = 0.04, 1.0
"""Differences over S. An encoder that decodes the frame as well as the decoder is seldom told."""
_SITES_A_NONZERO = 6
"""How many bits the encoder's window holds once it has found the nonzeros."""
_CLEAN = 1e-4
"""A frame is left to the encoder only if the last one's error was under this share of the usual."""
_LONE = 1.8
"""Nor if it expects under so many nonzeros. The encoder's damped steps take a third more bits to
close in on a lone one."""
_PROOF, _PROOF_A_NONZERO = 6.0, 1.5
"""Nats by which the decoder must have foretold the recent bits better. Of few nonzeros, each past
a lone one counts, since the decoder is the likelier of the two to grow sure of a wrong place."""
_LOST = 1000.0
"""Without that proof, no belief that is this much wider than the encoder's is passed on."""
_STALE_NOISE = 8.0
"""An encoder that assumes so many times the noise and error sets probes that test nothing."""
_RETAKEN, _DISCOUNT = 40, 2.0
"""A restart hands back this many bits, and widens its variances so as not to count them twice."""
_FINE_FRAME = 128
"""A dB costs bytes in proportion to the frame. Past this length, amendments are thinned."""
_BYTES_A_BIT, _LOW_RATE = 1.05, 2
"""What they may then take on average, which is about as much again as the packets' headers. Past so
many bits a sample the encoder alone falls further behind, so that rises in proportion."""
_OVERDRAFT, _SENSOR_FRAME = 1.02, 256
"""A late restart has the encoder take bits in again. A dense frame may overdraw its multiplications
for that by this factor. Longer frames than this cannot keep to them, and get more in proportion."""
_ACK_BYTES = 12
_RESERVE_BYTES = 64  # kept back from corrections, for the next initial estimate


@fast_kernel
def _discrepancy(mean: Floats, variance: Floats, theirs: Floats, their_variance: Floats) -> float:
    """The squared Wasserstein distance between two Gaussians with independent coordinates."""
    total = 0.0
    for j in range(len(mean)):
        apart = math.sqrt(variance[j]) - math.sqrt(abs(their_variance[j]))
        total += (mean[j] - theirs[j]) ** 2 + apart * apart
    return total


@fast_kernel
def _sizes(variance: Floats) -> tuple[float, float]:
    """Σw and Σw² / Σw, leaving out NaN."""
    total, typical = TINY, TINY
    for value in variance:
        total += value if value > 0 else 0.0
    for value in variance:
        typical += value / total * value if value > 0 else 0.0
    return total, typical


@fast_kernel
def _differences(
    mean: Floats, variance: Floats, theirs: Floats, their_variance: Floats, bar: float, pins: bool
) -> tuple[Integers, Floats, Floats]:
    """The entries that differ by more than `bar`. With `pins`, each has its variance."""
    size, count = len(mean), 0
    places, shifts, variances = np.empty(size, np.int64), np.empty(size), np.zeros(size)
    for j in range(size):
        shift, own = mean[j] - theirs[j], variance[j] if variance[j] >= 0 else their_variance[j]
        mismatch = (math.sqrt(own) - math.sqrt(abs(their_variance[j]))) ** 2
        if shift * shift + mismatch > bar:
            places[count], shifts[count] = j, shift
            if (pins and variance[j] >= 0) or mismatch > bar / 4:
                variances[count] = max(own, bar / 8)  # no less than the rounding leaves
            count += 1
    return places[:count], shifts[:count], variances[:count]


class Budget:
    """The downlink's bytes, if it has a `feedback_rate`. Time passes as blocks arrive."""

    def __init__(self, setup: Setup, sample_rate: float) -> None:
        self.price = 1.0
        self._income = self._most = self._bytes = math.inf
        if setup.feedback_rate:
            self._income = setup.feedback_rate / 8 * setup.frame / sample_rate / setup.blocks
            self._most = max(2 * self._income * setup.blocks, 4 * _RESERVE_BYTES)
            self._bytes = float(_RESERVE_BYTES)

    def earn(self, blocks: int) -> None:
        """The price follows the balance, so that bytes go to the worst errors."""
        if self._bytes < math.inf:
            self._bytes = min(self._bytes + blocks * self._income, self._most)
            factor = 1.05 if self._bytes < (self._most + _RESERVE_BYTES) / 2 else 0.95
            self.price = min(max(self.price * factor, 1.0), 30.0)

    def save_for(self, payload: Payload) -> None:
        """Let the balance grow until it affords this, however large."""
        self._most = max(self._most, _cost(payload) + _RESERVE_BYTES)

    def affords(self, payload: Payload, essential: bool = False) -> bool:
        """Whether this reply fits the rate.

        An `essential` one may use the reserve. One that is empty gets only what is left over.
        """
        kept = 0 if essential else _RESERVE_BYTES if payload else self._most - _RESERVE_BYTES
        return self._bytes == math.inf or self._bytes - _cost(payload) >= kept

    def spend(self, payload: Payload) -> None:
        if self._bytes < math.inf:
            self._bytes -= _cost(payload)


class Corrector(Budget):
    """Writes one stream's estimates."""

    def __init__(self, setup: Setup, sample_rate: float) -> None:
        super().__init__(setup, sample_rate)
        self._setup = setup
        self._exact = setup.feedback == "exact"
        self._step = _STEP if setup.rule.tracks else _AHEAD_STEP
        # A user's rule may waste bits, and a target needs the decoder's word on every block.
        self._may_leave = not (self._exact or setup.rule.own) and setup.target_snr is None
        most = _OVERDRAFT * max(setup.frame / _SENSOR_FRAME, 1.0)
        self._most_debt = (most - 1) * setup.multiplies * setup.bits
        self._thinning = 1.0
        rate = max(setup.bits / (_LOW_RATE * setup.frame), 1.0)
        self._bytes_a_block = _BYTES_A_BIT * rate * setup.block
        self._most_thinning = 8.0 if setup.rule.tracks and setup.frame > _FINE_FRAME else 1.0

    def initial(self, estimate: Estimate) -> Payload:
        """For the start of a frame."""
        if estimate.mixtures is None:
            return self._restart(estimate, None)
        usual = estimate.conditions.usual**2
        mean, variance = estimate.mean, estimate.variance
        # An offset that is zero, for all that is known, costs nothing to leave out.
        listed = (mean * mean > 4 * variance) | (variance > 1e-12 * usual)
        variance = np.where(listed, np.maximum(variance, TINY), 0.0)
        correction = Correction(
            estimate.basis,
            estimate.conditions,
            estimate.mixtures,
            spread=usual,
            search=estimate.search,
        )
        if self._exact:
            return write_correction(
                correction._replace(shifts=mean * listed, variances=variance), None
            )
        entries = np.flatnonzero(listed), mean[listed], variance[listed]
        step = math.sqrt(entries[2].min(initial=usual)) / 2
        return write_correction(Correction(*correction[:-3], *entries), step)

    def can_leave(self, initial: Estimate, solver: FrameSolver, last_error: float) -> bool:
        """Whether an encoder that starts from `initial` would find the frame as well by itself.

        That takes clean bits, and nonzeros so few that it can afford every review. Noise that has
        not been learned yet shows in `last_error`, the norm of the last frame's predicted error.
        """
        noise, flips, usual, _ = initial.conditions
        clean = not noise and flips == RAREST_FLIPS and last_error < _CLEAN * usual
        if not (self._may_leave and clean and initial.mixtures and not initial.search):
            return False
        basis, *_, nonzeros = solver.estimate()
        keeps_up = self._between_reviews(nonzeros) <= FEWEST_PENDING
        return _LONE < nonzeros <= FEW_NONZEROS and keeps_up and basis == initial.basis

    def correct(self, estimate: Estimate, rule: Rule, late: int) -> Payload:
        """Within a frame. One that will be taken up some bits `late` must stand alone."""
        payload = self._correction(estimate, rule, late)
        if self._most_thinning > 1:
            excess = sum(map(len, payload)) / self._bytes_a_block - 1
            self._thinning = min(
                max(self._thinning * math.exp(excess / 100), 1.0), self._most_thinning
            )
        return payload

    def _correction(self, estimate: Estimate, rule: Rule, late: int) -> Payload:
        basis, mean, variance, conditions, _, search, checks, advantage, _ = estimate
        tracker, sparse = rule.tracker if isinstance(rule, Tracking) else None, _is_sparse(estimate)
        if tracker and tracker.searching:
            return ()  # it knows that it is wrong, and will be right sooner than the decoder
        if tracker and late and not sparse and tracker.debt > self._most_debt:
            return ()  # a sparse frame gains far more from a restart, and gets it regardless
        spread, typical = _sizes(variance)
        stale = rule.conditions.noise > _STALE_NOISE * (conditions.noise + spread)
        theirs, thinning = variance, 1.0
        if tracker and not self._exact:
            if search:  # an estimate that is in doubt is no guide
                return write_correction(Correction(spread=spread, search=search), math.sqrt(spread))
            if spread > _LOST * tracker.spread() and advantage < _PROOF:
                return ()  # the decoder is the one that is lost
            theirs, thinning = tracker.variances(), self._thinning
            if basis == rule.basis:
                apart = _discrepancy(mean, variance, rule.mean, theirs)
                excess = apart / (spread + conditions.noise)
                worth = self._is_worth(excess, estimate, late, tracker.expects_zeros)
            else:  # the encoder would lose its prior, and leaders trade places by chance
                worth = advantage > _PROOF
            if not (worth or stale):
                asking = Correction(spread=spread, checks=checks)
                return write_correction(asking, math.sqrt(spread)) if checks else ()
        # Only a restart carries the basis and the noise.
        if self._exact or late or stale or basis != rule.basis or (tracker and sparse):
            return self._restart(estimate, tracker)
        squared = self._step * thinning * self.price * typical
        entries = _differences(mean, variance, rule.mean, theirs, squared / 2, False)
        amendment = Correction(None, conditions, None, 0.0, spread, search, checks, 0, *entries)
        return write_correction(amendment, math.sqrt(squared))

    def _is_worth(self, excess: float, estimate: Estimate, late: int, able: bool) -> bool:
        """Whether to correct a tracking encoder whose belief differs by `excess` times S.

        One that is `able` has a prior under which it can find a few nonzeros by itself.
        """
        nonzeros, sparse, block = estimate.nonzeros, _is_sparse(estimate), self._setup.block
        excess /= self.price
        if not (late or sparse):
            return excess >= _WORTH_SENDING * self._thinning**2
        if not late and (block <= QUICK_BITS or block < QUICK_BITS_A_NONZERO * nonzeros):
            if nonzeros > FEW_NONZEROS:
                return excess >= _WORTH_SENDING
            proof = min(_PROOF_A_NONZERO * (nonzeros - _LONE), _PROOF)
            return excess >= _WORTH_RESTARTING and (estimate.advantage > proof or not able)
        lost = undone(self._setup.frame, nonzeros, late)
        if late and not lost:
            return excess >= _WORTH_RESTARTING
        bar = math.exp(lost) if sparse else 1.0
        return excess >= _WORTH_RESTARTING * bar and estimate.advantage > _PROOF

    def _between_reviews(self, nonzeros: float) -> float:
        """The bits that the encoder takes for each review that it can afford."""
        sites = min(_SITES_A_NONZERO * nonzeros, MAX_WINDOW)
        return review_interval(self._setup.frame, nonzeros, sites, self._setup.multiplies)

    def _restart(self, estimate: Estimate, tracker: Tracker | None) -> Payload:
        basis, mean, variance, conditions, _, search, checks, _, nonzeros = estimate
        spread, typical = _sizes(variance)
        bare = Correction(basis, conditions, None, 1 / typical, spread, search, checks)
        if self._exact:
            whole = bare._replace(precision=0.0, shifts=mean, variances=np.nan_to_num(variance))
            return write_correction(whole, None)
        theirs, tracks = variance, self._setup.rule.tracks
        if tracks:
            known = tracker or Tracker(self._setup, Dac())
            theirs = known.variances_after_restart(basis, conditions.usual, bare.precision)
        sparse = _is_sparse(estimate)
        squared = self._step * self.price * typical * (1.0 if sparse else self._thinning)
        entries = _differences(mean, variance, np.zeros(len(mean)), theirs, squared / 2, tracks)
        if tracker and nonzeros <= FEW_NONZEROS:
            bare = bare._replace(retaken=_RETAKEN, precision=bare.precision / _DISCOUNT)
            entries[2][:] *= _DISCOUNT
        elif tracker and sparse:
            squared *= _FINER
        return write_correction(Correction(*bare[:-3], *entries), math.sqrt(squared))


def _is_sparse(estimate: Estimate) -> bool:
    """Whether at most a third of its coefficients are expected to matter."""
    return 3 * estimate.nonzeros <= len(estimate.mean)


def _cost(payload: Payload) -> int:
    return _ACK_BYTES + sum(len(part) + 4 for part in payload)
