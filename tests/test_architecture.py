import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_picture_matches_the_folders_and_the_linted_layers():
    block = re.search(r"```layers\n(.*?)\n```", (ROOT / "docs/architecture.md").read_text(), re.S)
    drawn = [line.split("  ")[0].split() for line in block[1].splitlines()]
    found = {p.name + "/" * p.is_dir() for p in (ROOT / "ccjax").glob("[a-z]*")}
    assert {name for line in drawn for name in line} == found - {"conf/", "py.typed"}
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = [" | ".join(Path(name).stem for name in line) for line in drawn]
    assert layers == contracts["contracts"][0]["layers"]
