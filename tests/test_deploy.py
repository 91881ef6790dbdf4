"""The files in deploy/ keep up with the project."""

import re
import tomllib
from pathlib import Path

from monitor.config.load import load_config
from tests.parts import ROOT

DEPLOY = ROOT / "deploy"


def test_the_config_loads_with_its_commented_keys():
    text = (DEPLOY / "driftline.toml").read_text()
    Path("driftline.toml").write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", text))
    secrets = {"SMTP_PASSWORD": "x", "HEARTBEAT_URL": "https://example.com/x"}
    config = load_config(Path("driftline.toml"), secrets)
    assert config.database.url == "sqlite:////var/lib/driftline/driftline.db"
    assert config.email.to and config.heartbeat.url


def test_the_image_is_built_from_every_folder_of_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    copied = re.findall(r"(?m)^COPY (\w+) \1$", (DEPLOY / "Dockerfile").read_text())
    assert set(copied) == set(project["tool"]["setuptools"]["package-dir"].values())
