"""Finds the user's modules and classes by their names."""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import sys
import traceback
from typing import Any


class SetupError(Exception):
    """Why the instance cannot start, in one line for the status."""


def described(error: BaseException) -> str:
    """A traceback with only the frames that are not the runner's, nor those of Python's import system."""
    whole = traceback.TracebackException.from_exception(error)
    machinery = (os.path.dirname(__file__), os.path.dirname(importlib.__file__), "<frozen importlib")
    whole.stack[:] = [frame for frame in whole.stack if not frame.filename.startswith(machinery)]
    return "".join(whole.format()).rstrip()


def failed(doing: str, error: BaseException) -> SetupError:
    """Logs the whole traceback, and keeps its last line."""
    print(described(error), file=sys.stderr)
    return SetupError(f"cannot {doing}: {type(error).__name__}: {error}")


class Loader:
    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        sys.path[:0] = paths

    def _import(self, name: str) -> Any:
        # The user's queue.py is meant, even though the runner has already imported Python's module of that name.
        top = name.partition(".")[0]
        own = importlib.machinery.PathFinder.find_spec(top, self._paths)
        loaded = sys.modules.get(top)
        if own and own.origin and loaded and getattr(loaded, "__file__", None) != own.origin:
            del sys.modules[top]
        return importlib.import_module(name)

    def find(self, name: str) -> Any:
        """A name without a dot is a module. Any other is something in a module, or a module in a package."""
        module, _, member = name.rpartition(".")
        if name in ("serde.IdentitySerDe", "serde.PickleSerDe"):
            module = "pulsar.functions.serde"
        try:
            if not module:
                return self._import(member)
            found = self._import(module)
            if hasattr(found, "__path__") and not hasattr(found, member):
                return self._import(name)
            return getattr(found, member)
        except Exception as error:
            raise failed(f"import {name}", error) from None

    def make(self, name: str, *args: Any, **keywords: Any) -> Any:
        kind = self.find(name)
        try:
            return kind(*args, **keywords)
        except Exception as error:
            raise failed(f"create {name}", error) from None
