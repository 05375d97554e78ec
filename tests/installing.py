"""Copies, wheels and environments for tests that install things, so that .venv stays as it is."""

import importlib.metadata
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

# pip then downloads nothing, and builds with the setuptools that is here. It reads "0" as the flag.
NO_DOWNLOADS = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}


def run(*words, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def copy_project(to):
    """Building writes into the source folder, so it is done in a copy."""
    left = (".venv", ".git", ".*_cache", "__pycache__", "*.egg-info", "build", "dist", "workdirs")
    return Path(shutil.copytree(ROOT, to, ignore=shutil.ignore_patterns(*left)))


def build_wheel(project, to):
    words = ["-m", "pip", "wheel", "--no-deps", "--wheel-dir", to, project]
    run(sys.executable, *words, env=os.environ | NO_DOWNLOADS)
    (wheel,) = to.glob("*.whl")
    return wheel


def find_python(version, folder):
    """That Python: from the PATH or pyenv, or else installed into `folder` from conda-forge."""
    if found := shutil.which(f"python{version}"):
        words, env = [found, "-c", "import sys; print(sys.executable)"], {"PYENV_VERSION": version}
        asked = subprocess.run(words, env=os.environ | env, capture_output=True, text=True)
        if asked.returncode == 0:
            return asked.stdout.strip()
    if not shutil.which("micromamba"):
        pytest.skip(f"NOT CHECKED: this machine has neither python{version} nor micromamba")
    run("micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", f"python={version}")
    return folder / "bin" / "python"


class Environment:
    """A new virtual environment. One that `inherits` also sees the packages of this one."""

    def __init__(self, folder, inherits=False, python=sys.executable):
        run(python, "-m", "venv", "--without-pip", folder)
        self.bin, self.python = folder / "bin", folder / "bin" / "python"
        (self.packages,) = folder.glob("lib/python*/site-packages")
        if inherits:
            (self.packages / "inherited.pth").write_text("\n".join(site.getsitepackages()))

    def link(self, requirements):
        """Gives it these of the packages that are installed here, with all that they require."""
        waiting, seen = [(line, "") for line in requirements], set()
        while waiting:
            line, extra = waiting.pop()
            wanted = Requirement(line)
            if wanted.marker and not wanted.marker.evaluate({"extra": extra}):
                continue
            name = canonicalize_name(wanted.name)
            if not (new := {(name, one) for one in ("", *wanted.extras)} - seen):
                continue
            seen |= new
            package = importlib.metadata.distribution(name)
            waiting += [(line, extra) for _, extra in new for line in package.requires or ()]
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (self.packages / top).exists():
                    (self.packages / top).symlink_to(package.locate_file(top))

    def variables(self):
        """Those of a shell in which it is activated."""
        kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return kept | {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}"}

    def pip(self, *words):
        return run(sys.executable, "-m", "pip", "--python", self.python, *words)

    def install_or_skip(self, requirement):
        """Skips only if the index has no release at all; a missing version is still a failure."""
        try:
            self.pip("install", "--no-deps", requirement)
        except AssertionError as failure:
            if "(from versions: none)" not in str(failure) or "Retrying" in str(failure):
                raise
            pytest.skip(f"NOT CHECKED: the package index offers this machine no {requirement}")
