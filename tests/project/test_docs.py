"""The manual's code runs, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page):
    """One Python program that does what a reader of the page would do, in order."""
    steps = []
    for note, language, code in BLOCK.findall(page.read_text()):
        if note.startswith("file: "):
            steps.append(f"__import__('pathlib').Path({note[6:]!r}).write_text({code!r})")
        elif note == "not run":
            continue
        elif language == "python":
            steps.append(code)
        elif language in ("console", "sh"):
            lines = code.replace("\\\n", " ").splitlines()
            commands = lines if language == "sh" else [line[2:] for line in lines if line.startswith("$ ")]
            steps.append(
                f"__import__('subprocess').run(['bash', '-ec', {chr(10).join(commands)!r}], check=True)"
            )
    return "\n".join(steps)


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
    for folder in ("pipelines", "jobs", "conf", "udfs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "page.py").write_text(script_of(page))
    local = {"PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false pyspark-shell"}
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=os.environ | local, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_readme_shows_its_example_s_real_output(capsys):
    blocks = BLOCK.findall(PAGES[0].read_text())
    (example,) = [index for index, (_, language, _) in enumerate(blocks) if language == "python"]
    exec(blocks[example][2], {})
    assert capsys.readouterr().out == blocks[example + 1][2]
