import numpy as np
import pytest
from scipy import sparse
from scipy.fft import dct, idct
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import signloop
from signloop import InputError, decode
from signloop.decoder.ep.linear import ExactCoupling, Sites
from signloop.decoder.ep.pooled import PooledCoupling

ROWS, BITS = np.random.default_rng(0).standard_normal((6, 4)), np.array([1, -1, 1, 1, -1, 1])


def snr_db(signal, estimate):
    return 20 * np.log10(np.linalg.norm(signal) / np.linalg.norm(signal - estimate))


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.mark.accuracy
def test_27_db_in_direction_at_zero_thresholds(draw):
    problems = map(draw, range(60))
    assert np.median([snr_db(x, decode(rows, bits)) for x, rows, bits in problems]) > 27


@pytest.mark.parametrize(
    ("distort", "least_db"),
    [
        (lambda rows: rows + 0.9 * np.roll(rows, 1, 1) + 0.8 * np.roll(rows, 2, 1), 20),
        (lambda rows: rows * np.geomspace(1e-6, 1e6, len(rows))[:, None], 23),
        (lambda rows: rows + 1, 20),
        (lambda rows: rows * (np.abs(np.roll(rows, 1, 0)) > 1.5), 10),
    ],
    ids=["correlated", "scaled", "non-zero mean", "mostly zeros"],
)
def test_awkward_rows(draw, distort, least_db):
    problems = [(x, distort(rows)) for x, rows, _ in map(draw, range(7))]
    assert np.median([snr_db(x, decode(rows, rows @ x > 0)) for x, rows in problems]) > least_db


@pytest.mark.accuracy
def test_flips_are_learned(draw):
    problems = [draw(seed, flips=0.05) for seed in range(7)]
    learned, ignored = (
        np.median([snr_db(x, decode(a, t, decoder=name, sparsity=5)) for x, a, t in problems])
        for name in ("ep", "biht")
    )
    assert learned > max(14, ignored + 6)


def test_thresholds_give_the_amplitude_at_any_scale(draw):
    signal, rows, _ = draw(0)
    thresholds = np.random.default_rng(1).standard_normal(200)
    bits = rows @ signal > thresholds
    estimate = decode(rows, bits, thresholds)
    assert snr_db(signal, estimate) > 15
    for gain, size in ((1e-50, 1e100), (1e50, 1e-100)):
        assert snr_db(estimate, decode(gain * rows, bits, gain * size * thresholds) / size) > 40


@pytest.mark.accuracy
def test_thresholds_that_followed_the_signal_give_over_100_db():
    taken = []

    def rule(rows, estimate):
        taken.append((rows, rows @ estimate))
        return taken[-1][1]

    run = signloop.simulate(thresholds=rule, frames=5, bits=240)
    rows, thresholds = (np.concatenate(part) for part in zip(*taken, strict=True))
    frames = run.signal.reshape(5, 100), rows.reshape(5, 240, 100), thresholds.reshape(5, 240)
    found = [snr_db(x, decode(a, a @ x > tau, tau)) for x, a, tau in zip(*frames, strict=True)]
    assert np.median(found) > max(100, np.median(run.snr_db) - 5)


def test_a_large_operator_is_never_made_dense():
    m, n, rng, products = 4096, 8192, np.random.default_rng(0), []
    signs, picks = rng.choice([-1.0, 1.0], n), rng.choice(n, m, replace=False)
    rows = LinearOperator(
        (m, n),
        lambda x: products.append(1) or dct(signs * x, norm="ortho")[picks],
        lambda z: signs * idct(np.bincount(picks, z, n), norm="ortho"),
    )
    signal = unit(rng.standard_normal(n) * (rng.random(n) < 0.01))
    assert snr_db(signal, decode(rows, rows @ signal > 0)) > 22
    assert len(products) < m


