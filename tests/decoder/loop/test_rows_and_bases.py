import numpy as np
import pytest

from signloop.channel.setup import BASES, Setup
from signloop.sensing.bases import get_basis
from signloop.sensing.rows import DenseRows, FastRows


@pytest.mark.parametrize("size", [1, 2, 7, 100, 257])
@pytest.mark.parametrize("name", BASES)
def test_every_basis_is_orthonormal_at_any_length(name, size):
    basis = get_basis(name, size)
    atoms = basis.synthesise(np.eye(size))
    np.testing.assert_allclose(atoms @ atoms.T, np.eye(size), atol=1e-9)
    np.testing.assert_allclose(basis.analyse(atoms), np.eye(size), atol=1e-9)


@pytest.mark.parametrize("kind", ["sign", "orthogonal", "gaussian"])
def test_rows_are_white_and_new_in_each_frame(kind):
    setup = Setup(frame=40, bits=4000, rows=kind)
    both = np.hstack([DenseRows(setup, 5, frame).matrix for frame in (0, 1)])
    np.testing.assert_allclose(both.T @ both / 4000, np.eye(80), atol=0.08)
    assert abs(both.mean()) < 0.01


@pytest.mark.parametrize(
    ("size", "order"), [(1, 4), (4, 4), (5, 8), (16, 20), (32, 32), (100, 104), (256, 264)]
)
def test_each_pass_of_orthogonal_rows_is_a_tight_frame_of_chips(size, order):
    setup = Setup(frame=size, bits=2 * order + 1, block=1, rows="orthogonal")
    matrix = DenseRows(setup, 3, 7).matrix
    assert set(matrix.ravel()) == {-1, 1}
    for rows in np.split(matrix[:-1], 2):
        np.testing.assert_array_equal(rows.T @ rows, order * np.eye(size))
    if size == order:
        assert matrix.sum(axis=1).all()
    if size > 5:  # a constant column would be taken for the comparator's offset
        assert np.abs(matrix[:order].mean(axis=0)).max() < 0.9


@pytest.mark.parametrize("name", ["identity", "dct", "db4"])
def test_features_act_on_coefficients_as_rows_do_on_samples(name):
    setup = Setup(frame=30, bits=700)
    rows, coefficients = DenseRows(setup, 1, 2), np.random.default_rng(0).standard_normal(32)
    for count in (10, 300, 700):  # filled in piece by piece, as in a stream
        features = rows.features(name, count)
    levels = rows.matrix @ get_basis(name, 30).frame(coefficients) + coefficients[-1]
    np.testing.assert_allclose(features @ coefficients, levels, atol=1e-12)
    np.testing.assert_array_equal(features, DenseRows(setup, 1, 2).features(name))


def test_fast_rows_are_signs_with_a_true_adjoint():
    rows = FastRows(Setup(frame=13, bits=40, rows="fast", thresholds="estimate"), 1, 2)
    matrix = np.column_stack([rows.apply(unit, 0, 40) for unit in np.eye(13)])
    assert set(matrix.ravel()) == {-1, 1}
    values = np.random.default_rng(0).standard_normal(35)
    np.testing.assert_allclose(rows.adjoint(values), values @ matrix[:35])
    np.testing.assert_allclose(rows.apply(values[:13], 11, 37), matrix[11:37] @ values[:13])
