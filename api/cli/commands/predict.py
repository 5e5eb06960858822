"""`signloop predict`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from signloop.channel.methods import RULES, predictable_rules
from signloop.cli.options import Sectioned, config_option, given, json_option, with_settings
from signloop.cli.report import decibels, print_json, print_table

if TYPE_CHECKING:
    from signloop.decoder.theory.prediction import Prediction

_SETTINGS = (
    "frame", "sparsity", "bits", "block", "initial_bits", "feedback", "noise", "flips",
    "sample_rate", "delay", "late", "compare_time", "decode_time",
)  # fmt: skip
_MOST_ROWS = 40


@with_settings(_SETTINGS)
@click.command("predict", cls=Sectioned)
@click.option("--target-snr", metavar="DB", help="Also find the bits a frame that reach this SNR.")
@click.option("--thresholds", metavar="RULE", help=f"{predictable_rules('or')}; as for `run`.")
@click.option("--late-blocks", type=int, help="How late feedback is, in place of --delay.")
@json_option
@config_option
def command(as_json: bool, config: Path | None, **options: Any) -> None:
    """Predict the SNR of sparse frames from state evolution.

    It gives the median frame of a long stream. It is least sure with late feedback, or none.
    """
    from signloop.decoder.theory.prediction import predict

    prediction = predict(config=config, **given(options))
    bits, snr_db = prediction.bits_by_block.tolist(), prediction.snr_db_by_block.tolist()
    if as_json:
        print_json({**asdict(prediction), "bits_by_block": bits, "snr_db_by_block": snr_db})
        return
    shown = range(len(bits) - 1, -1, -len(bits) // _MOST_ROWS)[::-1]
    print_table(
        [(f"{i + 1:,}", f"{bits[i]:,}", decibels(snr_db[i])) for i in shown],
        ("Block", "Bits", "SNR"),
    )
    click.echo()
    print_table(_summary_rows(prediction))


def _summary_rows(prediction: Prediction) -> Iterator[tuple[str, str]]:
    on_direction = "" if RULES[prediction.thresholds].keeps_amplitude else " (on direction only)"
    yield "Thresholds", prediction.thresholds
    yield "Feedback", prediction.feedback
    if prediction.feedback != "none":
        yield "Blocks late", f"{prediction.late_blocks:,}"
    yield "SNR", decibels(prediction.snr_db) + on_direction
    yield "Counting limit", decibels(prediction.limit_db)
    if prediction.target_snr is not None:
        needed = prediction.bits_needed
        answer = f"{needed:,}" if needed else "out of reach; lower the target, noise or delay"
        yield f"Bits for {decibels(prediction.target_snr)}", answer
