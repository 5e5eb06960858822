"""What a decoder's own host supplies and allows. The command line imports this: no NumPy."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from signloop.sensing.plugins import load_own
from signloop.sensing.settings import Settings, is_own

if TYPE_CHECKING:
    from signloop.decoder.receiver import Receiver

MAX_CHANNELS = 256
"""Streams from one encoder."""


class HostOptions(NamedTuple):
    """What every `Receiver` is given beyond the packets. A peer never names any of it.

    It travels untouched to the process that decodes, so across processes it must pickle.
    """

    own_decoder: str | Callable[..., Any] | None = None  # a user's function, or its module:name
    # These are as the settings of the same names take them.
    prior: Any = None
    thresholds: Any = None
    rows: Any = None
    basis: Any = None

    @classmethod
    def of(cls, settings: Settings) -> HostOptions:
        """For a run whose two ends are given the same settings."""
        chosen = (
            settings.decoder,
            settings.prior,
            settings.thresholds,
            settings.rows,
            settings.basis,
        )
        decoder, _, *parts = (choice if is_own(choice) else None for choice in chosen)
        options = cls(decoder, settings.prior, *parts)
        if options.prior is not None or options.rows is not None:  # refuse now what does not fit
            options.receiver().prepare(settings.setup())
        return options

    @property
    def costly(self) -> bool:
        """Whether a block may take any time, so that each stream needs a process of its own."""
        code = self.own_decoder, self.thresholds, self.rows
        own_prior = self.prior is not None and is_own(self.prior)
        return own_prior or any(choice is not None for choice in code)

    def receiver(self, trace: bool = False) -> Receiver:
        """Raises InputError if something that is named cannot be loaded."""
        from signloop.decoder.priors.loading import load_prior
        from signloop.decoder.receiver import Receiver
        from signloop.sensing.parts import Parts

        own = None if self.own_decoder is None else load_own(self.own_decoder)
        parts = Parts.load(self.thresholds, self.rows, self.basis)
        return Receiver(own, trace, parts, load_prior(self.prior))


class Limits(NamedTuple):
    """What a server allows its peers. Times are in seconds."""

    streams: int = 64
    costly_streams: int = 4
    patience: float = 300.0  # how long a peer may be silent
    redial: float = 300.0  # how long one whose connection has closed may take to come back
    memory_mb: int = 512  # for each costly stream, beyond what its process needs to start
