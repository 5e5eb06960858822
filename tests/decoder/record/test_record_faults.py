import contextlib
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import signloop
from signloop.channel.results import DecodedFrame
from signloop.decoder.record.entries import read_entries
from signloop.decoder.record.export import export
from signloop.decoder.record.layout import (
    FORMAT_VERSION,
    MAGIC,
    PREAMBLE,
    EndEntry,
    FrameEntry,
    HintEntry,
    entry_head,
    pack_entry,
)
from signloop.decoder.record.reader import RecordReader
from signloop.decoder.record.recorder import Recorder

WHOLE = Path(__file__).parent / "formats" / "1-sign.rec"
DATA = WHOLE.read_bytes()
OFFSETS, ENTRIES = zip(*read_entries(WHOLE, len(DATA)), strict=True)
HEADER, FIRST = ENTRIES[:2]
HINT = HintEntry(44, "identity", 1.0, bytes(4), bytes(8))
FRAMES = list(RecordReader(WHOLE).frames())


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    """Writes bytes as they are, or entries with sound checksums."""
    path = tmp_path_factory.mktemp("faults") / "given.rec"

    def write(*parts):
        if not isinstance(parts[0], bytes):
            parts = (PREAMBLE.pack(MAGIC, FORMAT_VERSION), *map(pack_entry, parts))
        path.write_bytes(b"".join(parts))
        return path

    return write


def same(first, second):
    return all(map(np.array_equal, first[:-1], second[:-1], strict=True))


def test_a_cut_anywhere_keeps_the_frames_before_it(save):
    near_edges = {offset + step for offset in OFFSETS[1:] for step in (0, 1, 15, 16, 17)}
    for size in {*range(OFFSETS[1], len(DATA), 23), *near_edges, len(DATA) - 1}:
        reader = RecordReader(save(DATA[:size]))
        frames = list(reader.frames())
        assert len(frames) == sum(end <= size for end in OFFSETS[2:])
        assert all(map(same, frames, FRAMES, strict=False))
        assert (reader.complete, reader.damaged_bytes) == (False, 0)
        assert "stops before its stream's end" in reader.notes[0]


def test_a_wrong_byte_costs_only_its_frame(save):
    for index in range(1, 7):
        for place in (*range(OFFSETS[index], OFFSETS[index] + 18), OFFSETS[index + 1] - 1):
            reader = RecordReader(save(DATA[:place], bytes([DATA[place] ^ 4]), DATA[place + 1 :]))
            frames = list(reader.frames())
            assert frames.pop(index - 1).lost
            assert all(map(same, frames, FRAMES[: index - 1] + FRAMES[index:], strict=True))
            assert (len(frames), reader.complete) == (5, True)
            assert f"damaged bytes, from byte {OFFSETS[index]:,}" in reader.notes[0]


@pytest.mark.parametrize("size", range(4093, 4099))
def test_reading_resumes_after_long_damage(save, size):
    reader = RecordReader(save(DATA[: OFFSETS[1]], bytes(size), DATA[OFFSETS[3] :]))
    assert [frame.lost for frame in reader.frames()] == [True, True, False, False, False, False]
    assert reader.damaged_bytes == size


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([b""], "ends before its header"),
        ([DATA[:40]], "ends before its header"),
        ([b"time,ecg\n0,1\n"], "not a recording"),
        ([DATA[:40], b"?", DATA[41:]], "damaged header"),
        ([PREAMBLE.pack(MAGIC, 99), DATA[12:]], "format 99.*newer signloop"),
        ([DATA, DATA], "another stream"),
        ([DATA[: OFFSETS[1]], entry_head(2**32 - 1, 0)], "claims 4,294,967,295 bytes"),
        ([DATA[: OFFSETS[1]], entry_head(1, zlib.crc32(b"\x90")), b"\x90"], "fields are missing"),
        ([HEADER._replace(frame=2**31)], "out of range"),
        ([HEADER._replace(frame=2**20, bits=2**22, block=2**20)], "cannot replay"),
        ([HEADER, FIRST._replace(number=2**32 - 1)], "where 3 is due"),
        ([HEADER, EndEntry(2**32 - 1)], "where 3 is due"),
        ([HEADER, FIRST, FIRST], "where 4 is due"),
        ([HEADER, FIRST._replace(length=2**32 - 1)], "do not fit"),
        ([HEADER, FIRST._replace(bits=b"")], "do not fit"),
        ([HEADER, FIRST._replace(thresholds=b"\xff" * 352)], "do not fit"),
        ([HEADER, FIRST._replace(gaps=bytes(4) + b"\xff" * 4)], "do not fit"),
        ([HEADER, FIRST._replace(hints=[HINT._replace(places=b"\x0e\0\0\0")])], "do not fit"),
        ([HEADER, FIRST._replace(hints=[HINT._replace(means=b"\xff" * 8)])], "do not fit"),
        ([HEADER, FIRST._replace(hints=[HINT._replace(means=b"")])], "do not fit"),
        ([HEADER, FIRST._replace(hints=[HINT._replace(spread=-1.0)])], "out of range"),
        (
            [HEADER._replace(frame=2**20), *(FrameEntry(n, 2**20, True) for n in range(3, 999))],
            "far more samples",
        ),
    ],
)
def test_refusals_name_the_cause(save, parts, cause):
    with pytest.raises(signloop.InputError, match=cause):
        signloop.replay(save(*parts))


