"""A file on its way to a reader."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Literal

import fsspec

from .beams import NUCLEUS, Beams
from .errors import InputError, unknown

GENERATOR_CUTS = ("hadronic", "lepton")
XROOTD = ("root://", "roots://", "xroot://", "xroots://")


def is_url(path: str) -> bool:
    return "://" in path


def require_protocol(path: str) -> None:
    """Refuse a URL whose protocol needs an extra that is not installed."""
    if path.startswith(XROOTD) and not (find_spec("fsspec_xrootd") and find_spec("XRootD")):
        raise InputError("root:// needs the extra xrootd: pip install 'dis-framework[xrootd]'")


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file.

    Attributes:
        beams: Needed where the file lacks them, and checked against the file's otherwise.
        columns: For a table, LUND or HIPO, our names with the file's, or with formulas of them.
        tree: Which tree, if a ROOT file has several.
        frame: That of a flat table whose beams cross at an angle.
        lepton_finder: A name or a function; None is the default finder.
        truth_definition: None is the file's own, or else "hadronic".
        weight: Which of several weights counts; None is the nominal one.
        generator_cut: The Q² that the generator cut on; None leaves it to the reader.
        detector_follows: Whether the user names a detector, which needs the generator's record.
        further: Columns of a table to read under their own names, if it has them and they are not mapped.
    """

    beams: Beams | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    tree: str | None = None
    frame: Literal["lab", "head-on"] | None = None
    lepton_finder: Any = None
    truth_definition: str | None = None
    weight: str | None = None
    generator_cut: Literal["hadronic", "lepton"] | None = None
    detector_follows: bool = False
    further: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.generator_cut not in (None, *GENERATOR_CUTS):
            raise unknown("generator cut", self.generator_cut, GENERATOR_CUTS)


@dataclass(frozen=True)
class EventFile:
    """A file as a reader gets it. Readers share its first bytes and its open ROOT directory.

    Attributes:
        path: A path or URL.
        options: What the user says about it.

    Example:
        >>> file = disfw.EventFile("events.dat")
        >>> print(file.beams(disfw.Beams(18, 275)))
        e- 18 × p 275 GeV
    """

    path: str
    options: ReadOptions = ReadOptions()

    @cached_property
    def head(self) -> bytes:
        """The first 4 kB as stored."""
        require_protocol(self.path)
        with fsspec.open(self.path, "rb", expand=False) as stream:
            return bytes(stream.read(4096))

    @staticmethod
    def uproot_options(path: str) -> dict[str, Any]:
        """For reading a ROOT file once through. Plain reads of a local one are much cheaper than fsspec's."""
        from uproot import MultithreadedFileSource

        local = {} if is_url(path) else {"handler": MultithreadedFileSource, "use_threads": False}
        return {"array_cache": None, **local}

    @cached_property
    def root(self) -> Any:
        """The uproot directory, or None if this is no ROOT file. It is closed once the readers return."""
        if not self.head.startswith(b"root\0"):
            return None
        import uproot

        file = uproot.ReadOnlyFile(self.path, **self.uproot_options(self.path))
        if (size := file.source.num_bytes) < file.fEND:
            file.close()
            raise InputError(f"the file is cut off: it has {size:,} of {file.fEND:,} bytes")
        return file.root_directory

    def close(self) -> None:
        """Close the ROOT directory, if it was opened."""
        if (directory := self.__dict__.pop("root", None)) is not None:
            directory.close()

    def beams(self, found: Beams | None = None) -> Beams:
        """The file's own beams, checked against any that the user states; else the stated ones.

        Args:
            found: The beams that the reader found in the file, if any.
        """
        stated = self.options.beams
        if found is None:
            if stated is None:
                raise InputError(
                    "the file does not state its beams; give them, as --beams 27.6x920 or "
                    'beams = "27.6x920", or as 10.6xfixed,p for a fixed target'
                )
            return stated
        if stated is not None:
            # A file that holds only the struck nucleons leaves it to the user to name their nucleus.
            if found.hadron_species in (NUCLEUS, "n") and stated.hadron_type.nucleons > 1:
                found = replace(found, hadron_species=stated.hadron_species)
            # "18x275" says nothing about the angle or the species, so the file's own stand.
            unstated = Beams(stated.lepton, stated.hadron)
            details = {
                name: getattr(found if getattr(stated, name) == getattr(unstated, name) else stated, name)
                for name in ("crossing_angle", "lepton_species", "hadron_species")
            }
            if not Beams(stated.lepton, stated.hadron, **details).agrees_with(found):
                raise InputError(f"the stated beams ({stated}) differ from the file's ({found})")
        return found
