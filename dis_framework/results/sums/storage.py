"""The file of a stored result: one NumPy archive with a description in JSON."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ...config.analysis import Analysis
from ...fill.archive import from_arrays, to_arrays
from ...fill.slices import Slice
from ...model.beams import Beams
from ...model.errors import InputError
from ...model.quantity import Quantity
from ...plugin.systematic import Variation
from ...support.files import PathLike, atomic
from ...support.settings import Unstored
from ..calibration import Calibration
from ..provenance import Provenance
from .format2 import with_cell_steps, with_detector_bins, with_overlaps_by_level
from .run import Finding, RunRecord, Test

RESULT_FORMAT = 3

Arrays = Mapping[str, Any]


def write_run(path: PathLike, run: RunRecord, fits: Mapping[str, Arrays]) -> None:
    """`fits` are the weights of the unbinned measurements, by name."""
    description = {
        "format": RESULT_FORMAT,
        "analysis": run.analysis.to_dict(),
        "beams": asdict(run.beams),
        "provenance": run.provenance and asdict(run.provenance),
        "slices": list(run.slices),
        "variations": {
            name: [vars(side) | {"change": side.change is not None} for side in sides]
            for name, sides in run.variations.items()
        },
        "quantities": {name: asdict(quantity) for name, quantity in run.quantities.items()},
        **{key: dict(getattr(run, key)) for key in ("versions", "histories", "skipped")},
        **{
            key: getattr(run, key)
            for key in ("resumed", "fingerprint", "findings", "identity", "verdict", "calibration")
        },
    }
    text = np.frombuffer(json.dumps(description).encode(), np.uint8)
    arrays = to_arrays(run.sums)
    for number, name in enumerate(run.analysis.unbinned):
        arrays |= {f"fit{number}.{key}": array for key, array in fits.get(name, {}).items()}
    # As `np.savez_compressed`, whose level of compression takes several times as long for a tenth less.
    with (
        atomic(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
    ):
        for name, array in ({"description": text} | arrays).items():
            with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_run(file: Path) -> dict[str, Any]:
    """The fields of a `Result`, from a file of any format. Those before 3 have no `findings`."""
    try:
        with file.open("rb") as stream, np.load(stream) as arrays:
            return _fields(json.loads(arrays["description"].tobytes()), arrays)
    except OSError as error:
        raise InputError(error.strerror or str(error)) from error
    except InputError:
        raise
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError("is damaged, or no result of disfw run") from error


def _fields(stored: Mapping[str, Any], arrays: Arrays) -> dict[str, Any]:
    version = stored["format"]
    if version > RESULT_FORMAT:
        raise InputError(f"has result format {version}; upgrade dis-framework to read it")
    analysis = Analysis.from_dict(
        stored["analysis"] if version >= 3 else with_detector_bins(stored["analysis"])
    )
    beams = Beams(**stored["beams"])
    fields: dict[str, Any] = {"analysis": analysis, "beams": beams} | {
        key: stored[key] for key in ("versions", "histories")
    }
    if version == 1:
        from .format1 import migrated

        return fields | migrated(analysis, beams, stored["q2_ranges"], arrays)

    fields |= {key: stored[key] for key in ("skipped", "resumed", "fingerprint")}
    fields["sums"] = from_arrays(with_cell_steps(arrays) if version == 2 else arrays)
    fields["slices"] = [
        Slice(name, sample, role, (*ends,), (*edges,)) for name, sample, role, ends, edges in stored["slices"]
    ]
    fields["variations"] = {
        name: [Variation(**side | {"change": Unstored(name) if side["change"] else None}) for side in sides]
        for name, sides in stored["variations"].items()
    }
    fields["quantities"] = {name: Quantity(**quantity) for name, quantity in stored["quantities"].items()}
    fits = {
        name: {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"fit{number}.")}
        for number, name in enumerate(analysis.unbinned)
    }
    fields["stored_fits"] = {name: fit for name, fit in fits.items() if fit}
    if version == 2:
        return fields | {"sums": with_overlaps_by_level(fields["sums"])}
    return fields | {
        "findings": [Finding(*each) for each in stored["findings"]],
        "provenance": stored.get("provenance") and Provenance.from_dict(stored["provenance"]),
        "identity": stored["identity"],
        "verdict": [Test(*each)._replace(blames=tuple(map(tuple, each[-1]))) for each in stored["verdict"]],
        "calibration": stored["calibration"] and Calibration(*stored["calibration"]),
    }
