"""The manual's code runs, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.jobs import cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def steps_of(page):
    """What a reader of the page would do, in order: save a file, run some Python, or type a command."""
    for note, language, code in BLOCK.findall(page.read_text()):
        if note.startswith("file: "):
            yield "python", f"__import__('pathlib').Path({note[6:]!r}).write_text({code!r})"
        elif note != "not run" and language == "python":
            yield "python", code
        elif note != "not run" and language in ("console", "sh"):
            for line in code.replace("\\\n", " ").splitlines():
                if language == "sh" or line.startswith("$ "):
                    yield "shell", line.removeprefix("$ ")


def type_in(command):
    if command.startswith("tilewave ") and not set(command) & set("<>|&;*$"):
        # In this process, which spares the imports.
        result = cli(*shlex.split(command, comments=True)[1:])
        assert result.exit_code == 0, result.output
    else:
        subprocess.run(["bash", "-ec", command], check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps_of(page))], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch, request):
    for folder in ("pipelines", "jobs", "conf", "udfs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    steps = list(steps_of(page))
    if any("spark.read" in code for _, code in steps):
        # A JVM reads relative paths from where it started, so this page needs one of its own.
        for _, command in filter(lambda step: step[0] == "shell", steps):
            type_in(command)
        Path("page.py").write_text("\n".join(code for kind, code in steps if kind == "python"))
        monkeypatch.setenv(
            "PYSPARK_SUBMIT_ARGS", "--master local[1] --conf spark.ui.enabled=false pyspark-shell"
        )
        subprocess.run([sys.executable, "page.py"], check=True)
        return
    if any("SparkSession" in code or "--engine spark" in code for _, code in steps):
        request.getfixturevalue("spark")
    names = {"__name__": "__main__"}
    for kind, code in steps:
        exec(code, names) if kind == "python" else type_in(code)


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
