"""The readers use two private switches of other libraries for speed, and are right without them."""

import runpy
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import uproot
from isal import isal_zlib

import dis_framework as disfw
from dis_plugins.readers import text


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    events, path = disfw.simulate(2000, "27.5x920", q2_min=100), tmp_path_factory.mktemp("files") / "a.root"
    disfw.write(path, events)
    return events, path


@pytest.mark.parametrize("switch", ["there", "gone", "changed"])
def test_root_files_are_read_with_or_without_uproots_switch(written, monkeypatch, switch):
    events, path = written
    public = {name: thing for name, thing in vars(uproot.compression).items() if not name.startswith("_")}
    if switch != "there":
        private = {"_decompress_ZLIB": object()} if switch == "changed" else {}
        monkeypatch.setattr(uproot, "compression", SimpleNamespace(**public, **private))
    with mock.patch.object(isal_zlib, "decompress", wraps=isal_zlib.decompress) as quick:
        np.testing.assert_allclose(disfw.read(path).truth["q2"], events.truth["q2"], rtol=1e-6)
    assert quick.called == (switch == "there")


def test_numbas_switch_is_used_only_where_numba_has_it(monkeypatch):
    def options():
        return runpy.run_path(text.__file__, run_name=f"{text.__name__}_again")["NO_ALLOCATION"]

    assert options() == {"_nrt": False}
    monkeypatch.setattr("numba.core.cpu.CPUTargetOptions", object)
    assert options() == {}