@pytest.mark.parametrize(("name", "cause"), [("absent.rec", "check the path"), (".", "not a file")])
def test_paths_that_hold_nothing(tmp_path, name, cause):
    with pytest.raises(signloop.InputError, match=cause):
        signloop.replay(tmp_path / name)


ODD = st.one_of(
    st.none(), st.booleans(), st.integers(-1, 60), st.just(2**40), st.floats(), st.text(max_size=3),
    st.binary(max_size=16), st.lists(st.integers(0, 9), max_size=2),
)  # fmt: skip


@settings(max_examples=200)
@given(st.data())
def test_any_value_in_any_field_is_read_or_refused(save, data):
    entries, index = list(ENTRIES), data.draw(st.sampled_from([0, 0, 1, 3, 7]))
    name = data.draw(st.sampled_from(entries[index]._fields))
    value = data.draw(ODD)
    if name == "settings":
        value = {data.draw(st.sampled_from(sorted(HEADER.settings))): value}
    entries[index] = entries[index]._replace(**{name: value})
    with contextlib.suppress(signloop.InputError):
        again = signloop.replay(save(*entries), decoder=lambda rows, bits, _: bits @ rows)
        assert len(again.reconstruction) == again.summary["samples"]


@pytest.mark.parametrize("spread", [5e-324, 1e-200, 1e-30, 1e200, 1e300])
@pytest.mark.parametrize(
    ("basis", "mean"), [("identity", 1e100), ("sym4", 1e19), ("dct", 0.0), ("own", 1.0)]
)
def test_any_hint_is_read_or_refused(save, spread, basis, mean):
    hint = HINT._replace(basis=basis, spread=spread, means=np.float64(mean).tobytes())
    with contextlib.suppress(signloop.InputError):
        again = signloop.replay(save(HEADER, FIRST._replace(hints=[hint]), *ENTRIES[2:]))
        assert np.isfinite(again.reconstruction[:12]).all()


def test_settings_that_lost_their_meaning_are_passed_over(save):
    gone = dict.fromkeys(["thresholds", "decoder", "feedback", "basis", "knob"], "of old")
    again = signloop.replay(save(HEADER._replace(settings=gone), *ENTRIES[1:]))
    assert (again.summary["frames"], again.summary["decoder"]) == (6, "gamp")


def test_an_export_too_large_is_refused(save, tmp_path):
    frames = (FrameEntry(number, 4096, True) for number in range(3, 9))
    path = save(HEADER._replace(frame=4096, bits=8192), *frames)
    with pytest.raises(signloop.InputError, match="--export-frames 0:4"):
        export(path, tmp_path / "arrays.npz")


def test_a_recording_is_readable_as_it_grows_and_never_replaced(tmp_path, started):
    first, second = (Recorder(tmp_path / "a.rec", started()) for _ in range(2))
    assert (first.path.name, second.path.name) == ("a.rec", "a-1.rec")
    assert len(signloop.replay(first.path).reconstruction) == 0
    first.write(DecodedFrame(0, np.zeros(8), bits=np.ones(20), thresholds=np.arange(20.0)))
    reader = RecordReader(first.path)
    first.write(DecodedFrame(1, np.full(8, np.nan), lost=True))
    first.close(complete=True)
    second.close(complete=False)
    assert [frame.thresholds.tolist() for frame in reader.frames()] == [list(range(20))]
    assert (RecordReader(first.path).frame_count, RecordReader(second.path).complete) == (2, False)
