"""The built-in observables and collections."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_observables() -> Factories:
    return {
        "w": Lazy(f"{__name__}.inclusive:HadronicMass"),
        "delta": Lazy(f"{__name__}.inclusive:Delta"),
        "nu": Lazy(f"{__name__}.spin:EnergyTransfer"),
        "phi_s": Lazy(f"{__name__}.spin:SpinAzimuth"),
        "epsilon": Lazy(f"{__name__}.spin:Epsilon"),
        **{f"depol_{x}": Lazy(f"{__name__}.spin:Depolarisation{x.upper()}") for x in "abcvw"},
        "tau1b": Lazy(f"{__name__}.breit:OneJettiness"),
        "thrust": Lazy(f"{__name__}.shapes:Thrust"),
        "broadening": Lazy(f"{__name__}.shapes:Broadening"),
        "hemisphere_mass": Lazy(f"{__name__}.shapes:HemisphereMass"),
        "hemisphere_rho": Lazy(f"{__name__}.shapes:HemisphereRho"),
        "tau_c": Lazy(f"{__name__}.shapes:TauC"),
        "c_parameter": Lazy(f"{__name__}.shapes:CParameter"),
        "hadron_sum": Lazy(f"{__name__}.hadrons:HadronSum"),
        "charged_multiplicity": Lazy(f"{__name__}.hadrons:ChargedMultiplicity"),
        "jet_multiplicity": Lazy(f"{__name__}.jets:JetMultiplicity"),
        "lepton_jet_imbalance": Lazy(f"{__name__}.jets:LeptonJetImbalance"),
    }


@hookimpl
def disfw_collections() -> Factories:
    return {
        "hadron": Lazy(f"{__name__}.hadrons:Hadrons"),
        "pair": Lazy(f"{__name__}.pairs:Pairs"),
        "jet": Lazy(f"{__name__}.jets:Jets"),
        "dijet": Lazy(f"{__name__}.jets:Dijets"),
        "trijet": Lazy(f"{__name__}.jets:Trijets"),
    }
