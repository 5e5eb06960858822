"""The one settings model behind the command line, the Python keywords and TOML files.

`--help` imports this, so it loads no numerical library.
"""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from signloop.base.errors import InputError
from signloop.base.model import Model
from signloop.base.units import BitsPerSecond, Hertz, Probability, Seconds
from signloop.channel.methods import DECODERS, OWN, RULES, RuleTraits, traits_of
from signloop.channel.setup import BASES, Sensing, Setup, first_fault
from signloop.sensing.analogue import Analogue

if TYPE_CHECKING:
    from signloop.sensing.parts import Parts

DEFAULT_FRAMES = 100

NameOrFunction = str | Callable[..., Any]

_BUILT_IN = {
    "rows": ("auto", "orthogonal", "sign", "gaussian", "fast"),
    "basis": ("auto", *BASES),
    "thresholds": ("auto", *RULES),
}


def _joined(names: object) -> object:
    return ",".join(map(str, names)) if isinstance(names, list | tuple) else names


class SignalSettings(Model):
    """The signal."""

    channel: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None
    """The column or lead to read, by name or by number from 0."""
    channels: Annotated[str | None, BeforeValidator(_joined)] = None
    """Several of them, each as a stream of its own."""
    sample_rate: Hertz | None = None
    """Samples a second, where the input does not say. The clock assumes 1000."""
    nan_gaps: bool = False
    """Treat NaN samples and unreadable lines as gaps instead of refusing them."""
    synthetic: Literal["sparse", "power-law", "tones", "drifting"] = "sparse"
    """The signal to make where there is no input."""
    sparsity: Annotated[int, Field(ge=0)] = 5
    """Nonzeros in each synthetic frame, K, or the number of tones."""
    decay: Annotated[float, Field(ge=0, le=100)] = 1.5
    """In a power-law frame, the k-th largest sample has size k to the minus this."""
    drift: Probability = 0.1
    """The chance that a drifting nonzero moves between one frame and the next."""
    frames: Annotated[int, Field(ge=1, lt=2**32)] | None = None
    """How many frames: by default all of a recording, or 100 synthetic ones."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Seeds the signal, the rows, the noise and the links."""


class Method(Sensing):
    """Measuring and decoding."""

    basis: Any = "auto"
    """Where the signal is compressible: auto, identity, dct, a wavelet such as db4, or FILE.npy."""
    rows: Any = "auto"
    """auto, orthogonal or sign (±1 chips), gaussian, fast (long frames), FILE.npy, module:name."""
    thresholds: NameOrFunction = Field(
        "auto", description=f"{', '.join(RULES)} or module:name. auto is the best that can run."
    )
    decoder: NameOrFunction = Field("gamp", description=f"{', '.join(DECODERS)} or module:name.")
    prior: Any = None
    """A file from `signloop learn`, a covariance as FILE.npy, or your own as module:name."""


class Network(Model):
    """The link and its timing."""

    link: str | None = None
    """A preset; `signloop links` lists them."""
    delay: Seconds | None = None
    """One-way delay in each direction, such as 20ms."""
    jitter: Seconds | None = None
    """The delay's spread in each direction."""
    loss: Probability | None = None
    """Packets lost in each direction, such as 5%."""
    rate: BitsPerSecond | None = None
    """The rate in each direction, such as 250kbit."""
    uplink: str | None = None
    """Encoder to decoder in netem's words, such as "delay 20ms 5ms loss gemodel 1% 25%"."""
    downlink: str | None = None
    """Decoder to encoder, in the same words."""
    late: Literal["stale", "catch-up", "wait", "interleave"] = "stale"
    """When feedback is late: go on, go on unless it stops, stall, or measure other frames."""
    compare_time: Seconds = 0.0
    """How long a block's comparisons take."""
    decode_time: Literal["measured"] | Seconds = 0.0
    """The decoder's time for a packet on the simulated clock: a fixed time, or measured."""


