"""Recognising the particle formats. Every file passes here, so nothing heavy is imported until one fits."""

import codecs
import re

from dis_framework import EventFile, InputError
from dis_framework.inputs.native import HEADER
from dis_framework.plugin.protocols import Source

from .edm4eic_names import COLLECTIONS, EDM4EIC_BRANCHES
from .packing import TextFile

TITLE = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*([\w-]{1,40})[ \t]+EVENT[ \t]+FILE", re.IGNORECASE)
# A count, and nine more numbers or more.
LUND_HEADER = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*\d+\.?0*([ \t]+[-+.\d][-+.\dEeD]*){9}")
HIPO_MARK = b"HIPO"


def _own_tree(file: EventFile, name: str) -> bool:
    """A user who names columns or another tree wants the file read as a flat table."""
    if file.root is None or file.options.columns or file.options.tree not in (None, name):
        return False
    return name in file.root and file.root.classname_of(name).endswith(("TTree", "RNTuple"))


def _first_text(file: EventFile) -> bytes:
    """The start of the file, unpacked."""
    head, text = file.head, TextFile.of(file)
    if text.compression:
        with text.open() as stream:
            head = stream.read(4096)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("it is UTF-16 text; save the file as UTF-8")
    return head


class FortranReader:
    """The text of the EIC's Pythia 6, DJANGOH, RAPGAP, BeAGLE and Sartre, plain or compressed."""

    def __call__(self, file: EventFile) -> Source | None:
        if not (title := TITLE.match(_first_text(file))):
            return None
        from .fortran import open_text

        return open_text(file, title[1].decode())


class LundReader:
    """The LUND text that GEMC takes, plain or compressed."""

    def __call__(self, file: EventFile) -> Source | None:
        if not LUND_HEADER.match(_first_text(file)):
            return None
        from .lund import open_text

        return open_text(file)


class HipoReader:
    """CLAS12's data and simulation."""

    def __call__(self, file: EventFile) -> Source | None:
        if not file.head.startswith(HIPO_MARK):
            return None
        from .hipo import open_hipo

        return open_hipo(file)


class EICTreeReader:
    """The ROOT tree that eic-smear builds from a generator's output."""

    def __call__(self, file: EventFile) -> Source | None:
        if not _own_tree(file, "EICTree"):
            if _own_tree(file, "Smeared") and "eventS" in file.root["Smeared"]:
                raise InputError(
                    "it is eic-smear's Smeared tree, which lacks the truth and whose particles only "
                    "eic-smear can unpack; read the EICTree that it was made from, and name a detector"
                )
            return None
        from .eictree import EICTree

        return EICTree.survey(file, file.root["EICTree"])


class HepMCReader:
    """HepMC2 and HepMC3 text, plain or compressed."""

    def __call__(self, file: EventFile) -> Source | None:
        head = _first_text(file)
        if b"<LesHouchesEvents" in head:
            raise InputError(
                "it is a Les Houches file, which holds partons and no hadrons; pass it through Pythia, "
                "Herwig or Sherpa, and read the HepMC file that they write"
            )
        if b"HepMC::IO_GenEvent-START" not in head and b"HepMC::Asciiv3-START" not in head:
            return None
        from .hepmc import open_text

        return open_text(file)


class HepMCTreeReader:
    """The ROOT tree that HepMC3 writes."""

    def __call__(self, file: EventFile) -> Source | None:
        if not _own_tree(file, "hepmc3_tree"):
            return None
        from .hepmc_tree import HepMCTree

        return HepMCTree.open(file)


class DelphesReader:
    """Delphes output."""

    def __call__(self, file: EventFile) -> Source | None:
        if not _own_tree(file, "Delphes"):
            return None
        from .delphes import Delphes

        return Delphes.open(file)


class EDM4eicReader:
    """The output of ePIC's simulation and reconstruction, as a TTree or an RNTuple."""

    def __call__(self, file: EventFile) -> Source | None:
        if not _own_tree(file, "events") or HEADER in file.root:  # our own files have such a tree too
            return None
        from .pruning import open_tree

        with open_tree(file.path, "events", EDM4EIC_BRANCHES) as tree:
            if not any(name.partition(".")[0] in COLLECTIONS for name in tree.keys(recursive=False)):
                return None
            from .edm4eic import EDM4eic

            return EDM4eic.survey(file, tree)
