"""Run every benchmark, or those named, and print one table."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def is_last(name):
    """`interfaces` prints a table of its own."""
    return name == "interfaces", name


if __name__ == "__main__":
    names = sys.argv[1:] or sorted(
        {path.stem for path in FOLDER.glob("*.py")} - {"harness", "run"}, key=is_last
    )
    print("| Benchmark | Ratio | Target | | Detail |\n|---|---|---|---|---|", flush=True)
    failed = [name for name in names if subprocess.run([sys.executable, FOLDER / f"{name}.py"]).returncode]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
