"""The three studies run, cut down to few frames and seeds."""

import runpy
from pathlib import Path

import joblib
import pytest
from click.testing import CliRunner

from signloop.cli.commands.sweep import command as sweep

pytestmark = pytest.mark.snippets
EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert joblib.cpu_count() == 1

    def run(command, *arguments):
        if isinstance(command, str):
            command = runpy.run_path(str(EXAMPLES / command))["main"]
        result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


def test_the_round_trip_study(invoke, tmp_path):
    changes = "--frames 1 --repeats 1 --delay 0,4ms --delay 8ms --y snr_db --output out"
    invoke(sweep, EXAMPLES / "round_trip.toml", *changes.split(), "--plot", "out/paper.pdf")
    assert len((tmp_path / "out" / "points.csv").read_text().splitlines()) == 1 + 3 * 3 * 3
    assert (tmp_path / "out" / "paper.pdf").read_bytes().startswith(b"%PDF")


def test_the_ecg_study(invoke, tmp_path):
    assert "pcm_mJ" in invoke("ecg_ble.py", "--repeats", 1)
    assert (tmp_path / "ecg_ble.png").stat().st_size


def test_the_lte_study_says_when_its_trace_is_made_up(invoke, tmp_path):
    assert "made-up" in invoke("lte_trace.py", "--seconds", 2)
    (tmp_path / "my trace").write_text("5\n10\n")
    assert "made-up" not in invoke("lte_trace.py", "my trace", "--seconds", 1, "--plot", "own.svg")
    assert "through the trace my trace" in (tmp_path / "own.svg").read_text()
