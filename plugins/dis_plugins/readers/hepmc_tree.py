"""The ROOT tree of HepMC3's WriterRootTree."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dis_framework import EventFile, InputError, Origin
from dis_framework.model.entries import events_of

from ..particles import Record
from .claims import stated_origin
from .trees import TreeFormat, Window
from .vertices import mothers, vertex_key

MEV, GEV = 0, 1  # HepMC3::Units::MomentumUnit


@dataclass(frozen=True)
class HepMCTree(TreeFormat):
    only_weight = all_weights = "weights"
    tree, number, bulk = "hepmc3_tree", "event_number", ("particles.momentum.m_v1",)
    prefixes = (
        "hepmc3_event",
        "event_number",
        "momentum_unit",
        "particles",
        "weight",
        "links",
        "attribute",
        "GenRunInfo",
    )

    @classmethod
    def of(cls, whole: Window, file: EventFile) -> Self:
        return cls(tuple(whole.first.array("weight_names")[0].tolist()) if "weight_names" in whole else ())

    def origin(self, whole: Window) -> Origin:
        stated = whole.parameter("attribute_name", "attribute_string", "GenCrossSection")
        return stated_origin("HepMC3 generator events in a ROOT tree", stated, generator_level=True)

    def record(self, window: Window) -> Record:
        components = [f"momentum.m_v{c}" for c in "1234"]
        offsets, (pdg, status, *parts) = window.lists("particles.", "pid", "status", *components)
        momentum = np.array(parts, dtype=np.float64)
        momentum[:, np.repeat(window.firsts("momentum_unit", GEV) == MEV, np.diff(offsets))] /= 1000

        # A link leads from a particle (counted from 1) to a vertex (from −1), or from a vertex to a particle.
        link_offsets, (source, target) = window.lists("links", "1", "2")
        event = events_of(link_offsets)
        particle = np.maximum(source, target).astype(np.int64) - 1
        if ((particle < 0) | (particle >= np.diff(offsets)[event])).any():
            raise InputError("the branches links1 and links2 name particles that do not exist")
        rows, ends = offsets[event] + particle, source > 0
        vertex = vertex_key(event, np.minimum(source, target))
        made_at = np.zeros(len(pdg), dtype=np.int64)
        made_at[rows[~ends]] = vertex[~ends]
        ancestry = mothers(made_at, vertex[ends], particle[ends], pdg[rows[ends]])
        return Record(offsets, momentum, pdg, status, *ancestry)
