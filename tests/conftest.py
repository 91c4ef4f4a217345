import gc
import os
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")  # tests run side by side
os.environ.setdefault("MPLBACKEND", "Agg")

import hypothesis  # noqa: E402
import pytest  # noqa: E402

pytest_plugins = ["run_fixtures"]

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of reference files. Where it is named, a missing file fails and never skips."""
    if not (folder := os.environ.get("DISFW_REFERENCE_DATA")):
        pytest.skip("DISFW_REFERENCE_DATA is not set")
    return Path(folder).resolve(strict=True)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("DISFW_SLOW_TESTS"):
        pytest.skip("DISFW_SLOW_TESTS is not set")


def pytest_collection_finish():
    gc.freeze()  # the libraries and the tests stay to the end, so no collection need search them


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def fail_if_skipped(report):
    if report.skipped and os.environ.get("DISFW_FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"DISFW_FORBID_SKIPS is set: {report.longrepr}"
    return report
