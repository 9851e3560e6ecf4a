"""Whatever pieces a map is held in, it acts as the dense matrix that the same operations give."""

import numpy as np
import pytest
from scipy import sparse

import kktlab
from kktlab.model import Builder
from kktlab.model.affine import Affine
from kktlab.model.affine.products import pattern, symmetric_product

WIDTH = 130


def random_map(rng, depth, exact):
    """An `Affine`, and `[A b]` for it. The numbers are small integers, so that nothing rounds."""

    def numbers(*shape):
        return rng.choice([-2.0, -1.0, 1.0, 3.0, *[0.0] * rng.integers(2)], shape)

    if not depth:
        start, size = int(rng.integers(20)), int(rng.choice([1, 3, 100]))
        cols = slice(start, start + size) if rng.random() < 0.7 else rng.integers(WIDTH, size=size)
        return Affine.select(cols, exact=exact), np.eye(WIDTH + 1)[cols]
    x, M = random_map(rng, depth - 1, exact)
    match rng.integers(9):
        case 0:
            factor = numbers(x.size) if rng.random() < 0.5 else float(numbers(1)[0])
            return x * factor, (M.T * factor).T
        case 1:
            shift = numbers(x.size)
            return x + shift, M + np.outer(shift, np.eye(WIDTH + 1)[-1])
        case 2:
            index = rng.permutation(x.size) if rng.random() < 0.5 else rng.integers(x.size, size=3)
            return x.take(index), M[index]
        case 3:
            start = int(rng.integers(x.size))
            stop = int(rng.integers(start, x.size)) + 1
            return x.between(start, stop), M[start:stop]
        case 4:
            return x.sum(), M.sum(axis=0, keepdims=True)
        case 5:
            others = [random_map(rng, depth // 2, exact) for _ in range(rng.choice([1, 5]))]
            maps, matrices = zip((x, M), *others, strict=True)
            whole = Affine.stack(maps)
            if rng.random() < 0.3:
                return whole.between(x.size, whole.size), np.vstack(matrices[1:])
            return whole, np.vstack(matrices)
        case 6:
            y, N = random_map(rng, depth - 1, exact)
            left = numbers(x.size, y.size)
            return x - y.premultiply(left), M - left @ N
    left = numbers(rng.choice([1, 3, 50]), x.size)
    storage = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array][rng.integers(4)]
    return x.premultiply(storage(left)), left @ M


@pytest.mark.parametrize("seed", range(300))
def test_products_and_entries_are_the_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    x, M = random_map(rng, seed % 5, exact=False)
    A, b = M[:, :-1], M[:, -1]
    z, s = (rng.integers(-3, 4, size).astype(float) for size in (WIDTH, x.size))
    np.testing.assert_array_equal(x(z), A @ z + b)
    np.testing.assert_array_equal(x.adjoint(s, np.ones(WIDTH)), 1 + s @ A)
    np.testing.assert_array_equal(x.matrix(np.arange(WIDTH), dense=True), A)
    np.testing.assert_array_equal(x.enclose(z, z), [A @ z + b] * 2)
    assert set(np.flatnonzero(A.any(axis=0))) <= set(x.used) and (x.used < x.width).all()
    # A saved certificate holds the entries and blocks, and must see the same terms.
    saved = Affine(x.const, x.rows, x.cols, x.vals, x.blocks, selects=x.selects)
    np.testing.assert_array_equal(saved(z), x(z))
    for of in (np.abs, np.square, pattern):
        np.testing.assert_array_equal(saved.linear(z, of), x.linear(z, of))
        np.testing.assert_array_equal(*(y.adjoint(s, np.zeros(WIDTH), of) for y in (saved, x)))


@pytest.mark.parametrize("seed", range(40))
def test_exact_maps_stay_exact(seed):
    x, M = random_map(np.random.default_rng(seed), 2, exact=True)
    rows, cols, vals = x.merge().entries
    assert x.const.dtype == object and (vals.dtype == object or not len(vals))
    found = np.zeros(M.shape)
    found[rows, cols], found[:, -1] = vals.astype(float), x.const.astype(float)
    np.testing.assert_array_equal(found, M)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, bad: x * bad,
        lambda x, bad: x * np.array([1, bad]),
        lambda x, bad: x.premultiply(np.array([[1, bad]])),
        lambda x, bad: x.premultiply(np.array([[1, 2], [bad, 3]])),
        lambda x, bad: x.premultiply(np.full((2, 2), 1e200)) * 1e200,
    ],
)
def test_a_coefficient_that_is_not_finite_is_refused(spoil, bad):
    builder = Builder()
    x = builder.variable("x", (2,))
    with np.errstate(all="ignore"), pytest.raises(kktlab.InputError, match="NaN or an infinite"):
        builder.equality("h", spoil(x, bad))
        builder.finish(x.sum())


def test_an_intercepts_long_sum_rounds_little():
    intercept = Affine.select(slice(1, 2)).take(np.zeros(100_000, dtype=np.intp))
    total = intercept.adjoint(np.full(100_000, 0.1), np.zeros(2))
    assert total == pytest.approx([0, 10_000], rel=2e-15, abs=0)
    assert intercept.sum()(np.array([5.0, 2.0])) == 200_000
    assert intercept.sum().adjoint(np.ones(1), np.zeros(2)).tolist() == [0, 100_000]


@pytest.mark.parametrize("size", [1, 2, 4])
def test_operands_of_another_size_are_refused(size):
    x, other = Affine.select(slice(0, 3)), Affine.select(slice(0, size))
    for combine in (
        lambda: x + other,
        lambda: x * np.ones(size),
        lambda: x.premultiply(np.eye(size)),
    ):
        with pytest.raises(kktlab.InputError, match="has 3 rows"):
            combine()


def test_single_precision_factors_are_multiplied_in_double():
    x = Affine.select(slice(0, 2)) * np.full(2, 3, np.float32) * 0.1
    assert x.vals.tolist() == [3 * 0.1] * 2


def test_huge_finite_numbers_are_accepted():
    problem = kktlab.Problem.from_matrices(None, [1e200, 1], [[1e200, 1], [1, 1]], [1e300, 5], lb=0)
    found = kktlab.residuals(
        problem, kktlab.Solution({"x": [0, 0]}, {"A_ub": [0, 0], "lb": [1e200, 1]})
    )
    assert [condition.residual for condition in found.values()] == [0] * 4


@pytest.mark.parametrize("order", ["C", "F"])
def test_half_of_a_large_symmetric_matrix_gives_its_product(order):
    rng = np.random.default_rng(0)
    half, v = rng.integers(-3, 4, (1100, 1100)) * 1.0, rng.integers(-3, 4, 1100) * 1.0
    P = np.array(half + half.T, order=order)
    np.testing.assert_array_equal(symmetric_product(P, v), P @ v)
