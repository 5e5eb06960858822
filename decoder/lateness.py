"""How late the decoder's replies reach the encoder, judged from what its messages acknowledge.

A message repeats every block since the last reply that the encoder has heard. Several blocks can
mean that replies are late, or only that one was lost. The two call for opposite things: a late
correction undoes the encoder's work since, while a lost one should be replaced at once.

    the message acknowledges             so replies are
    -----------------------------------  ---------------------------------
    the last reply, and has one block    prompt
    a newer reply, but not the last      late, by the blocks between
    nothing new, for many blocks         late, or not getting through
    nothing new                          as they were: one has been lost
"""

from collections.abc import Iterable

from signloop.channel.messages import Bits

_PROMPT_REPLIES = 2  # in a row, after a late one: an amendment that comes late is wasted
_MOST_UNHEARD = 8  # replies in a row. Even at 40% loss, chance seldom takes so many


class Lateness:
    """That of one session, whose frames have `blocks` each."""

    def __init__(self, blocks: int) -> None:
        self.frames = 0
        """By which initial estimates come late."""
        self.blocks = 1
        """By which the next reply is expected to come late. The first is not taken to be prompt."""
        self._whole_frame = blocks
        self._wary = 1  # replies that must yet be prompt

    def begin(self, first: Bits, offered: Iterable[int]) -> None:
        """Take in a frame's `first` block, given the names of the initial estimates on offer."""
        number, adopted = first.frame, first.adopted[0]
        missed = min((name for name in offered if adopted < name <= number), default=0)
        self.frames = number + 1 - missed if missed else min(self.frames, max(number - adopted, 0))
        if self._whole_frame <= _PROMPT_REPLIES:  # too few replies to clear itself by
            self.blocks = self._wary = 0
        if self.frames and not self._wary:
            self.blocks, self._wary = self._whole_frame, 1

    def hear(self, message: Bits, answered: int, acknowledged: int) -> None:
        """Take in a later one. The last reply was to `answered` blocks of its frame, and earlier
        messages have `acknowledged` so many."""
        unheard = answered - message.first_block
        if len(message.adopted) == 1:
            self._wary = max(self._wary - 1, 0)
            self.blocks *= bool(self._wary)
        elif unheard and (message.first_block > acknowledged or unheard >= _MOST_UNHEARD):
            self.blocks, self._wary = unheard, _PROMPT_REPLIES
        elif self._wary:
            self.blocks = max(self.blocks, unheard)
