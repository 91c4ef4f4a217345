"""The built-in readers."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_readers() -> Factories:
    return {
        "hepmc": Lazy(f"{__name__}.formats:HepMCReader"),
        "hepmc-tree": Lazy(f"{__name__}.formats:HepMCTreeReader"),
        "eic-text": Lazy(f"{__name__}.formats:FortranReader"),
        "eictree": Lazy(f"{__name__}.formats:EICTreeReader"),
        "delphes": Lazy(f"{__name__}.formats:DelphesReader"),
        "edm4eic": Lazy(f"{__name__}.formats:EDM4eicReader"),
        "lund": Lazy(f"{__name__}.formats:LundReader"),
        "hipo": Lazy(f"{__name__}.formats:HipoReader"),
        "native": Lazy(f"{__name__}.native:NativeReader"),
        "flat": Lazy(f"{__name__}.flat:FlatReader"),
    }
