from __future__ import annotations

import functools
from importlib import metadata
from pathlib import Path


@functools.cache
def find_program(name: str) -> Path:
    """Return the path of a program of this wheel, such as pulsar-admin, whether or not it is on PATH."""
    for file in metadata.files("pulsarkit") or []:
        if file.name not in (name, name + ".exe"):
            continue
        # With --target, pip moves the programs beside the package after it has recorded their paths.
        for path in (Path(file.locate()), Path(__file__).parent.parent / "bin" / file.name):
            if path.is_file():
                return path.resolve()
    raise FileNotFoundError(f"the installed pulsarkit has no program {name!r}")
