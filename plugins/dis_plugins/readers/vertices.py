"""From HepMC's vertices to each particle's mothers."""

import numpy as np

from dis_framework import Integers


def vertex_key(event: Integers, vertex: Integers) -> Integers:
    """One number for a vertex among those of all events. Vertex 0 stands for none."""
    return np.where(vertex < 0, (event << 32) - vertex, 0)


def mothers(
    made_at: Integers, ends_at: Integers, incoming: Integers, pdg: Integers
) -> tuple[Integers, Integers]:
    """Two mothers for each particle, or −1.

    `made_at` has a vertex key per particle. The particles `incoming` (counted within their event), of
    the kinds `pdg`, end at the vertices `ends_at`. Where more than two meet, a lepton is among those kept.
    """
    rank = 2 * ends_at + (np.abs(np.abs(pdg) - 12.5) > 2)
    order = np.argsort(rank, kind="stable")
    vertices, incoming = ends_at[order], np.append(incoming[order], -1)
    first, stop = np.searchsorted(vertices, made_at), np.searchsorted(vertices, made_at, side="right")
    count = np.where(made_at > 0, stop - first, 0)
    return np.where(count > 0, incoming[first], -1), np.where(count > 1, incoming[stop - 1], -1)
