"""Spectra with every kind of error, made from a seed."""

import numpy as np
from scipy.linalg import block_diag

import dis_framework as disfw


def measured(seed, binning=None, quantity="differential", unit="pb", **attributes):
    """Its statistical errors are correlated, as after unfolding. "scale" has unequal sides."""
    binning = binning or disfw.Binning.grid(x=[0.01, 0.02, 0.05, 0.1, 0.3])
    rng, count = np.random.default_rng(seed), len(binning)
    values = rng.uniform(5, 20, count)

    def covariance(size):
        mixing = np.eye(count) + rng.normal(0, 0.5 / np.sqrt(count), (count, count))
        return size**2 * mixing @ mixing.T

    up, down = rng.uniform(0.1, 0.3, count), -rng.uniform(0.1, 0.2, count)
    return disfw.Spectrum(
        quantity=quantity,
        unit=unit,
        binning=binning,
        points=binning.centres,
        values=values,
        covariances={
            "data": covariance(0.3),
            "response": covariance(0.1),
            "trigger": np.diag(rng.uniform(0.01, 0.02, count)),
        },
        shifts={
            "luminosity": 0.02 * values,
            "scale": (up - down) / 2,
            f"own {seed}": rng.normal(0, 0.1, count),
        },
        simulation=values * 1.1,
        truth=values * 0.99,
        sides={"scale": (up, down)},
        apart={"simulation": covariance(0.2)},
        **attributes,
    )


def joint_covariance(spectra):
    """Of all rows end to end, written out from the definition."""

    total = block_diag(*(sum(each.covariances.values()) for each in spectra))
    for name in {name for each in spectra for name in each.shifts}:
        shift = np.concatenate([each.shifts.get(name, np.zeros(len(each.values))) for each in spectra])
        total += np.outer(shift, shift)
    return total


def table_with_sources(seed, rows, sources):
    """σ_r on a grid as experiments publish it: diagonal errors, and sources that other seeds share."""
    rng, index = np.random.default_rng(seed), np.arange(rows)
    values = rng.normal(1, 0.02, rows)
    return disfw.Spectrum.at_points(
        {"x": 1e-3 * 1.1 ** (index % 50), "q2": 2 * 1.1 ** (index // 50)},
        values,
        rng.uniform(0.01, 0.02, rows),
        {"noise": 0.01 * values},
        {f"source {number}": rng.normal(0, 0.003, rows) for number in range(sources)},
        quantity="reduced",
    )
