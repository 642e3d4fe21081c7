"""A program that follows the manual passes mypy and pyright, and a misspelt option fails both."""

import doctest
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPTS = sorted((ROOT / "examples").glob("*.py"))
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)

# An error is wanted on each line that is marked, and on no other.
MISTAKES = """\
import puretree as pt
data = pt.regression({"x": [1, 2]}, [1, 2])
forest = pt.random_forest(data)
pt.to_text(forest[0]), forest[0].depth, [pt.rules(tree) for tree in forest]
pt.to_text(pt.load("tree.json")), pt.load("forest.json")[:5]
pt.gradient_boost(data, start=pt.from_data({}))
pt.grow(data, max_depth=2)
pt.grow(data, max_dept=2)  # wrong
pt.grow(data, max_depth="2")  # wrong
pt.random_forest(data, max_depth=2)
pt.random_forest(data, max_dept=2)  # wrong
pt.random_forest(data, max_depth="2")  # wrong
pt.gradient_boost(data, max_depth=2, learning_rate=0.1)
pt.gradient_boost(data, max_dept=2)  # wrong
pt.gradient_boost(data, learning_rat=0.1)  # wrong
pt.gradient_boost(data, max_depth="2")  # wrong
"""

# Each checker has its default settings, with two allowances. Libraries that ship no types, such as
# pandas, count as untyped. A page is many short programs, so it may give a name a new meaning.
MYPY = """\
[mypy]
ignore_missing_imports = True
allow_redefinition = True
"""
PYRIGHT = {"useLibraryCodeForTypes": False, "reportMissingModuleSource": False}


def program_of(page):
    """A page's examples, each on its own line of the page, but for those that show an error."""
    text = page.read_text("utf-8")
    lines = [""] * text.count("\n")
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        pieces = [(0, code)]
        if language == "pycon":
            examples = doctest.DocTestParser().get_examples(code)
            pieces = [(each.lineno, each.source) for each in examples if each.exc_msg is None]
        for offset, source in pieces:
            first = text.count("\n", 0, block.start(2)) + offset
            lines[first : first + source.count("\n")] = source.splitlines()
    return "\n".join(lines)


def write_programs(folder):
    """Each page and script as a module in ``folder``, and the name of each one's source."""
    programs = {page: program_of(page) for page in PAGES}
    programs |= {script: script.read_text("utf-8") for script in SCRIPTS}
    programs[ROOT / "mistakes"] = MISTAKES
    sources = {}
    for i, (source, program) in enumerate(programs.items()):
        (folder / f"program{i}.py").write_text(program, "utf-8")
        sources[f"program{i}.py"] = source.relative_to(ROOT).as_posix()
    return sources


def output_of(folder, *command, **variables):
    command, variables = [sys.executable, "-m", *command], os.environ | variables
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout, done.stdout + done.stderr  # 1 is for type errors
    return done.stdout


def mypy(folder):
    (folder / "mypy.ini").write_text(MYPY)
    cache = f"--cache-dir={ROOT / '.mypy_cache' / 'manual'}"
    options = ["--output=json", "--follow-imports=silent", cache]
    report = output_of(folder, "mypy", *options, ".", MYPYPATH=str(ROOT), PYTHONPATH="")
    for each in map(json.loads, report.splitlines()):
        if each["severity"] == "error":
            yield each["file"], each["line"], each["message"]


def pyright(folder):
    (folder / "pyrightconfig.json").write_text(json.dumps(PYRIGHT | {"extraPaths": [str(ROOT)]}))
    report = output_of(folder, "pyright", "--outputjson", "--pythonpath", sys.executable)
    for each in json.loads(report)["generalDiagnostics"]:
        if each["severity"] == "error":
            yield each["file"], each["range"]["start"]["line"] + 1, each["message"]


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_the_manual_passes_and_mistakes_fail(checker, tmp_path):
    sources = write_programs(tmp_path)
    errors = {(sources[Path(file).name], line): why for file, line, why in checker(tmp_path)}
    lines = enumerate(MISTAKES.splitlines(), 1)
    wrong = {("mistakes", number): line for number, line in lines if line.endswith("# wrong")}
    faults = [f"{at[0]}:{at[1]}: {why}" for at, why in errors.items() if at not in wrong]
    faults += [f"No error for {line}" for at, line in wrong.items() if at not in errors]
    assert not faults, "\n".join(faults)
