"""Which measurement gives each of Rivet's histograms, and in which units."""

import json
import math
from dataclasses import dataclass, replace

import numpy as np

import dis_framework as disfw
from dis_framework.inputs.published.yoda import LABELS
from dis_framework.measure.spectra.derivation import linear
from dis_framework.results.steps.ratios import multiplicity

NANOBARN, MICROBARN = 1e-3, 1e-6  # per pb


def d(first, last=None):
    return [f"d{n:02}-x01-y01" for n in range(first, (last or first) + 1)]


def y(table, first, last=None):
    return [f"d{table:02}-x01-y{n:02}" for n in range(first, (last or first) + 1)]


@dataclass(frozen=True)
class Tables:
    """A measurement's histograms along its first axis: one for each bin of its second, if it has one."""

    measurement: str
    ids: list  # None for a bin that Rivet lacks
    scale: float = 1.0
    undivided: str | None = None  # an axis by whose widths the histograms are not divided
    per_event: str | None = None  # the measurement of events by which another one of events is divided
    mean_over: str | None = None  # the same entries without their weight
    from_edge_up: bool = False  # whether each bin has those above it too
    masked: int | None = None  # a bin that the data lack, counted from 1

    def spectra(self, outcome_of):
        """By id. `outcome_of` gives a measurement's outcome."""
        outcome = outcome_of(self.measurement)
        if self.mean_over:
            sums = [outcome.events, outcome_of(self.mean_over).events]
            whole = mean(*(map(from_edge_up, sums) if self.from_edge_up else sums))
        elif self.per_event:
            whole = multiplicity(outcome.events, outcome_of(self.per_event).events)
        else:
            whole = outcome.differential if outcome.multiplicity is None else outcome.multiplicity
        if whole is None:
            raise disfw.InputError("the events do not state their cross section; give --cross-section")

        binning, factors = whole.binning, self.scale
        if self.undivided:
            factors = factors * (binning.upper - binning.lower)[:, binning.names.index(self.undivided)]
        if self.scale != 1 or self.undivided:
            whole = whole.converted(whole.quantity, "", factors)  # the unit is that of the paper's table
        parts = [whole]
        if binning.ndim > 1:
            edges = binning.edges[1]
            parts = [whole.where(**{binning.names[1]: middle}) for middle in (edges[:-1] + edges[1:]) / 2]
        if self.masked:
            parts = [part.select(np.arange(len(part.values)) != self.masked - 1) for part in parts]
        if self.from_edge_up:  # Rivet's axis is made of labels
            labels = json.dumps([f"> {edge}" for edge in binning.lower[:, 0]])
            parts = [replace(whole, header={LABELS + binning.names[0]: labels})]
        return {name: part for name, part in zip(self.ids, parts, strict=True) if name}


def mean(weighted, counted):
    """In the bins that have entries."""
    filled = counted.values != 0
    if not filled.any():
        return weighted * np.nan
    return weighted.select(filled) / counted.select(filled)


def from_edge_up(counts):
    binning = replace(counts.binning, upper=np.full_like(counts.binning.upper, math.inf))
    return linear([(counts, np.triu(np.ones((len(binning), len(binning)))))], binning=binning)


