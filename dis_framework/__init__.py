"""From deep-inelastic scattering event files to an unfolded cross section.

The public names are listed in `__init__.pyi` and imported on first use, for a quick start.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
