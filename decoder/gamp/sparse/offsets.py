"""The signal's offset and the comparator's, carried from frame to frame."""

from signloop.decoder.gamp.constants import MOVED
from signloop.decoder.gamp.sparse.state import Columns
from signloop.sensing.bases import BIAS, OFFSET

_RATE = 0.3  # of learning how often and how far it moves
_LEAST_MOVES = {OFFSET: 1e-3, BIAS: 1e-4}
_FIRST_MOVES = {OFFSET: 0.5, BIAS: 0.02}  # a comparator seldom has an offset that matters


class Offset:
    """A coefficient that stays where the last frame left it, or moves by a learned amount.

    It starts at `mean`, known to within `variance`, and may move by about √`step`.
    """

    def __init__(self, index: int, step: float, mean: float = 0.0, variance: float = 0.0) -> None:
        self.index = index
        self.mean, self.variance = mean, variance
        self.frames = 0
        self._moves = _FIRST_MOVES[index]
        self._step = step
        self._noisy = 0  # such frames in a row since it moved

    @property
    def expected_variance(self) -> float:
        return self.variance + self._moves * self._step

    def place(self, columns: Columns, power: float) -> None:
        """Write this coefficient's prior, for a frame whose other coefficients have `power`."""
        moves, step, index = self._moves, self._step, self.index
        jump, own = max(10 * step, power if step else 0.0), self.variance
        columns.weights[:, index] = 1 - moves, 2e-3, 0.3 * moves, 0.69 * moves, 0.01 * moves
        columns.variances[:, index] = own, own, own + step / 10, own + step, own + jump
        columns.centre[index] = columns.mean[index] = self.mean
        columns.variance[index] = self.expected_variance

    def remember(self, mean: float, variance: float, blur: float) -> None:
        """Take in a finished frame's posterior. Under the present noise, `blur` is the variance
        that one frame leaves.

        What was learned before a noise was found can be far too sure, yet wrong by less than one
        frame shows. So an offset that has moved is no surer than the noisy frames make it.
        """
        change = (mean - self.mean) ** 2
        moved = 0.99 * (change > MOVED * (variance + self.variance))
        self.frames += 1
        if self.frames > 1:
            self._moves += max(1 / self.frames, _RATE) * (moved - self._moves)
            self._moves = max(self._moves, _LEAST_MOVES[self.index])
            self._step += _RATE * moved * (change + variance - self._step)
        if moved or variance < self.variance:  # a poor frame does not undo what a good one showed
            self.mean, self.variance = mean, variance
        self._noisy = (0 if moved else self._noisy) + 1 if blur else 0
        if blur and self.variance:
            self.variance = max(self.variance, blur / self._noisy)
