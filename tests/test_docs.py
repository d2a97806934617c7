"""The manual's commands and examples are run, page by page and in order, beside a copy of the examples."""

import re
import runpy
import shlex
import shutil
import sys
import types
from pathlib import Path

import pytest
from support import cli, read
from support.peano import install

import aiekit
from aiekit.cli.main import COMMANDS
from aiekit.driver.options import Options

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The first installs aiekit, and the second takes minutes.
NOT_RUN = ("python3 -m venv", "python -m benchmarks")


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(install(tmp_path / "peano")))
    for name in ("aie", "aie.utils", "aie.utils.config"):
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(aiecc_path=None))
    return tmp_path


def run_line(line, peano):
    program, *arguments = (word.replace("$PEANO_INSTALL_DIR", str(peano)) for word in shlex.split(line, comments=True))
    if program == "python":
        runpy.run_path(arguments[0], run_name="__main__")
        return
    outcome = cli(*{"aiekit": [], "aiekit-compile": ["compile"]}[program], *arguments)
    assert outcome.status == ("exits with 1" in line), f"{line}\n{outcome.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, workplace):
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
        assert language in ("sh", "python", "mlir", "asm", "text")
        if language == "python":
            exec(block, {"__name__": "__main__"})
        elif language == "mlir":
            read(block)
        for line in block.splitlines() if language == "sh" else ():
            if not line.startswith(NOT_RUN):
                run_line(line, workplace / "peano")
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example(command):
    outcome = cli(command, "--help")
    assert outcome.status == 0
    assert re.search(rf"example:\n +aiekit {command} ", outcome.stdout.decode())


def test_the_api_page_names_every_public_name_and_option():
    text = (ROOT / "docs" / "python-api.md").read_text(encoding="utf-8")
    assert [name for name in (*aiekit.__all__, *Options._fields) if f"`{name}" not in text] == []
