"""`signloop replay`."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from signloop.base.errors import InputError
from signloop.channel.methods import DECODERS
from signloop.cli.options import PATH, given, json_option
from signloop.cli.report import print_json, print_table, score_rows
from signloop.report.progress import progress_bar

if TYPE_CHECKING:
    from signloop.decoder.record.reader import RecordReader


def _frame_range(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{0,18}):(\d{0,18})", text)):
        raise click.BadParameter("write it like 0:100, 100: or :100")
    return slice(*(int(end) if end else None for end in match.groups()))


@click.command("replay")
@click.argument("recording", type=PATH)
@click.option("--output", type=PATH, help="Write the reconstruction: .npy, .csv or .wav.")
@click.option("--decoder", metavar="NAME", help=f"{', '.join(DECODERS)} or module:name.")
@click.option(
    "--basis", metavar="NAME", help="auto, identity, dct, a wavelet such as db4, or FILE.npy."
)
@click.option(
    "--prior", metavar="FILE", help="A file from `signloop learn`, FILE.npy or module:name."
)
@click.option("--rows", metavar="FILE", help="The run's own rows: FILE.npy or module:name.")
@click.option("--decoder-sparsity", metavar="K", type=int, help="For biht, biht-l2 and aop.")
@click.option("--sweeps", metavar="NUMBER", type=int, help="Sweeps of vb after each block.")
@click.option(
    "--export",
    "arrays",
    type=PATH,
    help="Write the rows, bits and thresholds: .npz or .mat. Alone, it decodes nothing.",
)
@click.option(
    "--export-frames",
    "chosen",
    metavar="START:STOP",
    callback=_frame_range,
    help="Export only these frames, counted from 0 and without STOP.",
)
@json_option
def command(
    recording: Path,
    output: Path | None,
    arrays: Path | None,
    chosen: slice | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Decode a recording again, or export its measurements.

    RECORDING is a file made with --record. The decoder's settings default to the live run's.
    """
    from signloop.decoder.record.export import export
    from signloop.decoder.record.reader import RecordReader
    from signloop.files.writers import check_output

    if chosen and not arrays:
        raise InputError("--export-frames chooses what is exported; add --export FILE")
    if output:
        check_output(output, protect=[recording])
    reader = RecordReader(recording)
    summary: dict[str, Any] = {"frames": reader.frame_count, "notes": reader.notes}
    if arrays:
        summary["frames_exported"] = export(reader, arrays, chosen or slice(None), choices["rows"])
    if output or given(choices).keys() - {"rows"} or not arrays:
        summary |= _decode(reader, given(choices), output)
    if as_json:
        print_json(summary)
    else:
        print_table(_rows(summary))
    if reader.damaged_bytes:
        raise InputError(f"{recording} is damaged; what could be read is kept, or copy it again")


def _decode(reader: RecordReader, choices: dict[str, Any], output: Path | None) -> dict[str, Any]:
    from signloop.files.writers import open_writer
    from signloop.replaying import Replayer

    replayer = Replayer(reader, choices)
    with ExitStack() as stack:
        writer = stack.enter_context(open_writer(output, reader.channel)) if output else None
        advance = stack.enter_context(progress_bar("Frames", reader.frame_count))
        for frame, _ in replayer.frames():
            if writer:
                writer.write(frame.samples)
            advance(1)
    return replayer.summary()


def _rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    rows = []
    if "decoder" in summary:
        rows += [*score_rows(summary), ("Decoder", summary["decoder"])]
    if "frames_exported" in summary:
        rows.append(("Exported", f"{summary['frames_exported']:,} of {summary['frames']:,} frames"))
    return rows
