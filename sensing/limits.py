"""The sizes that bound the tracking rule's work. They load no Numba, so the theory shares them."""

MAX_CORE, MAX_WINDOW = 24, 64
FEWEST_PENDING, MOST_PENDING = 3, 20  # reviews that come oftener feed on their own noise

FEW_NONZEROS = 9
"""With up to this many, the encoder's reviews keep up with the decoder."""
QUICK_BITS, QUICK_BITS_A_NONZERO = 20, 4
"""After a block longer than both, a restart loses more of the encoder's work than it may gain."""
_SOON, _MOST_UNDONE = 1.5, 7.0
"""A restart that is late by so many bits for each nonzero still gains more than it undoes. Each
further one would have cut a sparse frame's error about e-fold, which counts up to a limit."""


def undone(frame: int, sparsity: float, late: float) -> float:
    """The log of the gain that a restart undoes if it comes so many bits `late`, or 0 if little."""
    each = late / min(max(sparsity, 1.0), (frame + 2) / 3)
    return min(max(each - _SOON, 0.0), _MOST_UNDONE)


def review_multiplies(frame: int, sparsity: float, sites: float) -> float:
    """What one review of `sites` bits costs, as `sensing.belief.review` counts it."""
    columns, core = frame + 2, min(sparsity, MAX_CORE)
    return sites * (2 * columns + 4 * core**2 + 9 * core + 43) + 50 * columns + 75 * core


def review_interval(frame: int, sparsity: float, sites: float, multiplies: int) -> float:
    """The bits between two such reviews, which have what each bit leaves of its `multiplies`."""
    spare = max(multiplies - 7 * (frame + 2), 4 * (frame + 2))
    interval = review_multiplies(frame, sparsity, sites) / spare
    return min(max(interval, FEWEST_PENDING), MOST_PENDING)