class Scoring(Model):
    """Scoring."""

    warm_up: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Frames at the start that are left out of the scores."""
    compare: bool = False
    """Also run delta modulation, sigma-delta and a SAR converter, on as many comparisons."""


class Settings(Scoring, Network, Analogue, Method, SignalSettings):
    """Everything that decides a run's result. Its fields are the options of `signloop run`.

    >>> Settings.of({"frame": 256, "delay": "5ms"})
    Settings(frame=256, delay=0.005)
    """

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("feedback") == "thresholds":
            if given.get("late", "wait") != "wait":
                raise ValueError("--feedback thresholds cannot go on alone; use --late wait")
            given = {**given, "late": "wait"}
        if given.get("feedback") == "none":
            if given.get("late", "stale") != "stale":
                raise ValueError("--feedback none leaves nothing to wait for; use --late stale")
            if given.get("target_snr") is not None:
                raise ValueError("--target-snr ends frames by feedback; leave out --feedback none")
        decoder = given.get("decoder")
        if isinstance(decoder, str) and traits_of(decoder).needs_sparsity:
            given = {"decoder_sparsity": given.get("sparsity"), **given}
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.setup().traits.native and self.prior is not None:
            raise ValueError("this decoder has a prior of its own; use --prior with --decoder gamp")
        if self.channel is not None and self.channels is not None:
            raise ValueError("--channel and --channels both choose channels; give one of them")
        return self

    def __repr_args__(self) -> list[tuple[str, Any]]:
        """Only what differs from the defaults."""
        return [(n, v) for n, v in self if not _is_default(v, Settings.model_fields[n].default)]

    @property
    def channel_names(self) -> list[str] | None:
        """What `channel` or `channels` chose, if anything."""
        if self.channels is None:
            return None if self.channel is None else [self.channel]
        return [name.strip() for name in self.channels.split(",")]

    @property
    def frame_count(self) -> int:
        """How many frames to take of a source that has no end."""
        return self.frames or DEFAULT_FRAMES

    @classmethod
    def of(
        cls, options: Mapping[str, Any], config: Path | str | None = None, also: Iterable[str] = ()
    ) -> Self:
        """Checked settings. `options` take precedence over the TOML file `config`.

        An unknown name is answered with the nearest setting, or the nearest name in `also`.
        """
        given = {**(read_toml(config) if config else {}), **options}
        for name in given:
            if name not in cls.model_fields:
                near = get_close_matches(str(name), [*cls.model_fields, *also], 1)
                cure = f"did you mean {near[0]!r}?" if near else "see `signloop run --help`"
                raise InputError(f"{str(name)[:40]!r} is not a setting; {cure}")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(first_fault(error)) from error

    def own_parts(self) -> Parts:
        """The user's rule, rows and basis, loaded and checked."""
        from signloop.sensing.parts import Parts

        return Parts.load(self.thresholds, self.rows, self.basis)

    def refuse_prior(self) -> None:
        """For an encoder whose decoder is elsewhere."""
        if self.prior is not None:
            raise InputError("a prior stays with the decoder; give --prior to `signloop decoder`")

    def setup(self) -> Setup:
        """What the encoder announces."""
        announced = {name: getattr(self, name) for name in (*Sensing.model_fields, "basis")}
        decoder = OWN if is_own(self.decoder) else str(self.decoder)
        for name, known in _BUILT_IN.items():
            if not is_own(choice := getattr(self, name)) and choice not in known:
                raise InputError(f"--{name} {choice[:40]!r} is unknown; use {', '.join(known)}")
        announced |= {"rows": self.rows, "thresholds": self.thresholds, "decoder": decoder}
        if any(map(is_own, (self.thresholds, self.rows, self.basis))):
            announced |= self.own_parts().announced(self, traits_of(decoder))
        if announced["rows"] == "auto" and not self.fits_dense_rows:
            announced["rows"] = "fast"
        if announced["thresholds"] == "auto":
            announced["thresholds"] = self._best_rule(decoder, announced["rows"])
        if announced["rows"] == "auto":
            # At zero thresholds, ±1 rows cannot tell a large coefficient from a larger one.
            rule = RULES.get(announced["thresholds"], RuleTraits())
            announced["rows"] = "orthogonal" if rule.keeps_amplitude else "gaussian"
        try:
            return Setup(**announced, calibration=self.announced(self))
        except ValidationError as error:
            raise InputError(first_fault(error)) from error

    def _best_rule(self, decoder: str, rows: str) -> str:
        if traits_of(decoder).direction_only:
            return "zero"
        ahead = rows == "fast" or self.feedback == "thresholds" or self.initial_bits
        return "tracking" if traits_of(decoder).native and not ahead else "estimate"


GROUPS = (SignalSettings, Method, Analogue, Network, Scoring)


def _is_default(value: object, default: object) -> bool:
    return isinstance(value, type(default)) and value == default


def is_own(choice: object) -> bool:
    """Whether it is a user's object, or names one, and so is no built-in name."""
    return not isinstance(choice, str) or ":" in choice or choice.endswith(".npy")


def read_seconds(name: str, time: float | str) -> float:
    """A time that is no setting, such as 30 or "2min". `name` is for the error."""
    try:
        seconds: float = TypeAdapter(Seconds).validate_python(time)
    except ValidationError as error:
        raise InputError(f"{name} {time!r} is not a time; give one such as 1.5s") from error
    return seconds


def read_toml(path: Path | str) -> dict[str, Any]:
    """A TOML file's top level, with dashes in its keys as underscores."""
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}") from error
    return {key.replace("-", "_"): value for key, value in table.items()}
