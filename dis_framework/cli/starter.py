"""A first analysis file for the event files that a survey found."""

import math
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from ..config.analysis import Analysis
from ..execute import CHUNK_SIZE
from ..execute.executors import Execution
from ..execute.running import process
from ..inputs.published.remarks import beams_text
from ..inputs.simulation import simulate
from ..methods.reconstruction import reconstruct
from ..model.arrays import Floats
from ..model.beams import NUCLEUS, Beams
from ..model.errors import InputError
from ..model.event_file import is_url
from ..model.events import Events
from ..physics.invariants import hadronic_mass
from ..results.checks.generator_cut import guarding_cuts
from ..results.sums.born_level import GREATEST_Y, LEAST_W
from .survey import Group, generated_q2

CANDIDATES = ("el", "da", "sigma", "isigma")
LEARNERS = ("kf", "dnn")
EVENTS_TO_TRAIN = 30_000
EVENTS_TO_UNFOLD = 300
EVENTS_TO_GENERATE = 400_000
ABOVE_LEPTON_CUT = 1.6  # nearer to the cut, final-state radiation has taken many events below it
TIGHTENINGS = (1, 1.5, 2, 3)  # of the cut on Q² that guards the data


def starter_analysis(
    groups: Sequence[Group], folder: Path, stated: Mapping[str, Any], detector: str | None = None
) -> tuple[str, list[str]]:
    """TOML text, and what only the user can add to it. `stated` is what they said about all files."""
    data = [group for group in groups if group.preview.truth is None]
    simulated = sorted((group for group in groups if group.preview.truth is not None), key=_q2_floor)
    simulated = simulated or [_generated_for(data[0].preview, detector)]
    if detector and not any("detector" in group.keys for group in simulated):
        raise InputError(f"these events have been through a detector already; leave out {detector!r}")
    preview = simulated[0].preview
    methods = _methods([*simulated, *data])
    lines = [
        "# Written by `disfw init`. Adjust the selection and the bins, then `disfw run` it.",
        tomli_w.dumps(
            {"title": f"DIS at {preview.beams}", "methods": methods, "beams": _beams(preview.beams)}
        ),
    ]
    requests = []
    if preview.beams.hadron_species == NUCLEUS:
        requests.append('Name the nucleus in [beams], as hadron_species = "Pb208".')
    elif preview.beams.is_fixed_target and preview.beams.hadron_species == "p":
        requests.append('The target counts as hydrogen. Name any other in beams, as in "10.6xfixed,e-,d".')
    for number, group in enumerate([*simulated, *data], start=1):
        role = "data" if group.preview.truth is None else "simulation"
        name = role if len(simulated) + len(data) == 1 else f"{role}{number}"
        sample = {"role": role} | _sample(group, folder, stated)
        wanted = list(_requests(group, is_slice=len(simulated) > 1, has_data=bool(data)))
        lines += [*(f"# {line}" for line in wanted), tomli_w.dumps({"samples": {name: sample}})]
        requests += [f"{name}: {line}" for line in wanted]
    text, refusal = _cuts_and_bins(simulated, data, methods)
    requests += [f"A trial on the first events was refused: {refusal}"] if refusal else []
    return "\n".join([*lines, text]), requests


def _beams(beams: Beams) -> Any:
    if beams.is_fixed_target and beams.hadron_species != NUCLEUS:
        return beams_text(beams)
    return {key: round(v, 6) if isinstance(v, float) else v for key, v in asdict(beams).items()}


def _cuts_and_bins(
    simulated: Sequence[Group], data: Sequence[Group], methods: Sequence[str]
) -> tuple[str, str | None]:
    """The loosest cuts that a run accepts, with their bins; or else the loosest of all, and the refusal."""
    refused: list[tuple[str, str]] = []
    for tightening in TIGHTENINGS if data else (1,):
        cuts = _cuts_for_data(simulated, methods, tightening)
        bins = _measurements(simulated, cuts if data else {})
        if refused and not bins:
            break
        bins = bins or ["# These are too few events to unfold, so there are no [measurements].", ""]
        text = "\n".join(_selection(cuts, bool(data)) + bins)
        if (refusal := _refusal(text, simulated, data, methods)) is None:
            return text, None
        refused.append((text, refusal))
    return refused[0]


