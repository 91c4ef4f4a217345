"""Regularisation never ties one category to another, where the detector keeps them apart."""

import numpy as np
import pytest
from unfolding_cases import counts, smeared

import dis_framework as disfw

ONE = smeared(6, 12, width=0.12)
CHARGES = [-1, 0, 1]  # whose boxes touch
SMOOTHING = [
    ("tikhonov", {"tau": 0.01, "area": False, "regularisation": "curvature"}),
    ("tikhonov", {"tau": 0.01, "area": False, "regularisation": "derivative"}),
    ("poisson", {"tau": 0.01}),
    ("svd", {"k": 2}),
]


def by_charge(with_x):
    cells = ONE.migrations.values[1:-1, 1:-1]
    reco, truth = (bins.with_category("charge", CHARGES) for bins in (ONE.reco, ONE.truth))
    if not with_x:
        cells = cells.sum(keepdims=True)
        reco = truth = truth.select(np.arange(3) * len(ONE.truth)).projected(["charge"])
    cells = np.pad(np.kron(np.eye(3), cells), 1)
    return disfw.Response(reco, truth, counts(cells), counts(np.zeros(len(truth) + 2)))


@pytest.mark.parametrize("with_x", [True, False])
@pytest.mark.parametrize(("method", "options"), SMOOTHING)
def test_data_of_one_category_move_no_other(method, options, with_x):
    response = by_charge(with_x)
    data = counts(response.fold(response.generated) / 100)
    influence = disfw.unfold(data, response, method, **options).influence
    charge = response.truth.centres[:, -1]
    assert abs(influence[charge[:, None] != charge]).max() < 1e-9
    assert influence.diagonal().min() > 0.01


def test_a_proposed_binning_keeps_its_categories():
    assert disfw.propose_binning(by_charge(True), purity=0.6).categories == {"charge"}
    response = by_charge(False)
    mixed = counts(np.pad(1e3 * np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]]), 1))
    proposed = disfw.propose_binning(
        disfw.Response(response.reco, response.truth, mixed, response.misses), 0.9
    )
    assert proposed.centres.tolist() == [[1]]
