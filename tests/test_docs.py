"""The manual's `bash` and `python` blocks run as written, and its links lead somewhere."""

import doctest
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import signloop

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
WITH_EXAMPLES = sorted(
    ".".join(("signloop", *path.relative_to(ROOT).with_suffix("").parts)).replace(".api", "")
    for package in ROOT.glob("*/__init__.py")
    for path in package.parent.rglob("*.py")
    if ">>>" in path.read_text()
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.snippets
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:bash|python)")], ids=lambda page: page.name
)
def test_snippets_run(page, tmp_path):
    """In an empty folder: the page's shell blocks as one script, then its Python blocks as one."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # The other core has its own tests, and those of sweeps start the workers.
    environment = {**os.environ, "PATH": path, "LOKY_MAX_CPU_COUNT": "1"}
    for language, command in (("bash", ["bash", "-ec"]), ("python", [sys.executable, "-c"])):
        done = subprocess.run(
            [*command, "\n".join(blocks(page, language))],
            cwd=tmp_path, env=environment, capture_output=True, text=True,
        )  # fmt: skip
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_command_line_page_lists_every_setting():
    text = (ROOT / "docs" / "command-line.md").read_text()
    options = {f"--{name.replace('_', '-')}" for name in signloop.Settings.model_fields}
    assert options <= set(re.findall(r"--[a-z-]+", text))


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """A folder with the files that examples in docstrings name, and the `findings` of its study."""
    folder, small = tmp_path_factory.mktemp("user"), {"frame": 32, "bits": 64, "sparsity": 2}
    signloop.simulate(frames=10, record=folder / "ecg.rec", **small)
    study = {"delay": [0, "9ms"], "block": [16, 64], "repeats": 1, "jobs": 1}
    return folder, signloop.sweep(frames=2, output=folder / "delays", **study, **small)


class ShownOutput(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        """An example that shows no output only has to run."""
        return not want or super().check_output(want, got, optionflags)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_hold(module, user, monkeypatch):
    folder, findings = user
    monkeypatch.chdir(folder)
    runner = doctest.DocTestRunner(ShownOutput(), verbose=False)
    examples = doctest.DocTestFinder().find(
        import_module(module), extraglobs={"findings": findings}
    )
    assert any(each.examples for each in examples)
    assert not sum(runner.run(each).failed for each in examples)
