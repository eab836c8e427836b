import re

import pytest
from support.jobs import cli


@pytest.mark.parametrize("command", ["check", "explain"])
def test_the_manual_shows_real_output(command, root, tmp_path, monkeypatch):
    page = (root / "docs" / "inspecting.md").read_text()
    for name, content in re.findall(r"<!-- file: (\S+) -->\n```\w+\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    arguments, shown = re.search(rf"\$ tilewave ({command} .*?)\n(.*?)```", page, re.DOTALL).groups()
    said = cli(*arguments.split()).output
    # A file's size depends on the version of its writer.
    for piece in re.split(r"\n\.\.\.\n|[\d.]+ kB", shown):
        assert piece in said
