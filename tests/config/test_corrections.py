"""A mistake in `[corrections]` ends with one message that names it."""

import pytest
from correction_cases import corrected, described, efficiency, published, write_correctionlib
from sample_cases import data, fakes, simulated

import dis_framework as disfw

TWO_BINS = {"lepton_energy": [10, 20, 30]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "eficiency"}, "kind 'eficiency'.*efficiency"),
        ({"value": 95}, "reaches 95.*such as 0.95"),
        ({"value": True}, "write a number"),
        ({"value": float("nan")}, "write a number"),
        ({"value": [0.9, 1.0]}, "write a number"),
        ({"value": "1 +"}, "value"),
        ({"value": "triger"}, "triger"),
        ({"value": "1 - 0.1 * y"}, r"el\.y.*true_y"),
        ({"value": "1 - w / 1000"}, r"el\.w"),
        ({"value": "true_z"}, "'z'"),
        ({"value": "lepton_energy"}, "reaches"),
        ({"kind": "lepton_energy", "value": 0.01}, "1.01 for 1% more"),
        ({"error": -0.1}, "above zero"),
        ({"value": 0.5, "error": 0.6}, "error.*absolute"),
        ({"error": 2}, "error.*absolute"),
        ({"up": 0.97}, "both up and down"),
        ({"up": 0.97, "down": 0.93, "error": 0.02}, "both up and down"),
        ({"up": 0.02, "down": 0.01}, "not its changes"),
        ({"size": 0.02}, "key 'size'"),
        ({"value": {"bins": TWO_BINS, "values": [1, 1, 1]}}, "need 2 values"),
        ({"value": {"bins": TWO_BINS | {"hfs_pt": [0, 1]}, "values": [[1, 1]]}}, "2 lists of 1 values"),
        ({"value": {"bins": {"lepton_charge": {"values": [1, -1]}}, "values": [1, 1]}}, "rising order"),
        ({"value": {"bins": {"hfs_pt": [[0, 1], [0, 2]], **TWO_BINS}, "values": [1, 1]}}, "a grid"),
        ({"value": {"bins": 3, "values": [1]}}, "value"),
        ({"value": {"bins": TWO_BINS, "values": ["a", "b"]}}, "list of numbers"),
        ({"value": {"along": "hfs_pt", "at": [1, 2], "values": [1]}}, "as many values"),
        ({"value": {"along": "hfs_pt", "at": [2, 1], "values": [1, 1]}}, "hfs_pt"),
        ({"value": {"path": "absent.json", "name": "a"}}, "absent.json: No such file"),
        ({"kind": "lepton_energy", "per": "particle"}, "goes with"),
        ({"per": "particle"}, "no measured particles"),
        ({"period": 2006}, "no simulated sample has the period"),
        ({"samples": ["data"]}, "'data'. Available: mc"),
        ({"kind": "truth_weight", "error": 0.02}, "cancels in every result"),
    ],
)
def test_a_mistake(keys, message):
    with pytest.raises(disfw.InputError, match=f"trigger.*{message}"):
        corrected({"trigger": {"kind": "efficiency", "value": 0.95} | keys})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "triger"}, "correction 'triger'"),
        ({"inputs": {"energy": "lepton_energy"}}, "side is a label"),
        ({"inputs": {"side": "nominal"}}, "input energy.*inputs = "),
        ({"inputs": {"side": "nominal", "pt": "hfs_pt"}}, "input 'pt'"),
        ({"inputs": {"side": "central", "energy": "lepton_energy"}}, "cannot be evaluated.*central"),
        ({"inputs": {"side": "nominal", "energy": "100 * lepton_energy"}}, "cannot be evaluated"),
    ],
)
def test_a_mistake_with_a_file(tmp_path, keys, message):
    path = write_correctionlib(tmp_path / "sf.json", flow="error")
    with pytest.raises(disfw.InputError, match=f"trigger.*sf.json.*{message}"):
        corrected(efficiency(published(path) | keys))


@pytest.mark.parametrize(
    "content", [b"", b"[1]", b"{}", b'{"schema_version": 2, "corrections": [1]}', b"\xff"]
)
@pytest.mark.parametrize("name", ["sf.json", "sf.json.gz"])
def test_a_file_of_another_kind(tmp_path, content, name):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(disfw.InputError, match=r"trigger.*sf\.json"):
        corrected(efficiency(published(tmp_path / name)))


def test_a_method_that_is_still_to_be_trained_cannot_be_read():
    with pytest.raises(disfw.InputError, match=r"trigger.*kf.*trained on the corrected"):
        corrected(efficiency("1 - 0.1 * kf.y"), methods=["kf"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [({}, "other stands for all"), ({"samples": ["mc", "other"]}, "other is not of the period 2006")],
)
def test_a_period_does_not_pass_over_a_sample_in_silence(keys, message):
    samples = {
        "mc": {"events": simulated(500, 3), "period": 2006},
        "data": data(simulated(500, 4), period=2006),
        "other": {"role": "background", "events": fakes(500, 5)},
    }
    with pytest.raises(disfw.InputError, match=message):
        described(efficiency(0.9, period=2006, **keys), others=samples)
