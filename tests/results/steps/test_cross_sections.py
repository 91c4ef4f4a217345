"""Step 5, from small arrays."""

from dataclasses import replace

import numpy as np
import pytest
from step_cases import counts

import dis_framework as disfw
from dis_framework.results.steps.cross_sections import Conversion, conversion_of, cross_sections
from dis_framework.results.sums.born_level import BornLevel
from dis_framework.results.sums.born_sample import BornSample
from dis_framework.results.sums.conditions import Conditions

BINS = disfw.Binning.grid(x=[0.01, 0.02, 0.05, 0.1], q2=[200, 300])
CONDITIONS = Conditions(disfw.Beams(27.5, 920), luminosity=50)
COUNTS = counts(BINS.select([0, 2]), [400, 900])  # the middle bin is not reported
SIGMA = np.array([400 / 1, 900 / 5]) / 50
THEORY = Conversion(
    BINS,
    BINS.centres,
    to_born=np.array([0.9, 5, 0.8]),
    theory=disfw.theory("allm97"),
    predicted_born=np.array([6.0, 5, 3]),
    predicted_reduced=np.array([0.9, 5, 0.6]),
)


def test_each_level_needs_its_own_factor():
    assert not any(cross_sections(COUNTS, THEORY, replace(CONDITIONS, luminosity=None)))
    without = conversion_of(BINS, BINS.centres, CONDITIONS, "it is not known")
    levels = cross_sections(COUNTS, without, CONDITIONS)
    assert (levels.differential.unit, levels.born) == ("pb/GeV^2", None)
    assert without.notes == ("No Born-level or reduced cross section: it is not known.",)


def test_the_levels_are_products_and_keep_the_relative_errors():
    *levels, predictions = cross_sections(COUNTS, THEORY, CONDITIONS)
    born = SIGMA * [0.9, 0.8]
    for level, values in zip(levels, [SIGMA, born, born / [6, 3] * [0.9, 0.6]], strict=True):
        np.testing.assert_allclose([level.values, level.errors], [values, values / [20, 30]])
    np.testing.assert_allclose(predictions["events"], np.array([6 / 0.9 * 1, 3 / 0.8 * 5]) * 50)


def test_a_projection_lies_on_the_theory_with_its_own_relative_errors():
    levels = cross_sections(COUNTS, THEORY, replace(CONDITIONS, is_projection=True))
    np.testing.assert_allclose([levels.born.values, levels.reduced.values], [[6, 3], [0.9, 0.6]])
    np.testing.assert_allclose(levels.reduced.errors, [0.9 / 20, 0.6 / 30])


@pytest.mark.parametrize("is_projection", [False, True])
def test_a_born_sample_brings_its_statistics_and_drops_bins(is_projection):
    conditions = replace(CONDITIONS, is_projection=is_projection)
    sample = BornSample(["born"], np.array([0.9, np.nan, 0.4]), np.array([0.01, np.nan, 0.02]) ** 2)
    conversion = conversion_of(BINS, BINS.centres, conditions, BornLevel(None, sample=sample))
    assert [passed.tolist() for passed in conversion.tests.values()] == [[1, 0, 1], [1, 0, 0]]
    born = cross_sections(COUNTS, conversion, conditions).born
    covariance = (born.apart if is_projection else born.covariances)["radiative correction"]
    np.testing.assert_allclose(covariance, np.diag(SIGMA * [0.9 * 0.01, 0.4 * 0.02]) ** 2)
    assert np.isfinite(born.errors).all()
