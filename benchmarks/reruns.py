"""`disfw run` again in the same folder, over its first run, in CPU time.

    python benchmarks/reruns.py [SHARE]

The analysis is analyses/epic_inclusive, with a share of its events: all by default, which takes minutes.
"""

import re
import sys
import tempfile
from pathlib import Path

from harness import command_seconds, report

ANALYSIS = Path(__file__).parents[1] / "analyses/epic_inclusive/analysis.toml"


def with_share(text, share):
    return re.sub(r"events = ([\d_]+)", lambda found: f"events = {round(share * int(found[1]))}", text)


def changed(text, old, new):
    assert old in text, old
    return text.replace(old, new)


def seconds(text, file):
    file.write_text(text, encoding="utf-8")
    return command_seconds("-m", "dis_framework.cli", "run", file)


def main(share, folder):
    file, text = folder / "analysis.toml", with_share(ANALYSIS.read_text(encoding="utf-8"), share)
    first = seconds(text, file)
    gigabytes = sum(path.stat().st_size for path in folder.glob("results/.disfw-kept/events/*")) / 1e9
    for what, old, new in (
        ("other bins", "truth.x = { per_decade = 5", "truth.x = { per_decade = 4"),
        ("another luminosity error", '"luminosity", size = 0.01', '"luminosity", size = 0.02'),
    ):
        text = changed(text, old, new)
        again = seconds(text, file)
        detail = f"{again:.0f} s after {first:.0f} s, with {share:.0%} of the events; {gigabytes:.2f} GB kept"
        report(f"epic_inclusive again with {what} / first run", again / first, at_most=0.25, detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(float(sys.argv[1]) if sys.argv[1:] else 1.0, Path(scratch))
