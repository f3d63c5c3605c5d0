"""Compiles every program under cmd/ into the wheel, for the platform that GOOS and GOARCH name, or else this one."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VERSION_SYMBOL = "github.com/pulsarkit/pulsarkit/pkg/internal/sys/version.release"

# The programs are static, so one wheel serves glibc and musl. Go needs macOS 12.
PLATFORM_TAGS = {
    ("linux", "amd64"): "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
    ("windows", "amd64"): "win_amd64",
    ("windows", "arm64"): "win_arm64",
}


def release_version() -> str:
    return os.environ.get("PULSARKIT_VERSION", "0.0.0-snapshot.source")


def wheel_version() -> str:
    """Python takes 1.2.3 and 1.2.3-rc.1 as they are, but has no word for a snapshot."""
    return release_version().replace("-snapshot.", ".dev0+")


class Programs(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        repository = Path(self.root).parent.parent
        system, architecture = subprocess.check_output(["go", "env", "GOOS", "GOARCH"], text=True).split()
        if (system, architecture) not in PLATFORM_TAGS:
            raise RuntimeError(f"pulsarkit has no wheel for {system} on {architecture}")
        self.scratch = Path(tempfile.mkdtemp())
        programs = self.scratch / "bin"
        linker_flags = f"-ldflags=-s -w -X {VERSION_SYMBOL}={release_version()}"
        subprocess.run(
            ["go", "build", "-trimpath", linker_flags, "-o", f"{programs}/", "./cmd/..."],
            cwd=repository,
            env={**os.environ, "CGO_ENABLED": "0"},
            check=True,
        )
        notices = self.scratch / "NOTICES"
        notices.write_bytes(subprocess.check_output(["sh", "release/notices"], cwd=repository))

        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + PLATFORM_TAGS[system, architecture]
        build_data["shared_scripts"] = {str(program): program.name for program in sorted(programs.iterdir())}
        build_data["extra_metadata"] = {str(repository / "LICENSE"): "LICENSE", str(notices): "NOTICES"}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.scratch)
