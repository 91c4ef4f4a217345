"""Where a result comes from: its input files, its date and its analysis file's commit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self


class InputFile(NamedTuple):
    """A file that a run read."""

    path: str  # or URL, as the analysis gives it
    size: int  # in bytes
    checksum: str  # SHA-256, in hexadecimal
    is_sampled: bool  # whether that is of pieces of a large file, and so not what sha256sum prints


@dataclass(frozen=True)
class Provenance:
    """What `result.provenance` holds.

    Attributes:
        date: That of the run in UTC, as "2027-01-04T12:30:00Z".
        files: The event files that were opened, then those of detectors, models, theories and tables.
        analysis_file: Its path, or None if the run was given an `Analysis`.
        commit: The git commit that was checked out there. None outside a repository, or without git.
        modified: Whether the settings are other than that commit's: the file was edited or never committed,
            or a script changed them, as by `redo`.
    """

    date: str
    files: tuple[InputFile, ...] = ()
    analysis_file: str | None = None
    commit: str | None = None
    modified: bool = False

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The reverse of `dataclasses.asdict`."""
        return cls(**{**stored, "files": tuple(InputFile(*file) for file in stored["files"])})