def test_pooled_variances_are_the_means_of_the_exact_ones():
    rng = np.random.default_rng(0)
    rows = rng.choice([-1.0, 1.0], (300, 400))
    prior, bits = (Sites(np.full(n, p), rng.standard_normal(n)) for n, p in ((400, 2), (300, 9)))
    exact, pooled = (
        coupling.solve(prior, bits, np.zeros(400))
        for coupling in (ExactCoupling(rows), PooledCoupling(aslinearoperator(rows)))
    )
    covariance = np.linalg.inv(2 * np.eye(400) + 9 * rows.T @ rows / 400)
    assert exact.variance == pytest.approx(covariance.diagonal())
    assert snr_db(exact.move, pooled.move) > 20
    assert pooled.variance[0] == pytest.approx(exact.variance.mean(), rel=0.08)
    assert pooled.row_variance[0] == pytest.approx(exact.row_variance.mean(), rel=0.08)


def test_every_form_of_the_input_gives_one_answer_and_is_left_alone(draw):
    _, rows, bits = draw(0, n=20, k=2, m=40)
    rows.flags.writeable = bits.flags.writeable = False
    expected = decode(rows, bits)
    forms = sparse.csc_matrix, sparse.coo_array, aslinearoperator, np.asfortranarray, list
    for form in forms:
        assert decode(form(rows), bits) == pytest.approx(expected)
    for form in (bits > 0, (bits > 0).astype(np.uint8), bits.astype(int).tolist(), bits[:, None]):
        assert np.array_equal(decode(rows, form, np.zeros(40)), expected)


@pytest.mark.parametrize("name", ["ep", "vb", "biht", "biht-l2", "aop", "rfpi", "ira"])
def test_each_decoder_gives_a_unit_vector_near_the_signal(draw, name):
    signal, rows, bits = draw(0)
    estimate = decode(sparse.csr_array(rows), bits, decoder=name, sparsity=5)
    assert np.linalg.norm(estimate) == pytest.approx(1)
    assert snr_db(signal, estimate) > 10


def test_a_function_gets_plain_arrays():
    found = decode(aslinearoperator(ROWS), BITS > 0, 2, decoder=lambda a, t, tau: (t + tau) @ a)
    assert found == pytest.approx((BITS + 2) @ ROWS)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("threshold", [0, 0.5])
@pytest.mark.parametrize("rows", [[[2]], [[1, 2, 3]], np.ones((9, 4)), np.eye(5, 3), ROWS], ids=len)
def test_degenerate_problems_give_finite_answers(rows, threshold):
    for bits in (np.ones(len(rows)), np.arange(len(rows)) % 2):
        assert np.isfinite(decode(rows, bits, threshold)).all()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"rows": ROWS.T}, "transpose"),
        ({"rows": ROWS[:, 0]}, r"shape \(6,\)"),
        ({"rows": ROWS[:, :0]}, r"shape \(6, 0\)"),
        ({"rows": [[1, 2], [3]]}, "ragged"),
        ({"rows": "rows.npy"}, "not numbers"),
        ({"rows": ROWS * 1j}, "complex"),
        ({"rows": aslinearoperator(ROWS * 1j)}, "complex"),
        ({"rows": sparse.csr_array(ROWS * np.nan)}, "NaN"),
        ({"rows": ROWS * 0}, "all zero"),
        ({"rows": ROWS * 1e200}, "rescale"),
        ({"bits": BITS * 2}, "must be ±1, 0/1 or bool"),
        ({"bits": [1, 0, -1, 1, 1, 1]}, "hold -1, 0, 1"),
        ({"bits": BITS.reshape(2, 3)}, "one a row"),
        ({"bits": np.ma.masked_less(BITS, 0)}, "masked"),
        ({"thresholds": np.ones(4)}, "one a row"),
        ({"thresholds": np.inf}, "infinity"),
        ({"decoder": "lasso"}, "unknown"),
        ({"decoder": None}, "unknown"),
        ({"decoder": "biht"}, "sparsity=K"),
        ({"decoder": "biht", "sparsity": 5}, "from 1 to 4"),
        ({"decoder": "ira", "thresholds": 1}, "zero thresholds only"),
        ({"rows": sparse.eye(10**5), "bits": np.ones(10**5), "decoder": "rfpi"}, "dense matrix"),
        ({"rows": LinearOperator((6, 5000), lambda x: x[:6])}, "rmatvec"),
    ],
)
def test_bad_input_is_refused_with_the_cure(changes, reason):
    with pytest.raises(InputError, match=reason):
        decode(**{"rows": ROWS, "bits": BITS, **changes})
