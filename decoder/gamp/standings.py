"""Which models are entered for a frame, and with what head start.

The `champion` won the last frame, and usually decodes the next alone. All models enter after a
surprise, and otherwise ever more seldom. A rival that came close stays in, and keeps its score.
Recent winners stay in too, though beside a favoured champion only the last does.
"""

import math
from collections import deque
from collections.abc import Iterable

from signloop.decoder.gamp import constants as tuned


class Standings:
    def __init__(self, favoured: list[str]) -> None:
        """The `favoured` models do well where no prior fits."""
        self.champion, self._favoured = "", favoured
        self._rivals: dict[str, float] = {}  # nats ahead of the champion
        self._winners: deque[str] = deque(maxlen=tuned.RECENT_WINS)
        self._wait, self._interval = 0, 1  # frames until all are entered, and the next such wait

    def entries(self, names: Iterable[str]) -> dict[str, float]:
        """Those of `names` that are entered for a frame, with their head starts in nats."""
        recent = list(self._winners)[-2:] if self.champion in self._favoured else self._winners
        entries = {**dict.fromkeys(recent, -tuned.INCUMBENCY), self.champion: 0.0}
        for name, score in self._rivals.items():
            entries[name] = max(score, entries.get(name, -math.inf))
        self._wait -= 1
        if self._wait < 0:
            self._wait, self._interval = (
                self._interval - 1,
                min(tuned.BACK_OFF * self._interval, tuned.CONTEST_EVERY),
            )
            return {**dict.fromkeys(names, -tuned.INCUMBENCY), **entries}
        return entries

    def call_all(self) -> None:
        """Have every model entered for the next frame."""
        self._wait = 0

    def keep(self, winner: str) -> None:
        """Have it entered for the next few frames."""
        self._winners.append(winner)

    def record(self, evidence: dict[str, float], coarse: bool) -> None:
        """Take in a frame's scores, the winner's first. The favoured stay in if `coarse`."""
        winner = next(iter(evidence))
        self._rivals = {
            name: score - evidence[winner]
            for name, score in evidence.items()
            if name != winner and score > evidence[winner] - tuned.IN_THE_RUNNING
        }
        if winner != self.champion and self.champion:
            self._wait = min(self._wait, tuned.BACK_OFF)
            self._interval = min(self._interval, tuned.BACK_OFF)
        self.keep(winner)
        for name in self._favoured if coarse else ():
            if name != winner:
                self._rivals[name] = max(self._rivals.get(name, -math.inf), -tuned.INCUMBENCY)
        self.champion = winner
