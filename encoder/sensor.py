"""The parts of one stream's sensing end, built from settings for any driver."""

import math
import secrets
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.base.units import NS_PER_S, to_ns
from signloop.channel.links.link import Link
from signloop.channel.links.spec import resolve_links
from signloop.encoder.framing import cut
from signloop.encoder.frontend import FrontEnd
from signloop.encoder.machine import Identity, Pacing
from signloop.encoder.synthetic import synthetic_recording
from signloop.files.recording import DEFAULT_SAMPLE_RATE, Channel, Recording, split_array
from signloop.sensing.rows import Measurements
from signloop.sensing.settings import Settings

Signal = ArrayLike | Path | str | Recording | None

_HOST_JITTER_NS = 20_000_000  # what two busy hosts may add to the modelled round trip


class Seeds(NamedTuple):
    """Independent streams of draws, so that two settings can be compared on the same ones."""

    signal: np.random.SeedSequence
    rows: np.random.SeedSequence
    noise: np.random.SeedSequence
    uplink: np.random.SeedSequence
    downlink: np.random.SeedSequence

    @classmethod
    def of(cls, seed: int) -> Seeds:
        return cls(*np.random.SeedSequence(seed).spawn(len(cls._fields)))


def open_signals(signal: Signal, settings: Settings) -> list[Recording]:
    """The real channels of a file, an array or the synthetic source. A complex one makes two."""
    if isinstance(signal, Recording):
        return [signal]
    names, rate = settings.channel_names, settings.sample_rate
    if signal is None:
        if settings.channels is not None:
            raise InputError("synthetic frames have one channel; give --channels an INPUT")
        return [synthetic_recording(settings, Seeds.of(settings.seed).signal)]
    if settings.synthetic != "sparse":
        raise InputError(f"--synthetic {settings.synthetic} takes the place of INPUT; give one")
    if isinstance(signal, Path | str):
        from signloop.files.readers import open_recordings

        recordings = open_recordings(Path(signal), names, rate, settings.nan_gaps)
    else:
        recordings = _columns(signal, settings)
    return [_first_frames(recording, settings) for recording in recordings]


def open_signal(signal: Signal, settings: Settings) -> Recording:
    """The same, for a caller that takes one real channel."""
    first, *others = open_signals(signal, settings)
    if others:
        raise InputError("the signal is complex or has several channels; give one real channel")
    return first


def _columns(array: ArrayLike, settings: Settings) -> list[Recording]:
    """An array has no names to choose by, so `channels` gives them. `channel` takes a number."""
    names = None if settings.channels in (None, "all") else settings.channel_names
    recordings = split_array(array, settings.sample_rate, settings.nan_gaps, names)
    parts = 2 if recordings[0].channel.part else 1
    numbers = [str(number) for number in range(len(recordings) // parts)]
    if settings.channel is None or len(numbers) == 1:
        return recordings
    if settings.channel not in numbers:
        raise InputError(f"the array has no channel {settings.channel!r}; give 0 to {numbers[-1]}")
    return recordings[int(settings.channel) * parts :][:parts]


def _first_frames(whole: Recording, settings: Settings) -> Recording:
    """A recording as far as `--frames` goes."""
    frames, size = settings.frames, settings.frame
    if frames is None or (whole.expected_length or math.inf) <= frames * size:
        return whole
    note = f"only the first {frames:,} frames of the input are run, as --frames asks"
    return Recording(
        whole.channel,
        lambda: islice(cut(whole.chunks(), size), frames),
        frames * size,
        [*whole.notes, note],
    )


class Sensor:
    """A front end, both links, and the arguments of an `Encoder`. `live` is for the wall clock."""

    def __init__(self, settings: Settings, channel: Channel, live: bool = False) -> None:
        seeds = Seeds.of(settings.seed)
        self.settings = settings
        self.channel, self._live = channel, live
        self.setup = settings.setup()
        self.parts = settings.own_parts()
        self.sample_rate = channel.sample_rate or settings.sample_rate or DEFAULT_SAMPLE_RATE
        self.front_end = FrontEnd(self.setup, settings, seeds.noise)
        up, down = resolve_links(
            settings.link,
            delay=settings.delay,
            jitter=settings.jitter,
            loss=settings.loss,
            rate=settings.rate,
            uplink=settings.uplink,
            downlink=settings.downlink,
        )
        self.uplink, self.downlink = Link(up, seeds.uplink), Link(down, seeds.downlink)
        row_seed = int(seeds.rows.generate_state(2)[1])
        stream = 1 << 31 | secrets.randbits(31)  # of one size on the wire, so that counts repeat
        labels = {name: value for name, value in asdict(channel).items() if value}
        self.identity = Identity(stream, row_seed, labels)
        self.decode_ns = None if settings.decode_time == "measured" else to_ns(settings.decode_time)
        compare_ns = to_ns(settings.compare_time)
        timeout_ns = (compare_ns + self._round_trip_ns()) * 5 // 4 + NS_PER_S // 1000
        # A live sensor has a buffer, so it need not measure blind through a cut.
        buffered = live and settings.late == "stale" and settings.feedback != "none"
        late = "catch-up" if buffered else settings.late
        self.pacing = Pacing(
            self.ready_ns(1), late, compare_ns, timeout_ns + live * _HOST_JITTER_NS
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since a link's draws cannot be pickled."""
        return Sensor, (self.settings, self.channel, self._live)

    def ready_ns(self, frame: int) -> int:
        """When a frame's last sample is in, counted from the first frame's."""
        return to_ns(frame * self.settings.frame / self.sample_rate)

    def least_latency_ns(self, bits: int) -> int:
        """From a frame's last sample to its last bit, on a perfect link."""
        setup, pacing = self.setup, self.pacing
        return pacing.frame_ns * ((bits - 1) // setup.block) // setup.blocks + pacing.compare_ns

    def rows(self, frame: int) -> Floats:
        """The rows (M, N) that measure a frame."""
        return Measurements(self.setup, self.identity.row_seed, frame, self.parts.rows).matrix()

    def _round_trip_ns(self) -> int:
        setup = self.setup
        feedback = {
            "exact": 16 * setup.frame,
            "compact": 16 + setup.frame // 4,
            "thresholds": 8 * setup.block,
            "none": 0,
        }[setup.feedback]
        up = self.uplink.typical_transit_ns(12 + setup.block // 8)
        return up + (self.decode_ns or 0) + self.downlink.typical_transit_ns(12 + feedback)
