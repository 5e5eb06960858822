"""A user's own rule, rows and basis, which both ends must hold alike.

Each host is given them by its own user. The announcement holds only their digests.
"""

from typing import Any, NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.channel.methods import OWN, OWN_TRACKING, DecoderTraits
from signloop.channel.setup import Sensing, Setup, is_own_basis
from signloop.sensing.bases import OwnBasis, get_basis, own_basis
from signloop.sensing.own_rules import OwnRule
from signloop.sensing.plugins import as_matrix, call, digest, load_object, load_own
from signloop.sensing.settings import is_own

_GRID = 2.0**16  # with a basis's 2⁻³⁰ and a row's length of up to 2⁷, products fit in 53 bits
_USUAL_POWER, _MOST_POWER = 1.3, 4.0  # mean squares this near to 1, of all rows and of each, stand
_NARROWEST = 1 / 8  # with rows that see less of the frame, a lone spike slips past the probes


class OwnRows:
    """A `RowMaker`. It scales rows, since inference takes an entry's square as 1 on average."""

    def __init__(self, given: Any) -> None:
        self._function = given if callable(given) else None
        self._fixed: Floats | None = None
        first = self._given(0) if self._function else as_matrix(given, "your rows")
        self.shape = first.shape
        if self._function and not np.array_equal(first, self._given(0)):
            raise InputError("your rows differ from call to call; seed them by the frame's number")
        powers = np.mean(first * first, axis=1)
        near = 1 / _USUAL_POWER < powers.mean() < _USUAL_POWER
        self.rescaled = not (near and powers.max() < _MOST_POWER)
        if not self._function:
            self._fixed = self._as_applied(first)
        self.digest = digest(self(0), self(1))

    def __call__(self, frame: int) -> Floats:
        return self._as_applied(self._given(frame)) if self._fixed is None else self._fixed

    def narrowness(self, setup: Setup) -> str:
        """What the first frame's rows see too little of, for a decoder of sparse frames; or ""."""
        rows = self(0)
        basis = get_basis(setup.basis if is_own_basis(setup.basis) else "identity", setup.frame)
        if not (seen := rows.any(axis=0)).all():
            return f"none of your rows sees sample {int(seen.argmin())}"
        cosines = get_basis("dct", basis.size).analyse(rows)[:, 1:]  # the level is measured apart
        for what, entries in ("samples", rows), ("tones", cosines), ("atoms", basis.analyse(rows)):
            squares = entries[entries.any(axis=1)] ** 2
            # How many equal entries would be as concentrated: N for signs, N / 3 for Gaussians.
            widths = squares.sum(axis=1) ** 2 / (squares * squares).sum(axis=1)
            if len(widths) and np.median(widths) < _NARROWEST * basis.size:
                return f"your rows each see about {np.median(widths):.0f} of {basis.size} {what}"
        return ""

    def _given(self, frame: int) -> Floats:
        assert self._function
        return as_matrix(call("your rows", self._function, frame), f"your rows for frame {frame}")

    def _as_applied(self, rows: Floats) -> Floats:
        if rows.shape != self.shape:
            raise InputError(f"your rows changed shape from {self.shape} to {rows.shape}; keep one")
        # A running sum has one order on every host.
        powers = np.cumsum(rows * rows, axis=1)[:, -1:] / rows.shape[1]
        if not powers.all():
            raise InputError(f"your row {int(powers.argmin())} is all zero; leave it out")
        rounded: Floats = np.round(rows / (np.sqrt(powers) if self.rescaled else 1) * _GRID) / _GRID
        return rounded


class Parts(NamedTuple):
    """Each is None where the built-in one is used."""

    rule: OwnRule | None = None
    rows: OwnRows | None = None
    basis: OwnBasis | None = None

    @classmethod
    def load(cls, rule: Any = None, rows: Any = None, basis: Any = None) -> Parts:
        """From the values of the settings `thresholds`, `rows` and `basis`."""
        function = None if rule is None else load_own(rule)
        return cls(
            None if function is None else OwnRule(function),
            OwnRows(load_object(rows)) if rows is not None and is_own(rows) else None,
            own_basis(load_object(basis)) if basis is not None and is_own(basis) else None,
        )

    def announced(self, sensing: Sensing, decoder: DecoderTraits) -> dict[str, str]:
        """The fields of a `Setup` that stand for them."""
        self._check_sizes(sensing)
        fields = {}
        if self.rule:
            tracks = self.rule.takes_turns and decoder.native
            fields["thresholds"] = OWN_TRACKING if tracks else OWN
            # With no feedback, a decoder that cannot replay it has no way to say so.
            if self.rule.takes_turns or (self.rule.may_be_replayed and sensing.feedback != "none"):
                fields["rule_digest"] = self.rule.digest
        if self.rows:
            fields |= {"rows": OWN, "rows_digest": self.rows.digest}
        if self.basis:
            fields["basis"] = self.basis.name
        return fields

    def check(self, setup: Setup) -> Parts:
        """Those that an announced stream uses. Raises InputError if it needs one not here."""
        rule = self.rule if self.rule and self.rule.digest == setup.rule_digest else None
        rows = self.rows if setup.rows == OWN else None
        basis = self.basis if is_own_basis(setup.basis) else None
        for option, here, agreed in (
            ("rows", rows, setup.rows != OWN or (rows and rows.digest == setup.rows_digest)),
            (
                "basis",
                basis,
                not is_own_basis(setup.basis) or (basis and basis.name == setup.basis),
            ),
            ("thresholds", self.rule, rule or not setup.rule_digest or setup.feedback != "none"),
        ):
            if not agreed:
                state = "differs from the one here" if here else "is not known here"
                raise InputError(f"the encoder's own --{option} {state}; give both ends the same")
        used = Parts(rule, rows, basis)
        used._check_sizes(setup)
        return used

    def _check_sizes(self, sensing: Sensing) -> None:
        if self.rows and self.rows.shape != (sensing.bits, sensing.frame):
            bits, frame = self.rows.shape
            raise InputError(
                f"your rows are {bits} × {frame}, not {sensing.bits} × {sensing.frame}; "
                f"give --bits {bits} --frame {frame}, or other rows"
            )
        if self.rows and self.rows.rescaled and sensing.full_scale:
            raise InputError(
                "--full-scale is in the units of a row times the signal; "
                "scale each of your rows to a mean square of 1, so that these are clear"
            )
        if self.basis and self.basis.size != sensing.frame:
            size = self.basis.size
            raise InputError(f"your basis is for frames of {size}; give --frame {size}, or another")


NO_PARTS = Parts()
