"""`calibrate = true`, on data whose distortion is known."""

import numpy as np
import pytest
from data_cases import SCALES, analysis, recorded, simulated

import dis_framework as disfw

FACTORS = {"lepton_energy": 1.02, "hfs_sigma": 0.95, "hfs_pt": 0.97}


@pytest.fixture(scope="module")
def data():
    return recorded(simulated(60_000, 2), **FACTORS)


@pytest.fixture(scope="module")
def result(data):
    return disfw.run(analysis(data, calibrate=True, systematics=SCALES))


def curve(result, kind):
    """Its values and their errors."""
    value = result.analysis.corrections[f"calibration of {kind}"].value
    return np.array(value.values), np.linalg.norm(value.modes, axis=0)


def calibration_error(result):
    spectrum = result["m", "isigma"].events
    return np.sqrt(spectrum.covariances["calibration"].diagonal()) / spectrum.values


@pytest.mark.parametrize(
    ("kind", "planted"),
    [("lepton_energy", 1.02), ("hadron_sigma", 0.95), ("hadron_pt", 0.97), ("lepton_theta", 0)],
)
def test_it_finds_each_scale(result, kind, planted):
    values, errors = curve(result, kind)
    assert (abs(values - planted) < 3.5 * errors).all()
    assert errors.min() < 0.005


def test_the_result_is_that_of_the_right_detector(result):
    sound = disfw.run(analysis(recorded(simulated(60_000, 2))))["m", "isigma"].events
    ours = result["m", "isigma"].events
    assert (abs(ours.values - sound.values) < 1.5 * ours.errors).all()
    assert result.calibration.after < 1.2 * result.calibration.ndf < result.calibration.before / 3
    assert result.calibration.replaced == ["e", "h"]
    assert list(ours.shifts) == ["reweighting"]


def test_it_finds_further_smearing():
    events = simulated(60_000, 2)
    wider = 1 + 0.1 * np.random.default_rng(0).normal(size=len(events))
    calibrated = disfw.calibrate(analysis(recorded(events, hfs_pt=wider)))
    assert np.median(curve(calibrated, "pt_resolution")[0]) == pytest.approx(0.1, abs=0.015)
    widths, errors = curve(calibrated, "lepton_resolution")
    assert (widths**2 < 3.5 * errors).all()  # the errors are those of the squares


def test_the_error_is_that_of_running_again_with_each_mode(data):
    """One mode, made large enough to show above the events that hop between bins."""
    at, mode = [-1.0, 0.0], [0.02, 0.02]

    def run(values, **more):
        value = {"along": "hadron_eta", "at": at, "values": values, **more}
        described = analysis(data, corrections={"c": {"kind": "hadron_sigma", "value": value}})
        return disfw.run(described.replace(accept=["balances", "inputs"], further_quantities=[]))

    up, down = (run([0.95 + step] * 2)["m", "isigma"].events.values for step in (0.02, -0.02))
    expected = abs(up - down) / (up + down)
    np.testing.assert_allclose(
        calibration_error(run([0.95] * 2, modes=[mode])), expected, rtol=0.25, atol=0.004
    )


def test_no_scale_is_known_better_than_its_floor(data, result):
    floors = {"lepton_floor": 0.01, "hadron_floor": 0.02}
    floored = disfw.run(analysis(data, calibrate=floors))
    assert curve(floored, "lepton_energy")[1].min() >= 0.01
    assert curve(floored, "hadron_sigma")[1].min() >= 0.02
    assert (calibration_error(floored) > 2 * calibration_error(result)).all()


def test_a_common_scale_keeps_the_angles_declared_error(data, result):
    angle = {"t": {"kind": "lepton_theta", "size": 0.01}}
    loose = disfw.calibrate(analysis(data, systematics=angle))
    assert curve(loose, "hadron_pt")[1].min() > 0.01 > 2 * curve(result, "hadron_pt")[1].min()
    np.testing.assert_allclose(curve(loose, "hadron_sigma")[1], curve(result, "hadron_sigma")[1], rtol=1e-3)


@pytest.mark.slow
def test_chunks_and_executors_have_no_say(data, result):
    described = analysis(data, calibrate=True, systematics=SCALES)
    other = disfw.run(described, executor="futures", workers=2, chunk_size=33_333)["m", "isigma"].reduced
    np.testing.assert_allclose(other.values, result["m", "isigma"].reduced.values, rtol=1e-9)
    np.testing.assert_allclose(other.covariance, result["m", "isigma"].reduced.covariance, rtol=1e-6)


def test_it_is_stored(result, tmp_path):
    result.save(tmp_path / "result.npz")
    loaded = disfw.load_result(tmp_path / "result.npz")
    np.testing.assert_allclose(
        loaded["m", "isigma"].reduced.covariance, result["m", "isigma"].reduced.covariance
    )
    assert loaded.calibration == result.calibration


def test_a_projection_expects_the_errors_that_data_get(data, result):
    def expected(luminosity):
        return disfw.calibrate(analysis(None, projection={"luminosity": luminosity}))

    # The data's errors also hold the statistics of a simulation 2.5 times their size.
    same = curve(expected(data["luminosity"] / 1.4), "hadron_pt")[1]
    assert np.median(same / curve(result, "hadron_pt")[1]) == pytest.approx(1, abs=0.15)
    assert 0.002 < np.median(curve(expected(1e4), "hadron_pt")[1]) < 0.0025  # next to the floor


def test_methods_that_learn_are_trained_after_it(data, result):
    seen = []

    class Learning:
        def restore(self, learned, beams):
            raise NotImplementedError

        def learn(self, events, seed, progress):
            seen.append(np.nanmedian(events.measured["hfs_sigma"] / events.truth["y"]))
            raise disfw.InputError("that will do")

    plain = simulated(150_000, 1)
    with pytest.raises(disfw.InputError, match="that will do"):
        disfw.run(analysis(data, methods=[{"method": Learning(), "label": "own"}], calibrate=True))
    assert seen[0] / np.nanmedian(plain.measured["hfs_sigma"] / plain.truth["y"]) == pytest.approx(
        0.95, abs=0.015
    )


def test_an_unbinned_measurement_has_its_error_too():
    small = {"mc": {"events": simulated(20_000, 1)}, "data": recorded(simulated(10_000, 2), **FACTORS)}
    edges = {"q2": [280, 450, 1500]}
    settings = {"measurements": {"m": {"truth": edges}}, "unbinned": {"u": {"truth": ["q2"]}}}
    settings |= {"calibrate": {"lepton_floor": 0.02}, "phase_space": {"y": [0.05, 0.8], "q2": {"min": 280}}}
    result = disfw.run(analysis(None, samples=small, **settings))
    unbinned = result["u"].events(edges)
    error = np.linalg.norm(list(unbinned.shifts.values()), axis=0) / unbinned.values
    assert error.mean() == pytest.approx(calibration_error(result).mean(), rel=0.3)


def test_what_it_cannot_do_is_refused(data):
    with pytest.raises(disfw.InputError, match="calibrate: it needs 100 selected events"):
        disfw.calibrate(analysis(recorded(simulated(60_000, 2), slice(100))))
    side = data["events"].measured
    lepton = disfw.Events.from_columns("27.6x920", **{n: side[n] for n in ("lepton_energy", "lepton_theta")})
    with pytest.raises(disfw.InputError, match="sample data: it needs the columns"):
        disfw.calibrate(analysis(data | {"events": lepton}, methods=["el"], selection={}))
