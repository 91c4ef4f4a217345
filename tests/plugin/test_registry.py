import importlib
import sys

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.plugin import registry
from dis_plugins.reconstruction.classical import Sigma


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution on the path, as pip would."""

    def add(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[dis_framework]\nplugin = {name}\n".replace("plugin", name))
        importlib.invalidate_caches()
        registry.installed.cache_clear()

    monkeypatch.syspath_prepend(tmp_path)
    yield add
    registry.installed.cache_clear()
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def offering(hook, name):
    return f"import dis_framework as d\n@d.hookimpl\ndef {hook}():\n    return {{{name!r}: dict}}\n"


def test_the_example_plugin_is_short_and_keeps_the_contracts(install, repository):
    source = (repository / "plugins/example/disfw_example.py").read_text()
    assert len(source.splitlines()) < 30
    assert source in (repository / "docs/plugins.md").read_text()
    if "pt" not in registry.installed().plugins["reconstruction"]:
        install("disfw_example", source)
    disfw.check_reconstruction("pt")
    disfw.check_unfolder("lstsq")
    events = disfw.simulate(100, "27.5x920", q2_min=400, isr=False)
    np.testing.assert_allclose(disfw.reconstruct(events, "pt").x, events.truth["x"], rtol=1e-5)  # M²/s


def test_a_clash_names_both_distributions(install):
    install("rival", offering("disfw_reconstructions", "da"))
    with pytest.raises(disfw.InputError, match=r"rival and dis-framework both offer .* 'da'"):
        registry.create("reconstruction", "da")
    assert registry.create("reconstruction", "el")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (offering("disfw_reconstruction", "mine"), "unknown hook 'disfw_reconstruction'"),
        ("import nowhere", "nowhere"),
    ],
)
def test_a_misspelt_hook_or_broken_plugin_is_reported_and_harms_no_other(install, capsys, source, reason):
    install("faulty", source)
    assert registry.create("reconstruction", "da")
    assert reason in capsys.readouterr().err
    with pytest.raises(disfw.InputError, match="faulty did not load"):
        registry.create("reconstruction", "mine")


def test_options_are_checked_against_the_annotations():
    assert registry.create("generator", "lo", {"q2_min": "10", "isr": "false"}).isr is False
    with pytest.raises(disfw.InputError, match=r"option q2_min = 'ten': .*valid number"):
        registry.create("generator", "lo", {"q2_min": "ten"})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda k: (k.x - np.nanmean(k.x) / 100 if len(k) else k.x, k.y, k.q2), "depends on the others"),
        (lambda k: (k.x, k.y, np.sqrt(k.q2)), "its q2 is typically"),
        (lambda k: np.nan_to_num([k.x, k.y, k.q2], nan=999), "all NaN"),
    ],
)
def test_the_contract_check_finds_faults(spoil, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.check_reconstruction(lambda measured: disfw.Kinematics(*spoil(Sigma()(measured))))
