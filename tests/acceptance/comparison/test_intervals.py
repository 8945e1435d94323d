"""With the true fall exactly at the margin, an accept and a reject must each have at most a 5% chance."""

import random
from collections import Counter
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.optional import need_module
from tracegrade.acceptance.comparison.estimates import verdict
from tracegrade.acceptance.comparison.intervals import Sample, effective_sample, paired, unpaired, weighted

MARGINS = [0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3]


def binomial(size, rate):
    return [comb(size, count) * rate**count * (1 - rate) ** (size - count) for count in range(size + 1)]


def worst_error(weighted_estimates, margin):
    chances = Counter()
    for chance, estimate in weighted_estimates:
        chances[verdict(estimate, margin)] += chance
    return max(chances["accept"], chances["reject"])


@pytest.mark.parametrize(("old", "new"), [(1, 1), (5, 5), (10, 10), (20, 20), (40, 40), (10, 60), (200, 3)])
def test_two_samples_by_exact_enumeration(old, new):
    estimates = {(a, b): unpaired(Sample(old, a), Sample(new, b)) for a in range(old + 1) for b in range(new + 1)}
    for margin in MARGINS:
        for rate in (1, 0.995, 0.98, 0.958, 0.9, 0.8, 0.6, 0.52, 0.3):
            before, after = binomial(old, rate), binomial(new, rate - margin)
            assert worst_error(((before[a] * after[b], it) for (a, b), it in estimates.items()), margin) <= 0.05


@pytest.mark.parametrize("size", [1, 2, 3, 5, 10, 20, 40, 60])
def test_pairs_by_exact_enumeration(size):
    outcomes = [(up, down) for up in range(size + 1) for down in range(size + 1 - up)]
    estimates = {(up, down): paired(Sample(size, up, down)) for up, down in outcomes}
    ways = {(up, down): comb(size, up) * comb(size - up, down) for up, down in outcomes}
    for margin in MARGINS:
        for fixing in (0, 0.002, 0.01, 0.05, 0.15, 0.3, (1 - margin) / 2):
            regressing, same = fixing + margin, max(0, 1 - 2 * fixing - margin)
            chances = (ways[u, d] * fixing**u * regressing**d * same ** (size - u - d) for u, d in outcomes)
            assert worst_error(zip(chances, estimates.values(), strict=True), margin) <= 0.05


@pytest.mark.parametrize("size", [140, 161, 240, 500, 1000])
def test_a_perfect_baseline_by_exact_enumeration(size):
    chances = binomial(size, 0.02)[:80]
    assert worst_error(((it, paired(Sample(size, 0, down))) for down, it in enumerate(chances)), 0.02) <= 0.05
    samples = ((it, unpaired(Sample(size, size), Sample(size, size - down))) for down, it in enumerate(chances))
    assert worst_error(samples, 0.02) <= 0.05


def passes(rng, size, rate, together):
    """With the chance `together`, the source passes or fails as a whole."""
    if rng.random() < together:
        return size * (rng.random() < rate)
    return sum(rng.random() < rate for _ in range(size))


@pytest.mark.parametrize("sizes", [[10] * 4, [5] * 30, [1, 1, 2, 3, 20] * 8], ids=["few", "many", "uneven"])
@pytest.mark.parametrize("rate", [1, 0.97, 0.7])
@pytest.mark.parametrize("together", [1, 0.3])
def test_sources_by_simulation(sizes, rate, together):
    rng, rounds, margin = random.Random(1), 500, 0.1
    as_pairs, as_samples = [], []
    for _ in range(rounds):
        old = [Sample(size, passes(rng, size, rate, together)) for size in sizes]
        new = [Sample(size, passes(rng, size, rate - margin, together)) for size in sizes]
        changes = (
            Sample(a.size, max(0, b.ones - a.ones), max(0, a.ones - b.ones)) for a, b in zip(old, new, strict=True)
        )
        as_pairs.append((1 / rounds, paired(effective_sample(Counter(changes), -1))))
        as_samples.append((1 / rounds, unpaired(effective_sample(Counter(old), 0), effective_sample(Counter(new), 0))))
    simulation_error = 2 * (0.05 * 0.95 / rounds) ** 0.5
    assert max(worst_error(as_pairs, margin), worst_error(as_samples, margin)) <= 0.05 + simulation_error


