"""A prior that is an excerpt of a recording, and its file.

The decoder's memory fits nothing ahead: it looks up the stretches of the past that are most like
the present one. So to learn from a recording is to choose which stretches to keep.

The file is little-endian: the 8 bytes SLPRIOR\\n; the format's version, the frame size and the
number of samples, 4 bytes each; the samples as doubles; and the SHA-256 of all that.
"""

import hashlib
import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from signloop.base.arrays import Floats, Integers
from signloop.base.errors import InputError
from signloop.channel.setup import Setup
from signloop.decoder.algorithm import Algorithm
from signloop.decoder.gamp.decoder import Gamp
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.decoder.priors.gaussians import Gaussians
from signloop.decoder.priors.stream import Prior, mixer_gain
from signloop.sensing.plugins import LARGEST, digest
from signloop.sensing.rows import Measurements

MAX_SAMPLES = 12_288
"""Three times the past that a stream keeps of itself. Every search reads them all."""

_MAGIC, _VERSION = b"SLPRIOR\n", 1
_HEAD = struct.Struct("<8sIII")
_CHECKSUM_BYTES = 32

_STRETCH = 512  # samples at least, in whole frames, so that few of its windows straddle a join
_CANDIDATES = 4096  # stretches that are held while a long recording is read
_FEWEST_FRAMES = 4
_GAUSSIANS, _WINDOWS_A_GAUSSIAN = 24, 64
_SLACK = 0.02  # of all the windows' covariance, added to each Gaussian's
_CLUSTERING_STEPS = 10


