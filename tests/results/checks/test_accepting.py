"""A statistical finding stops the publication and keeps the sums, until the user accepts it by name."""

from dataclasses import replace

import numpy as np
import pytest
from bead_cases import U, beads, with_beads
from species_cases import P, hadron_events
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.config.analysis import ACCEPTABLE

# Findings of the verdict that the same fault may cause. Every other case must give its own finding alone.
ALSO_FAILING = {
    "balances": ["inputs"],
    "methods": ["balances", "inputs"],
    "skim_range": ["inputs"],
    "unsimulated_bins": ["inputs"],
}
X = [0.008, 0.03, 0.1, 0.4]


def generate(count, seed, **options):
    return disfw.simulate(
        count, "27.5x920", **{"q2_min": 400, "detector": "zeus-gaussian", "seed": seed} | options
    )


@pytest.fixture(scope="module")
def cases():
    """For each finding, the settings that differ from a sound analysis."""
    mc, data = generate(10_000, 1), generate(5000, 2)
    samples = {"mc": {"events": mc}, "data": {"role": "data", "events": data}}
    is_kept = mc.measured["lepton_energy"] > 22
    unstated = {
        name: s | {"events": replace(s["events"], origin=disfw.Origin())} for name, s in samples.items()
    }
    low_x = mc[disfw.reconstruct(mc, "da").x < 0.1]

    def with_data(events):
        return {"samples": samples | {"data": {"role": "data", "events": events}}}

    holed = with_beads(2000, 2)
    seen = holed.measured.particles
    sums = {name: holed.measured[name] for name in ("hfs_sigma", "hfs_pt")}
    holed = holed.with_columns(particles=seen[abs(seen.u - 0.4) > 0.05], **sums)
    brighter = data.with_columns(lepton_energy=1.08 * data.measured["lepton_energy"])
    return {
        "balances": with_data(data.with_columns(hfs_sigma=0.85 * data.measured["hfs_sigma"])),
        "inputs": with_data(data[data.measured["lepton_phi"] > -2]),
        "methods": with_data(brighter) | {"methods": ["el", "da"]},
        "refolding": {  # only the data's beads are lost in a range of u, which no event's input shows
            "samples": {"mc": {"events": with_beads(4000, 1)}, "data": {"role": "data", "events": holed}},
            "collections": {"bead": beads},
            "measurements": {"x": {"per": "bead", "truth": {"u": U}}},
        },
        "copies": {"samples": samples | {"data": {"role": "data", "events": mc}}},
        "generator_cut": {"samples": {"mc": unstated["mc"]}, "phase_space": {"q2": {"min": 300}}},
        "luminosity": {"samples": samples | {"data": samples["data"] | {"luminosity": 2.5}}},
        "mixing": {
            "samples": {"mc": {"events": hadron_events(3000, 1)}},
            "measurements": {"x": {"per": "hadron", "truth": {"lab_p": P}, "entry_cuts": {"pdg": [321]}}},
        },
        "q2_range": {"samples": {"mc": unstated["mc"] | {"q2_range": [1000, np.inf]}}},
        "skim_range": {"samples": samples | {"mc": {"events": mc[is_kept], "lost": mc[~is_kept]}}},
        "unsimulated_bins": {"samples": samples | {"mc": {"events": low_x, "generated": len(low_x)}}},
    }


def analysis(**changes):
    return disfw.Analysis(
        **{"methods": ["da"], "measurements": {"x": {"truth": {"x": X}}}, "studies": False} | changes
    )