def _refusal(
    text: str, simulated: Sequence[Group], data: Sequence[Group], methods: Sequence[str]
) -> str | None:
    """What a run of these cuts and bins on the first events objects to. The lowest slice stands for all."""
    lowest = simulated[0]
    preview = lowest.preview.with_origin(
        q2_range=(lowest.preview.origin.q2_range[0], _q2_ceiling(simulated)),
        generated=lowest.preview.generated or len(lowest.preview),  # else the user is asked for it
    )
    samples: dict[str, Any] = {"simulation": {"events": preview}}
    samples |= {"data": {"role": "data", "events": data[0].preview}} if data else {}
    untrained = [method for method in methods if method not in LEARNERS]
    try:
        keys: dict[str, Any] = tomllib.loads(text) | {"samples": samples, "methods": untrained}
        analysis = Analysis(**keys)
        process(analysis, Execution("iterative"), CHUNK_SIZE).require_passed()
    except InputError as error:
        return str(error)
    return None


def _generated_for(data: Events, detector: str | None) -> Group:
    """A simulation that starts safely below the data, and below any cut that they were stored with."""
    if detector is None:
        raise InputError(
            "no file has truth, and an analysis needs a simulation; add one, map true_x, true_y and true_q2, "
            "or name a --detector to generate one with. For data alone use disfw reconstruct"
        )
    method = next((name for name in ("sigma", "el") if _works(data, name)), _last_resort(data.beams))
    kinematics = reconstruct(data, method)
    if not kinematics.valid.any():
        raise InputError("no method can reconstruct the data; check their columns and beams")
    q2_min = max(_rounded(0.75 * np.quantile(kinematics.q2[kinematics.valid], 0.02), math.ceil), 1.0)
    settings: dict[str, Any] = {"q2_min": q2_min} | ({"current": "charged"} if method == "jb" else {})
    try:
        preview = simulate(EVENTS_TO_TRAIN, data.beams, detector=detector, **settings)
    except InputError:  # the detector needs particles
        settings["generator"] = "pythia"
        preview = simulate(5000, data.beams, detector=detector, **settings)
    return Group(
        "", preview, keys={"detector": detector, "simulate": {"events": EVENTS_TO_GENERATE} | settings}
    )


def _sample(group: Group, folder: Path, stated: Mapping[str, Any]) -> dict[str, Any]:
    files = {"files": [_relative(path, folder) for path in group.paths], **stated} if group.paths else {}
    keys = files | group.keys
    if keys.get("detector", "").lower().endswith(".toml"):
        keys["detector"] = _relative(keys["detector"], folder)
    return keys


def _requests(group: Group, is_slice: bool, has_data: bool) -> Iterator[str]:
    events, origin = group.preview, group.preview.origin
    if events.truth is None:
        exposure = ", or as { charge = mC, thickness = g/cm² }" if events.beams.is_fixed_target else ""
        yield f"For a cross section, add the luminosity in pb⁻¹{exposure}."
        return
    if is_slice and not origin.q2_range[0]:
        yield f"Add the generator's q2_range; these events start near {_q2_floor(group):.3g}."
    if origin.cross_section is None:
        yield f"{'To join the samples' if is_slice else 'For a cross section'}, add its cross_section in pb."
    if events.generated is None:
        purpose = "For the efficiency" if has_data else "For real data or a projection"
        yield f"{purpose}, add how many events were generated for all its files, as generated = N."


def _relative(path: str, folder: Path) -> str:
    """A file's path, relative if it lies near the analysis, so that the two can move together."""
    if is_url(path):
        return path
    relative = os.path.relpath(Path(path).resolve(), folder.resolve())
    return str(Path(path).resolve()) if relative.count("..") > 2 else relative


def _q2_floor(group: Group) -> float:
    """Where the generator's Q² starts."""
    return group.preview.origin.q2_range[0] or generated_q2(group.preview, 0.005)


def _rounded(value: float, direction: Callable[[float], int]) -> float:
    """A value rounded to two digits, up or down."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{direction(round(value / unit, 6)) * unit:.2g}")


def _works(events: Events, method: str) -> bool:
    try:
        return bool(reconstruct(events, method).valid.mean() > 0.3)
    except InputError:
        return False


def _last_resort(beams: Beams) -> str:
    """The method if few events have a lepton: a collider's are then CC, and a spectrometer is just small."""
    return "el" if beams.is_fixed_target else "jb"


