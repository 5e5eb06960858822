"""Feedback that is lost or late must help where it can, and do no harm where it cannot."""

import numpy as np
import pytest

import signloop

pytestmark = pytest.mark.accuracy


@pytest.mark.parametrize(("loss", "most_db"), [("5%", 3), ("20%", 9)])
def test_a_lost_correction_is_replaced_at_once(loss, most_db):
    sizes = {"sparsity": 20, "bits": 400, "frames": 30, "seed": 21}
    whole, lossy = (np.median(signloop.simulate(loss=p, **sizes).snr_db) for p in (0, loss))
    assert lossy > whole - most_db


def test_a_late_correction_does_not_undo_more_than_it_gains():
    sizes = {"frame": 500, "sparsity": 25, "bits": 1000, "block": 25, "frames": 10, "seed": 22}
    late, too_late = (np.median(signloop.simulate(delay=d, **sizes).snr_db) for d in (0.1, 0.6))
    assert late > too_late - 10


@pytest.mark.parametrize("link", [{"delay": "12ms"}, {"link": "ble"}], ids=str)
def test_a_chance_leader_does_not_take_the_encoder_from_its_basis(link):
    first = [signloop.simulate(frames=1, seed=seed, **link).snr_db[0] for seed in range(20)]
    assert np.median(first) > 110


def test_a_first_frame_of_many_nonzeros_is_corrected_as_later_ones_are():
    runs = (signloop.simulate(sparsity=20, bits=400, frames=1, seed=seed) for seed in range(8))
    assert np.median([run.snr_db[0] for run in runs]) > 78
