"""Static checks of the dev container, and a run of its script. No test starts Docker."""

import json
import subprocess
from pathlib import Path

from lipkit.notebook.filesystem import write_atomically

CONTAINER_DIRECTORY = Path(__file__).parents[2] / ".devcontainer"


def parse_mount(specification):
    return dict(option.split("=") for option in specification.split(","))


def test_workspace_is_on_a_volume_that_the_user_owns():
    config = json.loads((CONTAINER_DIRECTORY / "devcontainer.json").read_text())
    workspace, host = map(parse_mount, [config["workspaceMount"], *config["mounts"]])
    assert (workspace["type"], workspace["target"]) == ("volume", config["workspaceFolder"])
    assert not Path(host["target"]).is_relative_to(workspace["target"])
    assert config["onCreateCommand"] == f"copy-clone {host['target']} {workspace['target']}"
    dockerfile = (CONTAINER_DIRECTORY / config["build"]["dockerfile"]).read_text()
    user = config["remoteUser"]
    assert f"--owner {user} --group {user} {workspace['target']}" in dockerfile


def test_clone_is_copied_once_without_the_host_environment(tmp_path):
    host, volume = tmp_path / "host", tmp_path / "volume"
    for name in (".devcontainer/Dockerfile", ".venv/bin/python", "grading/gradebook.db"):
        write_atomically(host / name, "host")
    volume.mkdir()
    command = ["bash", CONTAINER_DIRECTORY / "copy-clone", host, volume]
    subprocess.run(command, check=True)
    gradebook_path = volume / "grading" / "gradebook.db"
    assert gradebook_path.read_text() == "host"
    assert not (volume / ".venv").exists()
    gradebook_path.write_text("marked")
    subprocess.run(command, check=True)
    assert gradebook_path.read_text() == "marked"
