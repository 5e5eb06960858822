"""What the decoder makes of the acknowledgements in a frame's messages."""

from signloop.channel.messages import Bits
from signloop.decoder.lateness import Lateness

BLOCKS = 20


def lateness_after(*messages):
    """Each message is its first block and its count of blocks, and each is answered."""
    late, answered, acknowledged = Lateness(BLOCKS), 1, 0
    for first, count in messages:
        late.hear(Bits(1, 0, first, (0,) * count, b"", 0), answered, acknowledged)
        answered, acknowledged = first + count, first
    return late.blocks


def test_replies_are_late_until_one_is_seen_to_be_prompt():
    assert lateness_after() == 1
    assert lateness_after((0, 2), (0, 3), (0, 4)) == 3
    assert lateness_after((1, 1)) == 0


def test_a_lost_packet_is_not_lateness():
    assert lateness_after((1, 1), (1, 2), (1, 3)) == 0  # two replies
    assert lateness_after((1, 1), (2, 2)) == 0  # a block


def test_a_late_reply_is_measured_and_takes_two_prompt_ones_to_forget():
    late = [(1, 1), (1, 2), (1, 3), (2, 3)]
    assert lateness_after(*late) == 2
    assert lateness_after(*late, (5, 1)) == 2
    assert lateness_after(*late, (5, 1), (6, 1)) == 0


def test_a_long_silence_is_lateness():
    assert lateness_after((1, 1), *((1, count) for count in range(2, 12))) == 10


def test_a_missed_initial_estimate_says_that_replies_are_frames_late():
    late = Lateness(BLOCKS)
    late.hear(Bits(1, 0, 1, (0,), b"", 0), 1, 0)
    late.begin(Bits(1, 7, 0, (4,), b"", 0), [4, 5, 6, 7])
    assert (late.frames, late.blocks) == (3, BLOCKS)