@pytest.mark.parametrize(("pairs", "others"), [(10, 10), (60, 4), (6, 20)])
def test_pairs_with_two_samples_by_exact_enumeration(pairs, others):
    of_pairs = [paired(Sample(pairs, 0, down)) for down in range(pairs + 1)]
    counts = range(others + 1)
    of_others = {(a, b): unpaired(Sample(others, a), Sample(others, b)) for a in counts for b in counts}
    estimates = {
        (down, a, b): weighted([(pairs, first), (others, second)])
        for down, first in enumerate(of_pairs)
        for (a, b), second in of_others.items()
    }
    for margin in MARGINS:
        for rate in (1, 0.95, 0.6):
            downs, before, after = binomial(pairs, margin), binomial(others, rate), binomial(others, rate - margin)
            chances = ((downs[down] * before[a] * after[b], it) for (down, a, b), it in estimates.items())
            assert worst_error(chances, margin) <= 0.05


@given(st.lists(st.integers(0, 10**6), min_size=4, max_size=4))
def test_an_interval_holds_its_estimate_and_mirrors_when_the_sides_swap(counts):
    a, b, c, d = counts
    old, new = Sample(a + b + 1, a), Sample(c + d + 1, c + 1)
    for one, other in [
        (unpaired(old, new), unpaired(new, old)),
        (paired(Sample(a + b + c + 1, a, b)), paired(Sample(a + b + c + 1, b, a))),
    ]:
        assert -1 <= one.low <= one.change <= one.high <= 1
        assert (one.low, one.high) == pytest.approx((-other.high, -other.low), abs=1e-6)


@pytest.mark.parametrize(("size", "down"), [(40, 6), (100, 0), (100, 10), (200, 1), (1000, 30)])
def test_pairs_that_only_regress_have_nearly_scipys_exact_bound(size, down):
    exact = need_module("scipy.stats").binomtest(down, size).proportion_ci(0.9, "exact").high
    assert exact <= -paired(Sample(size, 0, down)).low <= 1.09 * exact


@pytest.mark.parametrize("counts", [(900, 1000, 850, 1000), (480, 500, 1700, 2000), (5000, 10000, 5100, 10000)])
def test_two_samples_agree_with_statsmodels(counts):
    a, old, b, new = counts
    library = need_module("statsmodels.stats.proportion")
    low, high = library.confint_proportions_2indep(b, new, a, old, method="newcomb", alpha=0.1)
    ours = unpaired(Sample(old, a), Sample(new, b))
    assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.07 * (high - low))
    assert ours.high - ours.low >= high - low


def test_pairs_decide_between_statsmodels_exact_mcnemar_test_and_its_mid_p_form():
    mcnemar = need_module("statsmodels.stats.contingency_tables").mcnemar
    for up in range(15):
        for down in range(up + 1, 30):
            exact = mcnemar([[100, down], [up, 0]]).pvalue / 2
            mid_p = exact - binomial(up + down, 0.5)[up] / 2
            rejects = paired(Sample(100 + up + down, up, down)).high < 0
            assert mid_p < 0.05 if rejects else exact > 0.035


def test_the_effective_size_agrees_with_statsmodels_cluster_robust_error():
    ols, rng = need_module("statsmodels.regression.linear_model").OLS, random.Random(2)
    sources = [Sample(size, passes(rng, size, 0.8, 0.4)) for size in rng.choices(range(1, 10), k=800)]
    rows = [(group, int(at < it.ones)) for group, it in enumerate(sources) for at in range(it.size)]
    groups, values = map(list, zip(*rows, strict=True))
    fit = ols(values, [1] * len(values)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    ours = effective_sample(Counter(sources), 0)
    assert (ours.mean * (1 - ours.mean) / ours.size) ** 0.5 == pytest.approx(fit.bse[0], rel=0.02)
