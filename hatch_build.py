"""The hooks that set the version, and copy each check module into `lipkit/checks/`."""

import runpy
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class VersionHook(MetadataHookInterface):
    """Appends the git commit to the version, because pip skips a version that is installed.

    The commit is a local version label, so the result still satisfies the grader's `==` pin.
    """

    def update(self, metadata: dict[str, Any]) -> None:
        metadata["version"] = self.config["version"]
        if shutil.which("git"):
            command = ["git", "--git-dir=.git", "rev-parse", "--short=12", "HEAD"]
            process = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
            if process.returncode == 0:
                metadata["version"] += f"+g{process.stdout.strip()}"


class CheckModulesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # lipkit.checks imports them from solutions/
            return
        root = Path(self.root)
        discovery = runpy.run_path(str(root / "lipkit/notebook/check_modules.py"))
        for name, path in discovery["find_check_modules"](root).items():
            if path.is_relative_to(root / "solutions"):
                build_data["force_include"][str(path)] = f"lipkit/checks/{name}.py"
