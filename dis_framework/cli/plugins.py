"""`disfw plugins`"""

import inspect


def plugins() -> None:
    """List the installed readers, methods, observables, unfolders, generators and detectors."""
    from ..plugin.registry import installed

    for kind, offers in installed().plugins.items():
        print(f"{kind}s")
        for plugin in (plugin for rivals in offers.values() for plugin in rivals):
            try:
                about = (inspect.getdoc(plugin.factory) or "").partition("\n")[0]
            except ImportError as error:
                about = f"(not usable: {error})"
            source = (
                "" if plugin.distribution == "dis-framework" else f" [{plugin.distribution} {plugin.version}]"
            )
            print(f"  {plugin.name:14} {about}{source}")
