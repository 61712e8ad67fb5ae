"""Points Python at this slot wherever an installed package points at another checkout.

An editable install names the checkout that it was made from, so tests here would import that checkout's code.
"""

import os
import sys


def _redirect() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(here, "checkouts"), "rb") as listing:
        slot, *others = (os.fsdecode(path) for path in listing.read().split(b"\0"))

    def moved(path: str) -> str:
        real = os.path.realpath(path) + os.sep
        if real.startswith(slot + os.sep) or "site-packages" in real or "dist-packages" in real:
            return path
        for other in others:
            if real.startswith(other + os.sep) and not real.startswith(sys.base_prefix + os.sep):
                return os.path.normpath(slot + real[len(other) :])
        return path

    sys.path[:] = [moved(path) for path in sys.path if os.path.abspath(path) != here]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: moved(path) for package, path in mapping.items()})
            namespaces = getattr(module, "NAMESPACES", {})
            namespaces.update({package: [moved(path) for path in paths] for package, paths in namespaces.items()})
        elif name == "editables.redirector":
            mapping = getattr(module.RedirectingFinder, "_redirections", {})
            mapping.update({package: moved(path) for package, path in mapping.items()})

    # A launcher took itself off the PATH to get here, and the Pythons that this one starts need it too.
    launchers = os.environ.pop("ESCLUSA_LAUNCHERS", None)
    if launchers:
        os.environ["PATH"] = launchers + os.pathsep + os.environ.get("PATH", "")

    # This module hides the installation's own, which must still run.
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


_redirect()
