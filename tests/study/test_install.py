"""An installed langscout, outside the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.studies import ROOT, Study

pytestmark = pytest.mark.pipeline


def install_from_git(directory):
    """Install a wheel of the working tree into `directory`/venv, and return its site-packages."""
    repository = Study(directory / "source")
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(command, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (repository.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository.path / name)
    repository.run_command("git", "init")
    repository.commit_all()

    repository.run_command("python", "-m", "venv", "--without-pip", directory / "venv")
    pip, url = [sys.executable, "-m", "pip"], f"git+{repository.path.as_uri()}"
    repository.environment = {"PYTHONPATH": ""}
    repository.run_command(*pip, "wheel", "--no-deps", "--no-build-isolation", url, "-w", directory)
    wheel, python = next(directory.glob("langscout-*.whl")), directory / "venv/bin/python"
    repository.run_command(*pip, "--python", python, "install", "--no-deps", wheel)
    # The environment gets this one's libraries, but not its editable langscout.
    site_packages = next(directory.glob("venv/lib/*/site-packages"))
    (site_packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(repository.path)
    return site_packages


def test_installed_package_runs_a_study_and_detects_an_upgrade(tmp_path, encoder_directory):
    site_packages = install_from_git(tmp_path)
    parent, study = (Study(x, tmp_path / "venv/bin") for x in (tmp_path, tmp_path / "study"))
    parent.environment = study.environment = {"PYTHONPATH": ""}
    parent.run_command("langscout", "init", "study")
    assert study.run_command("git", "status", "--porcelain") == ""
    study.use_encoders({"tiny": encoder_directory("bert")})
    study.set_params(task="pos")
    assert study.count_new_finetunes("repro") == 3
    assert len(study.read_table("reports/scores.csv")) == 9

    module = site_packages / "langscout/report/sections.py"
    module.write_text(module.read_text().replace("A model is fine-tuned", "Upgraded"))
    assert re.findall(r"Running stage '(\w+)'", study.run_dvc("repro")) == [
        "plan",
        "report",
        "track",
    ]
    assert "Upgraded" in (study.path / "reports/index.html").read_text()
