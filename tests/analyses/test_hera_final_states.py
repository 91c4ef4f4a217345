"""The twelve HERA analyses against Rivet's histograms of the same events, and one of them unfolded."""

import gzip
import json
import re
import runpy
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest

import dis_framework as disfw

pytest.importorskip("fastjet")

ESTIMATE = re.compile(r"BEGIN (\S+) (/[HZ]\S+)\n(.*?)# value[^\n]*\n(.*?)\nEND", re.DOTALL)


def estimates(text):
    """By path: the type, the edges, and each bin's value and error. It shares no code with our reader."""
    found = {}
    for kind, path, header, body in ESTIMATE.findall(text):
        lists = {key: json.loads(row) for key, row in re.findall(r"(Edges|Masked)\S+: (\[.*\])", header)}
        words = [line.replace("---", "nan").split() for line in body.splitlines()]
        rows = np.array([[float(row[0]), float(row[-1])] for row in words])
        rows[lists.get("Masked", [])] = np.nan
        found[path] = kind, lists["Edges"], np.nan_to_num(rows[1 : None if "<S>" in kind else -1])
    return found


def test_the_histograms_are_rivets(repository, reference_data, tmp_path):
    command = [sys.executable, repository / "analyses/hera_final_states/run.py"]
    command += [reference_data / "rivet/events.hepmc3.gz", "-o", tmp_path / "ours.yoda"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    assert "the simulation only at 4" in done.stderr
    ours = estimates((tmp_path / "ours.yoda").read_text(encoding="utf-8"))
    rivet = estimates(gzip.decompress((reference_data / "rivet/rivet.yoda.gz").read_bytes()).decode())
    del rivet["/HERA_2015_I1353667/d06-x01-y01"]  # which Rivet leaves empty
    assert ours.keys() == rivet.keys()

    distances = defaultdict(list)
    for path, (kind, edges, theirs) in rivet.items():
        assert ours[path][:2] == (kind, pytest.approx(edges)), path
        own, (values, errors) = ours[path][2][:, 0], theirs.T
        filled = (own != 0) | (values != 0)
        with np.errstate(divide="ignore"):
            distances[path.split("/")[1]] += list(abs(own - values)[filled] / abs(errors[filled]))
    assert len(distances) == 12
    for name, each in distances.items():
        assert np.mean(np.array(each) <= 0.3) >= 0.9, name
    every = np.concatenate(list(distances.values()))
    assert len(every) > 1900
    assert np.mean(every <= 0.3) >= 0.97
    assert np.mean(every <= 0.001) >= 0.9  # where the definitions are the same, so are the numbers


def test_a_file_with_a_detector_and_a_method_closes(repository):
    pytest.importorskip("pythia8mc")
    script = runpy.run_path(str(repository / "analyses/hera_final_states/closure.py"))
    pulls = script["pulls"](disfw.run(script["with_detector"](events=12_000).replace(studies=False)))
    assert len(pulls) > 150
    assert abs(pulls.mean()) < 0.5  # the bins share their events
    assert 0.7 < pulls.std() < 1.3