@pytest.mark.parametrize("name", ACCEPTABLE)
def test_a_finding_stops_the_run_is_stored_and_can_be_accepted(cases, name, tmp_path):
    beside = ALSO_FAILING.get(name, [])
    described = analysis(**cases[name], accept=beside)
    with pytest.raises(disfw.InputError, match=rf'accept = \["{name}"\]') as stop:
        disfw.run(described)
    stop.value.result.save(tmp_path / "result.npz")
    stored = disfw.load_result(tmp_path)
    assert [finding.name for finding in stored.open_findings] == [name]
    others = [other for other in ACCEPTABLE if other != name]
    for stopped in (stop.value.result, stored, stored.redo(accept=others)):
        with pytest.raises(disfw.InputError, match=name):
            stopped["x", "da"]
    with pytest.raises(disfw.InputError, match=name):
        disfw.export_csv(stored, tmp_path / "tables")

    result = disfw.run(described.replace(accept=[name, *beside]))
    assert result.findings == stored.findings
    assert stored.findings[0].message in repr(result)
    for accepted in (result, stored.redo(accept=[name, *beside])):
        spectrum = accepted["x", "da"].spectrum
        assert (
            spectrum.accepted
            == (spectrum / spectrum).accepted
            == {finding.name for finding in stored.findings}
        )
        np.testing.assert_allclose(spectrum.values, result["x", "da"].spectrum.values)


@pytest.mark.slow
def test_a_stopped_run_leaves_a_report_and_goes_on_without_its_events(tmp_path, monkeypatch):
    for name, events in (("mc", generate(10_000, 1)), ("data", generate(5000, 2))):
        disfw.write(tmp_path / f"{name}.root", events)
    data = {"role": "data", "files": str(tmp_path / "data.root"), "luminosity": 2.5}
    described, folder = (
        analysis(samples={"mc": {"files": str(tmp_path / "mc.root")}, "data": data}),
        tmp_path / "out",
    )
    with pytest.raises(disfw.InputError, match="amount to"):
        disfw.run(described, folder, executor="iterative")
    assert "amount to" in (folder / "report.html").read_text(encoding="utf-8")
    assert (folder / "result.npz").exists()
    assert not [*folder.glob("tables/*"), *folder.glob("*.root")]

    monkeypatch.setattr(disfw.DISProcessor, "process", lambda *_: pytest.fail("it reads the events again"))
    command = ["report", str(folder), "-o", str(tmp_path / "accepted"), "--accept", "luminosity"]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    disfw.run(described.replace(accept=["luminosity"]), folder, executor="iterative")
    one, other = ((each / "tables/x.da.csv").read_text() for each in (folder, tmp_path / "accepted"))
    assert one == other
    assert "luminosity" in one
    assert "amount to" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_simulation_as_its_own_data_gives_back_its_truth(cases):
    events = disfw.run(analysis(**cases["copies"], accept=["copies"]))["x", "da"].events
    true = np.histogram(cases["copies"]["samples"]["mc"]["events"].truth["x"], X)[0]
    np.testing.assert_allclose(events.values, true, rtol=1e-6)


def test_an_oversampled_simulation_runs(tmp_path):
    """Each generated event passes the detector three times."""
    disfw.write(tmp_path / "generated.root", generate(5000, 1, detector=None))
    for seed in range(3):
        disfw.write(
            tmp_path / f"mc{seed}.root",
            disfw.read(tmp_path / "generated.root", detector="zeus-gaussian", seed=seed),
        )
    samples = {
        "mc": {"files": str(tmp_path / "mc*.root")},
        "data": {"role": "data", "events": generate(5000, 2)},
    }
    with pytest.raises(disfw.InputError, match="share events") as stop:
        disfw.run(analysis(samples=samples))
    events = stop.value.result.redo(accept=["copies"])["x", "da"].events
    assert (abs(events.values - events.truth) < 3 * events.errors).all()


def test_an_exact_check_cannot_be_accepted(cases):
    with pytest.raises(disfw.InputError, match="unknown finding in accept: 'completeness'"):
        analysis(**cases["copies"], accept=["completeness"])
    stated = {"samples": {"mc": {"events": generate(1000, 1)}}, "phase_space": {"q2": {"min": 300}}}
    with pytest.raises(disfw.InputError, match=r"the simulation only at 400$"):
        disfw.run(analysis(**stated, accept=["generator_cut"]))
