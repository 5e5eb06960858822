"""The settings that both ends need, which the encoder announces, and their limits."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from signloop.base.model import Model
from signloop.base.units import BitsPerSecond, Decibels
from signloop.channel.calibration import Calibration
from signloop.channel.methods import (
    DECODERS,
    MAX_DENSE_FRAME,
    OWN,
    OWN_RULES,
    RULES,
    DecoderTraits,
    RuleTraits,
    rule_traits,
    traits_of,
)

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5570"
MAX_DENSE_ENTRIES = 2**25
MAX_BLOCKS = 2**16
MAX_WINDOW = 64

_HEX = "[0-9a-f]{16}"
Digest = Annotated[str, Field(pattern=f"^{_HEX}$")]

MULTIPLIES = 9200
"""The default, which leaves room for a last review within a sensor's 10,000."""

BASES = (
    "identity", "dct", "haar", "db2", "db3", "db4", "db6", "db8",
    "sym4", "sym5", "sym6", "sym8", "coif1", "coif2",
)  # fmt: skip


def is_own_basis(name: str) -> bool:
    """A user's basis is named by its digest, so that one name means one matrix everywhere."""
    return bool(re.fullmatch(f"{OWN}-{_HEX}", name))


class Sensing(Model):
    """Settings that the user gives and the encoder announces as they are."""

    frame: Annotated[int, Field(ge=1, le=2**20)] = 100
    """Samples a frame, N."""
    bits: Annotated[int, Field(ge=1, le=2**22)] = 200
    """Bits a frame, M."""
    block: Annotated[int, Field(ge=1)] = 10
    """Bits a block, B. The decoder answers each block."""
    initial_bits: Annotated[int, Field(ge=0)] = 0
    """Bits taken at zero thresholds before the `estimate` rule starts."""
    feedback: Literal["compact", "exact", "thresholds", "none"] = "compact"
    """What the decoder returns: a quantised change, the whole estimate, thresholds or nothing."""
    feedback_rate: BitsPerSecond | None = None
    """A cap on the downlink's mean rate, such as 2kbit."""
    multiplies: Annotated[int, Field(ge=1, le=10**6)] = MULTIPLIES
    """Multiplications a bit that a tracking encoder may spend, as a mean over the frame."""
    target_snr: Decibels | None = None
    """End a frame when the decoder predicts this SNR in dB; --bits is the cap."""
    decoder_sparsity: Annotated[int, Field(ge=1)] | None = None
    """K for the decoders that must be told it: biht, biht-l2 and aop."""
    sweeps: Annotated[int, Field(ge=1, le=1000)] = 5
    """Sweeps of the vb decoder after each block."""
    dac_bits: Annotated[int, Field(ge=2, le=32)] | None = None
    """Bits of the threshold converter, which is ideal by default."""
    full_scale: Annotated[float, Field(ge=1e-30, le=1e30)] | None = None
    """The converter spans ± this value, in the units of a row times the signal."""

    @property
    def blocks(self) -> int:
        """Blocks a frame. The last may be short."""
        return -(-self.bits // self.block)

    @property
    def fits_dense_rows(self) -> bool:
        return self.frame <= MAX_DENSE_FRAME and self.frame * self.bits <= MAX_DENSE_ENTRIES


class Setup(Sensing):
    """Everything that the two ends must agree on, checked to make sense together."""

    basis: str = "auto"
    rows: Literal["sign", "orthogonal", "gaussian", "fast", "own"] = "sign"
    thresholds: str = "tracking"
    decoder: str = "gamp"
    calibration: Calibration | None = None
    rows_digest: Digest | None = None  # of a user's rows
    rule_digest: Digest | None = None  # of a user's rule, if a decoder that has it may replay it

    @property
    def window(self) -> int:
        """How many frames may be open at once. Large frames get fewer, to bound memory."""
        entries = self.frame * self.blocks if self.rows == "fast" else self.frame * self.bits
        return max(2, min(MAX_WINDOW, MAX_DENSE_ENTRIES // (entries + 8 * self.bits)))

    @property
    def traits(self) -> DecoderTraits:
        return traits_of(self.decoder)

    @property
    def rule(self) -> RuleTraits:
        return rule_traits(self.thresholds)

    @property
    def direction_only(self) -> bool:
        """Whether the amplitude is lost, so that frames are scored on direction."""
        return not self.rule.keeps_amplitude or self.initial_bits >= self.bits

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, known, own in (
            ("basis", ("auto", *BASES), is_own_basis(self.basis)),
            ("thresholds", tuple(RULES), self.thresholds in OWN_RULES),
            ("decoder", tuple(DECODERS), self.decoder == OWN),
        ):
            value = getattr(self, name)
            if value not in known and not own:
                raise ValueError(f"--{name} {value[:40]!r} is unknown; use {', '.join(known)}")
        fault = self._size_fault() or self._pairing_fault()
        if fault:
            raise ValueError(fault)
        return self

    def _size_fault(self) -> str | None:
        if self.block > self.bits:
            return f"--block {self.block} is more than --bits {self.bits}; lower it or raise --bits"
        if self.blocks > MAX_BLOCKS:
            return f"a frame may have {MAX_BLOCKS} blocks, not {self.blocks}; raise --block"
        if self.initial_bits > self.bits:
            return f"--initial-bits {self.initial_bits} is more than --bits {self.bits}; lower it"
        if (self.decoder_sparsity or 0) > self.frame:
            return f"the decoder's sparsity is more than --frame {self.frame}; lower it"
        if self.rows != "fast" and not self.fits_dense_rows:
            return (
                f"{self.rows} rows allow --frame up to {MAX_DENSE_FRAME} and frame × bits up to "
                f"{MAX_DENSE_ENTRIES}; use a shorter frame or --rows fast"
            )
        if self.rows == "fast" and self.frame * self.blocks > 4 * MAX_DENSE_ENTRIES:
            return f"fast rows allow frame × blocks up to {4 * MAX_DENSE_ENTRIES}; raise --block"
        return None

    def _pairing_fault(self) -> str | None:
        rule, decoder = self.thresholds, self.decoder
        if (self.dac_bits is None) != (self.full_scale is None):
            return "--dac-bits and --full-scale describe one converter; give both"
        if self.calibration and (misfit := self.calibration.misfit(self.frame, self.dac_bits)):
            return misfit
        if self.traits.direction_only and self.rule.keeps_amplitude:
            return f"{decoder} recovers only a direction, from signs; use --thresholds zero"
        if self.traits.needs_sparsity and self.decoder_sparsity is None:
            return f"{decoder} must be told the number of nonzeros; add --decoder-sparsity K"
        if self.rule.tracks and not self.traits.has_variances:
            return f"{rule} needs variances, which this decoder lacks; use --thresholds estimate"
        if self.rows == "fast" and self.rule.reads_rows:
            return "this rule reads each row, which fast rows avoid; use --thresholds estimate"
        if self.rows == "fast" and not self.traits.native:
            return "this decoder needs a dense matrix; use --rows sign or --decoder gamp"
        if self.rows == "fast" and is_own_basis(self.basis):
            return "a basis of your own has no fast transform; use --rows sign"
        if self.feedback == "thresholds" and not self.rule.delegates:
            return "--feedback thresholds sends a whole block's ahead; use --thresholds estimate"
        if self.initial_bits and not self.rule.delegates:
            return "--initial-bits belongs to the paper's rule; add --thresholds estimate"
        if self.multiplies != MULTIPLIES and not self.rule.tracks:
            return "--multiplies paces an encoder that tracks; use --thresholds tracking"
        if self.target_snr is not None and not self.traits.native:
            return "--target-snr needs a decoder that predicts its SNR; use --decoder gamp"
        return None


def first_fault(error: ValidationError) -> str:
    """One line that names the setting at fault, as its option."""
    fault = error.errors()[0]
    reason = fault["msg"].removeprefix("Value error, ")
    if not fault["loc"]:
        return reason
    option = "--" + str(fault["loc"][0])[:40].replace("_", "-")
    if fault["type"] == "extra_forbidden":
        return f"{option} is not a setting; see `signloop run --help`"
    return f"{option} {repr(fault['input'])[:40]}: {reason[0].lower()}{reason[1:]}"
