"""The Gaussian half of expectation propagation: x and z = A x, joined, under Gaussian sites."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse import issparse

from signloop.base.arrays import Floats


class Sites(NamedTuple):
    """Gaussian factors, each by its precision and the slope of its log at the present mean.

    A slope, unlike a mean, loses no digits when the error is 1e-10 of the signal.
    """

    precision: Floats
    slope: Floats

    def moved(self, move: Floats) -> Sites:
        """The same factors, seen from a mean that has changed by `move`."""
        return Sites(self.precision, self.slope - self.precision * move)

    def cavity(self, marginal: Floats) -> tuple[Floats, Floats]:
        """Offset from the present mean, and variance, of each marginal without its own site."""
        variance = marginal / np.maximum(1 - marginal * self.precision, 1e-10)
        return -variance * self.slope, variance

    def log_overlap(self, marginal: Floats) -> float:
        """Σ log ∫ cavity · site, for sites that are 1 at the present mean."""
        offsets, _ = self.cavity(marginal)
        shrinkage = np.maximum(1 - marginal * self.precision, 1e-10)
        return float((np.log(shrinkage) + offsets * self.slope).sum() / 2)


class Marginals(NamedTuple):
    """With H = diag(D) + Aᵀ diag(W) A + pin pinᵀ, for site precisions D (n,) and W (m,)."""

    move: Floats  # H⁻¹ (slopes of x + Aᵀ slopes of z)
    variance: Floats  # diag H⁻¹
    row_variance: Floats  # diag A H⁻¹ Aᵀ
    log_determinant: float  # log |H|


class Coupling(Protocol):
    """A = diag(row_gains) · the caller's rows · diag(1 / column_sizes), with rows of length 1."""

    row_gains: Floats
    column_sizes: Floats

    def apply(self, vector: Floats) -> Floats:
        """A x."""

    def pool(self, variances: Floats) -> Floats:
        """`variances` in as much detail as `solve` can use."""

    def solve(self, prior: Sites, bits: Sites, pin: Floats) -> Marginals:
        """Join the sites on x (n,) with those on z (m,), holding pin·x where it is."""


def densify(rows: Any) -> Floats:
    """An array, sparse matrix or operator as an array, in no more memory than that takes."""
    if isinstance(rows, np.ndarray):
        return rows
    dense = np.empty(rows.shape)
    if issparse(rows):
        rows.toarray(out=dense)
        return dense
    for column in range(rows.shape[1]):
        dense[:, column] = rows.matvec(np.eye(1, rows.shape[1], column).ravel())
    return dense


def reciprocal(sizes: Floats) -> Floats:
    """1 / size, and 0 for an empty row, whose bit then says nothing."""
    return np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)


class ExactCoupling:
    """A variance for each coefficient and row, from a Cholesky factor (Seeger 2008)."""

    def __init__(self, rows: Floats) -> None:
        self.row_gains = reciprocal(np.linalg.norm(rows, axis=1))
        self.column_sizes: Floats = np.ones(rows.shape[1])
        self._rows: Floats = np.multiply(rows, self.row_gains[:, None], order="C")

    def apply(self, vector: Floats) -> Floats:
        return self._rows @ vector

    def pool(self, variances: Floats) -> Floats:
        return variances

    def solve(self, prior: Sites, bits: Sites, pin: Floats) -> Marginals:
        telling = bits.precision > 0
        weighted = np.vstack([self._rows[telling] * np.sqrt(bits.precision[telling, None]), pin])
        precision = weighted.T @ weighted
        # The margin outweighs rounding, so dependent columns cannot break the factorisation.
        np.fill_diagonal(precision, precision.diagonal() * (1 + 1e-12) + prior.precision)
        factor = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)[0]
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        projected = blas.dtrmm(1.0, inverse, self._rows.T, lower=True)
        return Marginals(
            (inverse @ (prior.slope + bits.slope @ self._rows)) @ inverse,
            np.einsum("ij,ij->j", inverse, inverse),
            np.einsum("ij,ij->j", projected, projected),
            -2 * float(np.log(inverse.diagonal()).sum()),
        )
