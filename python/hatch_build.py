"""Generates `tenderbus.v1` from the market's own schemas at each build, so that it cannot drift."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateMessages(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        schemas, source = Path(self.root, "proto").resolve(), Path(self.root, "src")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{schemas}"]
        outputs = [f"--python_out={source}", f"--pyi_out={source}"]
        files = sorted(map(str, schemas.glob("tenderbus/v1/*.proto")))
        subprocess.run([*protoc, *outputs, *files], check=True)
        (source / "tenderbus/v1/__init__.py").touch()
