"""Finding a user's function or op by name."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from .errors import SetupError


class Loaded(NamedTuple):
    value: Any
    #: The file of its module, if that has one.
    file: str | None


def load(name: str) -> Loaded:
    """The object for `file.py:name` or `module:name`.

    This extends `sys.path`, so it is only for processes that are our own: the command and the worker.
    """
    place, _, attribute = name.rpartition(":")
    if not place or not attribute:
        raise SetupError(f"{name!r} is not of the form file.py:name or module:name")
    try:
        module = _import(place)
        return Loaded(attrgetter(attribute)(module), getattr(module, "__file__", None))
    except (Exception, SystemExit) as error:
        raise SetupError(f"cannot load {name}: {type(error).__name__}: {error}") from error


def _import(place: str) -> Any:
    sys.path.insert(0, os.getcwd())  # as `python -m` does, so that an installed copy never hides the user's
    if not place.endswith(".py"):
        return import_module(place)
    path = Path(place).absolute()
    sys.path.insert(0, str(path.parent))  # as `python file.py` does, so that it finds its neighbours
    spec = spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return module
