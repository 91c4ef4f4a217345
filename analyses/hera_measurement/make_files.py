"""Write the files that analysis.toml reads. All are simulated, the "data" too."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dis_framework as disfw
from dis_plugins.simulation.gaussian import GaussianDetector

BEAMS, Q2_MIN = "27.6x920", 100
COLUMNS = ("lepton_energy", "lepton_theta", "lepton_phi", "hfs_sigma", "hfs_pt")
WIDTHS = ("energy_stochastic", "energy_constant", "sigma_stochastic", "pt_stochastic")
FAKES = 0.1  # before any cut, for each signal event


class Period(NamedTuple):
    luminosity: float  # in pb⁻¹
    simulated: int  # events, on purpose out of proportion to that
    detector: GaussianDetector
    dead: float  # the share of the azimuth in which no lepton is found


PERIODS = {
    2006: Period(30, 600_000, GaussianDetector(), 0.0),
    2007: Period(60, 400_000, GaussianDetector(sigma_stochastic=0.45, pt_stochastic=0.45), 0.15),
}


def simulation(period: Period, count: int, seed: int) -> disfw.Events:
    events = disfw.simulate(count, BEAMS, q2_min=Q2_MIN, detector=period.detector, seed=seed)
    side = events.measured
    is_dead = abs(side["lepton_phi"]) < np.pi * period.dead
    lepton = {name: np.where(is_dead, np.nan, side[name]) for name in COLUMNS[:3]}
    return events.with_columns(**lepton, lepton_charge=np.full(count, -1.0))


def data(period: Period, luminosity: float, seed: int) -> disfw.Events:
    """Events with no truth, from a detector that is not quite the simulation's."""
    rng = np.random.default_rng(seed)
    wider = replace(period.detector, **{name: 1.2 * getattr(period.detector, name) for name in WIDTHS})
    expected = luminosity * simulation(period, 100_000, seed).origin.cross_section
    signal, fakes = rng.poisson(expected), rng.poisson(FAKES * expected)
    side = simulation(period._replace(detector=wider), signal + fakes, seed).measured
    columns = {name: side[name].copy() for name in (*COLUMNS, "lepton_charge")}

    # The last events stand for photoproduction: they lack some E − p_z, and have either charge.
    kept = rng.uniform(0.6, 1, fakes)
    for name in ("lepton_energy", "hfs_sigma", "hfs_pt"):
        columns[name][signal:] *= kept
    columns["lepton_charge"][signal:] = rng.choice([-1, 1], fakes)

    columns["lepton_energy"] *= 1.015 + 0.01 * np.tanh((columns["lepton_theta"] - 2.5) / 0.3)
    columns["hfs_sigma"] *= 0.96
    columns["hfs_pt"] *= 0.97

    efficiency = np.interp(columns["lepton_energy"], [10, 30], [0.85, 0.97])
    is_triggered = rng.random(signal + fakes) < efficiency
    return disfw.Events.from_columns(BEAMS, **{name: each[is_triggered] for name, each in columns.items()})


def write(folder: Path, share: float = 1.0) -> None:
    """`share` scales the size of every sample, and with it the luminosities."""
    folder.mkdir(exist_ok=True)
    for year, period in PERIODS.items():
        disfw.write(folder / f"mc-{year}.root", simulation(period, round(share * period.simulated), year))
        disfw.write(folder / f"data-{year}.root", data(period, share * period.luminosity, year + 100))


if __name__ == "__main__":
    write(Path(__file__).parent / "files")
