import hist
import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.config.bin_settings import binning_from
from dis_framework.measure.spectra.cross_section import intersection
from dis_framework.model.cut import Cut

PDG = {"values": [211, -211, 321]}
BINNINGS = [{"pdg": PDG}, {"z": [0, 1, 3], "pdg": PDG}, {"pdg": PDG, "charge": {"values": [0, 1]}}]


def test_a_histogram_is_looked_up_by_the_value_of_a_category():
    binning = binning_from({"z": [0, 1, 3], "pdg": PDG})
    histogram = binning.to_hist(binning.centres.sum(axis=1), np.ones(6))
    assert isinstance(histogram.axes["pdg"], hist.axis.IntCategory)
    assert histogram[{"z": 2j, "pdg": hist.loc(-211)}].value == -209
    assert histogram[{"z": 0.5j, "pdg": hist.loc(321)}].value == 321.5


@pytest.mark.parametrize("bins", BINNINGS)
def test_a_response_with_categories_comes_back_from_its_histogram(bins):
    binning = binning_from(bins)
    count = len(binning)
    cells, misses = np.pad(1e4 * np.eye(count) + 100, 1), np.pad(np.full(count, 5e3), 1)
    response = disfw.Response(binning, binning, disfw.Counts(cells, cells), disfw.Counts(misses, misses))
    reco, truth = ([f"{level}_{name}" for name in bins] for level in ("reco", "truth"))
    again = disfw.Response.from_hist(response.hist, reco, truth)
    assert again.truth == again.reco == binning
    true = 1000 * np.arange(1.0, count + 1)
    data = cells[1:-1, 1:-1] @ (true / (1.5e4 + 100 * count))
    unfolded = disfw.unfold(binning.to_hist(data, data), again, "tikhonov", tau=0)
    np.testing.assert_allclose(unfolded.values, true)
    others = binning_from(bins | {"pdg": {"values": [211, -211, 2212]}})
    with pytest.raises(disfw.InputError, match=r"IntCategory of \[-211, 211, 321\]"):
        disfw.unfold(others.to_hist(data, data), response)


def test_a_phase_space_keeps_the_values_of_its_cuts():
    region = intersection({"n": Cut.among([2, 4, 6]), "y": (0, 1)}, {"n": (3, 9), "y": Cut((0.1, 2), True)})
    assert [Cut.of(cut).describe(name) for name, cut in region.items()] == ["n = 4 or 6", "0.1 ≤ y < 1"]
    assert (Cut.among([1, 2, 3]) & Cut.among([3, 1])).values == (1, 3)
