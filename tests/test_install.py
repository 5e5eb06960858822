import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import signloop

ROOT = Path(__file__).parents[1]
PACKAGES = (
    "api",
    "base",
    "channel",
    "decoder",
    "encoder",
    "files",
    "live",
    "report",
    "sensing",
    "sim",
)


def test_a_wheel_runs_beside_a_users_own_modules(tmp_path):
    source, site, home = tmp_path / "source", tmp_path / "site", tmp_path / "home"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-compile", "--target", site, source], check=True)
    modules = sum(len(list((source / name).rglob("*.py"))) for name in PACKAGES)
    assert len(list((site / "signloop").rglob("*.py"))) == modules

    home.mkdir()
    for name in PACKAGES:
        (home / f"{name}.py").write_text("raise SystemExit('a module of the user was imported')")
    # A classic decoder has few kernels to compile.
    words = "run --frames 3 --decoder biht --sparsity 5 --output out.npy"
    done = subprocess.run(
        [sys.executable, "-m", "signloop", *words.split()],
        cwd=home, env={**os.environ, "PYTHONPATH": str(site)}, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    # Its cache was cold, which it must say, and which must not change a single bit.
    assert done.stderr.count("Compiling") == 1
    expected = signloop.simulate(frames=3, decoder="biht", sparsity=5).reconstruction
    np.testing.assert_array_equal(np.load(home / "out.npy"), expected)
