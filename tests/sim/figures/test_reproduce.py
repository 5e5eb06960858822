from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from signloop.sim.figures.figure import Effort
from signloop.sim.figures.wang_lu import BIHT, DYNAMIC, OURS, Case, measure


@pytest.mark.snippets
def test_the_command_draws_every_figure_with_its_numbers(cli, tmp_path):
    listed = cli("reproduce", "--quick", "--trials", 1, "--jobs", 1, "--output", "a/b").stdout
    folder = tmp_path / "a" / "b"
    assert {tmp_path / line for line in listed.split()} == set(folder.iterdir())
    for name in ("3", "4", "5", "6", "amp"):
        assert imread(folder / f"figure-{name}.png").std() > 0.05
    assert pd.read_csv(folder / "figure-3.csv").shape == (50, 5)
    assert pd.read_csv(folder / "figure-amp.csv").shape == (31, 7)
    for name in "456":
        errors = pd.read_csv(folder / f"figure-{name}.csv").groupby("method").mean_error_db
        assert errors.mean().idxmin() == OURS


def test_an_unusable_folder_is_refused_before_the_work(cli, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot write in" in cli("reproduce", "--output", "file/in", status=1).stderr


def test_every_method_meets_the_same_signal():
    first, *others = (Case(method, 30, 3, 40, 10).run(7).signal for method in (DYNAMIC, BIHT, OURS))
    assert all(np.array_equal(first, other) for other in others)


def test_the_mean_is_over_every_trial_and_in_direction_when_asked():
    cases, steps = [Case(DYNAMIC, 30, 3, bits, 10) for bits in (40, 60)], []
    effort = Effort(12, False, 1, 1, lambda total: nullcontext(steps.append))
    found = measure(cases * 2, effort, on_direction=True)
    runs = [cases[1].run(seed) for seed in range(12, 24)]
    units = np.array([(run.signal, run.reconstruction) for run in runs])
    units /= np.linalg.norm(units, axis=2, keepdims=True)
    errors = np.linalg.norm(units[:, 0] - units[:, 1], axis=1)
    assert found[cases[1]].mean_error_db == pytest.approx(20 * np.log10(errors.mean()), abs=0.01)
    assert sum(steps) == 4
