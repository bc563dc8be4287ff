"""Leads imports of the user's working tree, as after `pip install -e .`, to the checkout under test."""

import os
import sys


def lead():
    here = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(here, "places"), "rb") as places:
        theirs, ours = (os.path.realpath(os.fsdecode(it)) for it in places.read().split(b"\0"))

    def inside(path, top):
        return path == top or path.startswith(top + os.sep)

    prefixes = [os.path.realpath(it) for it in (sys.prefix, sys.base_prefix)]
    stays = [ours, os.path.realpath(here)] + [it for it in prefixes if inside(it, theirs) and it != theirs]

    def led(path):
        real = os.path.realpath(path)
        if not inside(real, theirs) or "site-packages" in real.split(os.sep) or any(inside(real, it) for it in stays):
            return path
        return ours + real[len(theirs):]

    class Finder:
        """Stands before the finders that editable installs add, which bypass `sys.path`."""

        @classmethod
        def find_spec(cls, name, path=None, target=None):
            later = sys.meta_path[sys.meta_path.index(cls) + 1:]
            specs = (it.find_spec(name, path, target) for it in later if hasattr(it, "find_spec"))
            spec = next(filter(None, specs), None)
            if spec is None or not spec.has_location or led(spec.origin) == spec.origin:
                return spec
            if not os.path.exists(led(spec.origin)):
                raise ModuleNotFoundError(
                    "%s is in your working tree, but not in the commit; if it is built, build it in review.setup" % name, name=name
                )
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, led(spec.origin))

    sys.path[:] = [led(it) for it in sys.path if it != here]
    sys.meta_path.insert(0, Finder)


lead()
# This file has taken the place of the system's own, which must still run.
_ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # noqa: F401
except ImportError:
    sys.modules["sitecustomize"] = _ours
