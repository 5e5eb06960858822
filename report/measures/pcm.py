"""The plain alternative: every sample through a uniform converter, and over the same uplink."""

from array import array
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.units import NS_PER_S
from signloop.channel.links.link import Link
from signloop.channel.results import DecodedFrame, decibels
from signloop.encoder.sensor import Seeds, Sensor
from signloop.files.recording import Chunk
from signloop.report.measures.links import per_second
from signloop.report.observer import Measure, Watched
from signloop.report.scorer import Score
from signloop.report.summary import RANKS, Distribution, Ratio, Summary

HEADER_BYTES = 12
"""A kind, a session, a frame number, a length and a checksum, as the loop's own packets have."""

_MOST_LEVEL_BITS = 52
_FLOAT_BITS = 64
_SAMPLES_KEPT = 2**15
_MOST_OF_A_FRAME = 2**10  # so that long frames do not crowd each other out
_ENDLESS_QUEUE = 1_000_000


class Amplitudes:
    """A stream's exact range, and a uniform random choice of its frames that stays small."""

    def __init__(self) -> None:
        self._low, self._high = np.inf, -np.inf
        self._kept: list[tuple[Floats, float]] = []
        self._count, self._share = 0, 1.0
        self._rng = np.random.default_rng(0)

    def add(self, samples: Floats, power: float) -> None:
        """A frame, and the variance that its SNR is relative to."""
        if np.isnan(low := samples.min()):
            samples = samples[~np.isnan(samples)]
            low = samples.min(initial=np.inf)
        self._low, self._high = min(self._low, low), samples.max(initial=self._high)
        if not len(samples) or self._rng.random() >= self._share:
            return
        if len(samples) > _MOST_OF_A_FRAME:
            samples = self._rng.choice(samples, _MOST_OF_A_FRAME, replace=False)
        self._kept.append((samples.copy(), power))
        self._count += len(samples)
        if self._count > _SAMPLES_KEPT:
            halved = self._rng.permutation(len(self._kept))[::2]
            self._kept = [self._kept[place] for place in halved]
            self._count, self._share = sum(len(kept) for kept, _ in self._kept), self._share / 2

    def bits_for(self, mean_square_error: float) -> int:
        """The fewest bits a sample with no more error; 64 if only the floats themselves do."""
        return self._fewest(lambda squares: float(squares.mean()) <= mean_square_error)

    def bits_for_frames(self, rank: float, snr_db: float | None) -> int:
        """The same, for that percentile of the frames' SNRs to reach `snr_db`."""
        sizes = np.array([len(samples) for samples, _ in self._kept])
        powers = [power for _, power in self._kept]

        def enough(squares: Floats) -> bool:
            errors = (np.add.reduceat(squares, np.cumsum(sizes) - sizes) / sizes).tolist()
            snrs = Distribution(map(decibels, powers, errors, strict=True))
            reached = snrs.percentile(rank)
            return snr_db is None or reached is None or reached >= snr_db

        return self._fewest(enough)

    def _fewest(self, enough: Callable[[Floats], bool]) -> int:
        if self._low >= self._high:
            return 1
        samples = np.concatenate([samples for samples, _ in self._kept])
        depths = range(1, _MOST_LEVEL_BITS + 1)
        place = bisect_left(depths, True, key=lambda n: any(map(enough, self._squares(samples, n))))
        return depths[place] if place < len(depths) else _FLOAT_BITS

    def _squares(self, samples: Floats, bits: int) -> tuple[Floats, Floats]:
        """The squared errors of two grids: one that tiles the range, and one through zero."""
        span, levels = self._high - self._low, 2.0**bits
        cells = np.minimum(np.floor((samples - self._low) / span * levels), levels - 1)
        tiled = self._low + (cells + 0.5) * (span / levels)
        step = span / (levels - 1)
        return (samples - tiled) ** 2, (samples - np.rint(samples / step) * step) ** 2


class PlainPcm(Measure):
    """PCM matched to each of the run's SNRs: the stream's, the median frame's, and the p10's."""

    def __init__(self, run: Watched) -> None:
        super().__init__(run)
        self._amplitudes = Amplitudes()
        self._samples = np.empty(0)

    def on_frame(self, truth: Chunk, frame: DecodedFrame) -> None:
        self._samples = truth.samples

    def on_score(self, score: Score) -> None:
        if score.frame >= self.run.sensor.settings.warm_up:
            self._amplitudes.add(self._samples, score.power)

    def summary(self) -> Summary:
        sensor, scorer, amplitudes = self.run.sensor, self.run.scorer, self._amplitudes
        scores = scorer.summary()
        depths = {"pcm": amplitudes.bits_for(scorer.mean_square_error)}
        for rank in ("median", "p10"):
            depths[f"pcm_{rank}"] = amplitudes.bits_for_frames(
                RANKS[rank], scores[f"snr_db_{rank}"]
            )

        @cache
        def costs(bits: int) -> Summary:
            spent = pcm_costs(sensor, scores["samples"], bits)
            return {**spent, "wire_bytes_per_s": per_second(spent["wire_bytes"], self.run)}

        summary = {
            f"{matched}_{name}": cost
            for matched, bits in depths.items()
            for name, cost in costs(bits).items()
        }
        sent = sensor.uplink.account.wire_bytes + sensor.downlink.account.wire_bytes
        return {
            **summary,
            "bytes_over_pcm": Ratio(sent, summary["pcm_wire_bytes"]),
        }


def pcm_costs(sensor: Sensor, samples: int, bits: int) -> Summary:
    """One packet a frame, sent when the frame is complete. Nothing comes back.

    Where the run lost a share p of its uplink packets, costs are divided by 1 − p: the least that
    resending could cost. The latency is that of a first try.
    """
    harmless = {"loss": 0.0, "gemodel": None, "outages": (), "limit": _ENDLESS_QUEUE}
    spec = sensor.uplink.spec.model_copy(update=harmless)
    link, size = Link(spec, Seeds.of(sensor.settings.seed).uplink), sensor.setup.frame
    latencies = array("d")
    for number, start in enumerate(range(0, samples, size)):
        ready_ns = sensor.ready_ns(number)
        packet = bytes(HEADER_BYTES - (-min(size, samples - start) * bits // 8))
        for arrival_ns, _ in link.send(packet, ready_ns)[:1]:
            latencies.append((arrival_ns - ready_ns) / NS_PER_S)
    seen, cost = sensor.uplink.account, link.account
    sent = seen.packets - seen.dropped
    tries = max(sent, 1) / max(sent - seen.lost - seen.corrupted, 1)
    return {
        "bits_per_sample": bits,
        "wire_bytes": round(cost.wire_bytes * tries),
        "airtime_s": cost.airtime_ns * tries / NS_PER_S,
        "energy_j": None if cost.energy_j is None else cost.energy_j * tries,
        "latency_s_median": Distribution(latencies).percentile(50),
    }