def _methods(groups: Sequence[Group]) -> list[str]:
    """The methods that work on every sample. The first group is a simulation."""
    methods = [m for m in CANDIDATES if all(_works(group.preview, m) for group in groups)]
    events = groups[0].preview
    methods = methods or [_last_resort(events.beams)]
    # With no smearing there is nothing to learn, and data must have whatever the simulation teaches.
    learns = "sigma" in methods and len(events) >= EVENTS_TO_TRAIN and not events.origin.generator_level
    alike = all(set(events.measured) <= set(group.preview.measured) for group in groups)
    return [*methods, *LEARNERS] if learns and alike else methods


def _q2_ceiling(simulated: Sequence[Group]) -> float:
    return max(group.preview.origin.q2_range[1] for group in simulated)


def _cuts_for_data(simulated: Sequence[Group], methods: Sequence[str], tightening: float) -> dict[str, str]:
    cuts = guarding_cuts(simulated[0].preview.beams.e0, tightening * _q2_floor(simulated[0]))
    if "sigma" not in methods:
        del cuts["delta"]
    cuts |= _born_range(simulated[0].preview.beams)
    if LEARNERS[0] in methods:  # they have never seen an event from below the cut, and may put it anywhere
        cuts['"sigma.q2"'] = f"{{ min = {_rounded(_q2_floor(simulated[0]), math.ceil):g} }}"
    if (ceiling := _q2_ceiling(simulated)) < math.inf:
        cuts["q2"] = cuts["q2"].replace(" }", f", max = {_rounded(ceiling / 1.25, math.floor):g} }}")
    return cuts


def _born_range(beams: Beams) -> dict[str, str]:
    """A fixed target's cuts: above the resonances, and where the radiative correction holds."""
    if not beams.is_fixed_target:
        return {}
    greatest_y = min(0.8, GREATEST_Y[beams.lepton_flavour])
    return {"w": f"{{ min = {LEAST_W:g} }}", "y": f"{{ max = {greatest_y:g} }}"}


def _selection(cuts: Mapping[str, str], has_data: bool) -> list[str]:
    return [
        "# Data need cuts like these, against events from beyond the simulation's range in Q².",
        "[selection]",
        *(f"{'' if has_data else '# '}{name} = {limits}" for name, limits in cuts.items()),
        "",
    ]


def _measurements(simulated: Sequence[Group], selection: Mapping[str, str]) -> list[str]:
    """The TOML of a phase space that follows the selection, and of bins that span all the slices."""
    lowest = simulated[0]
    floor = _rounded((ABOVE_LEPTON_CUT if lowest.cut_on_lepton else 1) * _q2_floor(lowest), math.ceil)
    cuts = {name: selection[name] for name in ("q2", "y") if name in selection}
    cuts = cuts or ({"q2": f"{{ min = {floor:g} }}"} if lowest.cut_on_lepton else {})
    cuts |= _born_range(lowest.preview.beams)
    lines = [f"{name} = {limits}" for name, limits in cuts.items()]
    limits = {"q2": {"min": floor}} | tomllib.loads("\n".join(lines))
    lines = ["[phase_space]", *lines, ""] if lines else []
    slices = [_inside(group.preview, limits) for group in simulated]
    if len(lowest.preview) < EVENTS_TO_UNFOLD or (count := len(slices[0]["x"])) < EVENTS_TO_UNFOLD / 3:
        return []
    bins = int(np.clip(count ** (1 / 3) / 3, 2, 10))
    for name in ("x", "y", "q2"):
        values = [true[name] for true in slices if len(true[name]) >= EVENTS_TO_UNFOLD / 3]
        low = float(f"{np.quantile(values[0], max(30 / count, 0.03)):.2g}")
        high = _rounded(max(np.quantile(v, 1 - max(30 / len(v), 0.005)) for v in values), math.floor)
        if low < high:
            axis = f"{{ bins = {bins}, range = [{low:g}, {high:g}], log = true }}"
            lines += [f"[measurements.{name}]", f"truth.{name} = {axis}", ""]
    return lines


def _inside(events: Events, limits: Mapping[str, Mapping[str, float]]) -> dict[str, Floats]:
    """The true x, y, Q² and W within the limits."""
    true = events.true_kinematics
    values, inside = {"x": true.x, "y": true.y, "q2": true.q2}, true.valid
    values["w"] = hadronic_mass(true.x, true.q2, events.beams)
    for name, ends in limits.items():
        inside = inside & (values[name] >= ends.get("min", 0)) & (values[name] <= ends.get("max", math.inf))
    return {name: column[inside] for name, column in values.items()}