TABLES = {
    "H1_1994_I372350": [
        Tables("flow", y(1, 1, 2)),
        Tables("correlation", y(2, 1, 2)),
        Tables("xf_in_w", y(3, 1, 3)),
        Tables("xf", y(3, 4)),
        Tables("xf_pt2", d(4), mean_over="xf_count"),
    ],
    "H1_1997_I445116": [
        Tables("xp", y(1, 1, 2)),
        Tables("xi", y(2, 1, 2)),
        Tables("scaling", d(3, 9)),
        Tables("mean", d(10)),
        Tables("mean_12", d(11)),
        Tables("energy_q", [*d(12), None, *d(13)]),
        Tables("energy_12", d(14, 15)),
        Tables("energy_20", d(16, 19)),
        Tables("count_12", d(20, 21), per_event="events_12"),
        Tables("count_30", d(22, 23), per_event="events_30"),
        Tables("count_100", d(24, 25), per_event="events_100"),
    ],
    "H1_2000_I503947": [
        Tables("flow_2", d(1, 4), masked=3),
        Tables("flow_5", d(5, 8), masked=3),
        Tables("flow_10", d(9, 12), masked=3),
        Tables("flow_20", d(13, 15), masked=3),
        Tables("flow_50", d(16, 17), masked=3),
        Tables("flow_100", d(18, 20)),
        Tables("flow_400", d(21, 23)),
        Tables("flow_1100", d(24)),
        Tables("flow_q2", d(25, 32)),
        Tables("central", d(33)),
        Tables("fragmentation", d(34)),
    ],
    "H1_2006_I699835": [
        Tables("tau_c", d(1, 7), per_event="events", undivided="tau_c"),
        Tables("tau", d(8, 14), per_event="events", undivided="tau"),
        Tables("broadening", d(15, 21), per_event="events", undivided="broadening"),
        Tables("rho", d(22, 28), per_event="events", undivided="hemisphere_rho"),
    ],
    "H1_2009_I810046": [
        Tables("k0s_q2", d(4), NANOBARN),
        Tables("k0s_x", d(5), MICROBARN),
        Tables("k0s_pt", d(6), NANOBARN),
        Tables("k0s_eta", d(7), NANOBARN),
        Tables("lambda_q2", d(8), NANOBARN),
        Tables("lambda_x", d(9), MICROBARN),
        Tables("lambda_pt", d(10), NANOBARN),
        Tables("lambda_eta", d(11), NANOBARN),
    ],
    "H1_2013_I1217865": [
        Tables("soft", d(1)),
        Tables("hard", d(2)),
        Tables("soft_5", d(3, 5)),
        Tables("soft_10", d(6, 8)),
        Tables("soft_20", d(9, 10)),
        Tables("hard_5", d(11, 13)),
        Tables("hard_10", d(14, 16)),
        Tables("hard_20", d(17, 18)),
        Tables("central", d(19)),
        Tables("current", d(20)),
        Tables("central_5", d(21, 23)),
        Tables("central_10", d(24, 26)),
        Tables("central_20", d(27, 28)),
        Tables("current_5", d(29, 31)),
        Tables("current_10", d(32, 34)),
        Tables("current_20", d(35, 36)),
    ],
    "H1_2016_I1496981": [
        Tables("jets", d(1, 8)),
        Tables("dijets", d(9, 16)),
        Tables("trijets", d(17, 24)),
        Tables("high_q2", d(51)),
    ],
    "HERA_2015_I1353667": [
        Tables("pt", d(1), NANOBARN),
        Tables("eta", d(2), NANOBARN),
        Tables("z", d(3), NANOBARN),
        Tables("q2", d(4), NANOBARN),
        Tables("y", d(5), NANOBARN),
    ],
    "ZEUS_2000_I524911": [
        Tables("phi_500", y(1, 1), 180 / math.pi),  # per radian
        Tables("phi_1000", y(1, 2), 180 / math.pi),
        Tables("phi_1500", y(1, 3), 180 / math.pi),
        Tables("phi_2000", y(1, 4), 180 / math.pi),
        Tables("cos_phi", y(2, 1), mean_over="count", from_edge_up=True),
        Tables("cos_2phi", y(2, 2), mean_over="count", from_edge_up=True),
    ],
    "ZEUS_2010_I875006": [
        Tables("q2", d(1)),
        Tables("x", d(2)),
        Tables("mean_et", d(3)),
        Tables("mass", d(4)),
        Tables("eta_star", d(5)),
        Tables("log_xi", d(6)),
        Tables("log_xi_in_q2", d(7, 12), undivided="q2"),
        Tables("mean_et_in_q2", d(13, 18), undivided="q2"),
    ],
    "ZEUS_2023_I2694205": [
        Tables("jets", y(1, 10, 15), undivided="q2"),
        Tables("jets_balanced", y(7, 10, 15), undivided="q2"),
    ],
    "ZEUS_2024_I2794054": [
        Tables("all", d(1)),
        Tables("pt_1", d(2, 10)[0::3], undivided="pt"),
        Tables("pt_2", d(2, 10)[1::3], undivided="pt"),
        Tables("pt_3", d(2, 10)[2::3], undivided="pt"),
        Tables("q2_1", d(11, 19)[0::3], undivided="q2"),
        Tables("q2_2", d(11, 19)[1::3], undivided="q2"),
        Tables("q2_3", d(11, 19)[2::3], undivided="q2"),
    ],
}