class Library(Prior):
    """What `signloop.learn` returns. It holds part of the signal as it was recorded.

    Attributes:
        samples: The excerpt, in the signal's units.
        size: The frame size that it is for.

    >>> Library.load("ecg.prior").save("copy.prior")  # doctest: +SKIP
    """

    size: int

    def __init__(self, samples: Floats, size: int) -> None:
        self.samples, self.size = samples, size
        self.label = f"library {digest(samples)}"

    def __repr__(self) -> str:
        return f"Library({len(self.samples):,} samples, frame={self.size})"

    @classmethod
    def of(cls, chunks: Iterable[Floats], size: int) -> Library:
        """All of a short recording, or else stretches that cover its variety. NaN is left out."""
        if size > (longest := MAX_SAMPLES // _FEWEST_FRAMES):
            raise InputError(f"a learned prior is for frames of up to {longest}; lower --frame")
        stretches = _sample(_stretches(chunks, size))
        total = sum(map(len, stretches))
        if total < _FEWEST_FRAMES * size:
            raise InputError(
                f"the recording has {total} samples in whole frames without gaps; "
                f"give at least {_FEWEST_FRAMES * size}"
            )
        if total > MAX_SAMPLES:
            stretches = _representatives(stretches)
        samples = np.concatenate(stretches)
        if not np.ptp(samples):
            raise InputError("the recording is constant, and teaches nothing; choose another")
        return cls(samples, size)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to `path`, for `--prior` or `prior=`."""
        data = _HEAD.pack(_MAGIC, _VERSION, self.size, len(self.samples))
        data += self.samples.astype("<f8").tobytes()
        try:
            Path(path).write_bytes(data + hashlib.sha256(data).digest())
        except OSError as error:
            raise InputError(f"cannot write {path} ({error.strerror}); check the path") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Library:
        """Read what `save` wrote. Raises InputError, with the reason, for anything else."""
        try:
            with Path(path).open("rb") as file:
                data = file.read(_HEAD.size + 8 * MAX_SAMPLES + _CHECKSUM_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read {path} ({error.strerror}); check the path") from error
        again = "make it again with `signloop learn`"
        if len(data) < _HEAD.size or not data.startswith(_MAGIC):
            raise InputError(f"{path} is not a prior; make one with `signloop learn`")
        _, version, size, count = _HEAD.unpack_from(data)
        if version > _VERSION:
            raise InputError(f"{path} is in the later format {version}; upgrade, or {again}")
        body, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
        if len(body) != _HEAD.size + 8 * count:
            raise InputError(f"{path} is damaged: it has the wrong length; {again}")
        if hashlib.sha256(body).digest() != checksum:
            raise InputError(f"{path} is damaged: its checksum is wrong; {again}")
        samples = np.frombuffer(body, "<f8", offset=_HEAD.size).astype(np.float64)
        if not (0 < _FEWEST_FRAMES * size <= count and (np.abs(samples) <= LARGEST).all()):
            raise InputError(f"{path} is damaged: its numbers are out of range; {again}")
        return cls(samples, size)

    def algorithm(self, setup: Setup) -> Algorithm:
        self.check(setup.frame, MAX_SAMPLES)
        if setup.direction_only:
            raise InputError("a learned prior needs thresholds that move; leave out --thresholds")
        return Gamp(setup, library=mixer_gain(setup) * self.samples)

    def hypothesis(
        self, setup: Setup, taken: Measurements, flips: float, noise: float, norm: float
    ) -> Hypothesis:
        return self._gaussians.hypothesis(setup, taken, flips, noise, norm)

    @cached_property
    def _gaussians(self) -> Gaussians:
        """For a lone frame, which has no past to search by: a Gaussian for each kind of window."""
        windows = np.lib.stride_tricks.sliding_window_view(self.samples, self.size)
        count = min(max(len(windows) // _WINDOWS_A_GAUSSIAN, 1), _GAUSSIANS)
        labels = _cluster(windows - windows.mean(axis=1, keepdims=True), count)
        groups = [windows[labels == label] for label in np.unique(labels)]
        slack = _SLACK * _covariance(windows) + 1e-12 * np.mean(windows**2) * np.eye(self.size)
        return Gaussians(
            np.array([len(group) / len(windows) for group in groups]),
            np.array([group.mean(axis=0) for group in groups]),
            np.array([_covariance(group) + slack for group in groups]),
        )


def _covariance(windows: Floats) -> Floats:
    return np.atleast_2d(np.cov(windows, rowvar=False, bias=True))


def _stretches(chunks: Iterable[Floats], size: int) -> Iterator[Floats]:
    """The runs between gaps, in pieces of whole frames."""
    length, held = -(-_STRETCH // size) * size, np.empty(0)
    for chunk in chain(chunks, [np.full(1, np.nan)]):
        held = np.concatenate([held, chunk])
        gaps = np.flatnonzero(np.isnan(held))
        starts, stops = np.append(0, gaps + 1), np.append(gaps, len(held))
        stops[-1] -= (stops[-1] - starts[-1]) % length  # the last run may go on
        rest = held[stops[-1] :]
        stops -= (stops - starts) % size
        for start, stop in zip(starts[stops > starts], stops[stops > starts], strict=True):
            yield from (
                held[at : min(at + length, stop)].copy() for at in range(start, stop, length)
            )
        held = rest


def _sample(stretches: Iterable[Floats]) -> list[Floats]:
    """Evenly spaced ones, in flat memory: every other one goes when there are too many."""
    kept, stride = [], 1
    for number, stretch in enumerate(stretches):
        if number % stride == 0:
            kept.append(stretch)
        if len(kept) > max(_CANDIDATES, 2 * MAX_SAMPLES // len(stretch)):
            kept, stride = kept[::2], 2 * stride
    return kept


def _representatives(stretches: list[Floats]) -> list[Floats]:
    """The stretches are grouped by their spectra, and each group gives its most typical in turn."""
    spectra = np.array([np.abs(np.fft.rfft(s - s.mean(), _STRETCH)[1:]) ** 2 for s in stretches])
    octaves = np.add.reduceat(spectra, 2 ** np.arange(8) - 1, axis=1)
    features = np.log(octaves + 1e-4 * octaves.mean(axis=0) + 1e-300)
    count = MAX_SAMPLES // max(map(len, stretches))
    labels, ranks = _cluster(features, count), np.empty(len(stretches))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        distances = np.linalg.norm(features[members] - features[members].mean(axis=0), axis=1)
        ranks[members[distances.argsort(kind="stable")]] = np.arange(len(members))
    order = ranks.argsort(kind="stable")
    fitting = np.cumsum([len(stretches[place]) for place in order]) <= MAX_SAMPLES
    return [stretches[place] for place in np.sort(order[fitting])]


def _cluster(points: Floats, count: int) -> Integers:
    """Each point's group, of at most `count`, by k-means. The same points give the same groups."""
    from scipy.cluster.vq import kmeans2

    count = min(count, len(np.unique(points, axis=0)))
    with warnings.catch_warnings(action="ignore"):  # an empty group does no harm
        scaled = points / (np.abs(points).max() or 1.0)
        labels: Integers = kmeans2(scaled, count, _CLUSTERING_STEPS, minit="++", seed=0)[1]
    return labels
