"""Writes what follows from the tables of settings and of measurements: parts of the manual, or a stub.

It needs only the built module, with its folder on the PYTHONPATH. `tools/dev generate` sees to that.
"""

import argparse
import importlib
import re
import sys
from pathlib import Path

_core = importlib.import_module("_core")
Setting = tuple[str, str, str, str, str, str]  # the flag, the keyword, type, default, help and group

ROOT = Path(__file__).resolve().parents[2]

MEASUREMENTS = ROOT / "docs/reference/measurements.md"
TYPES = {"N": "int", "X": "float", "": "bool", "FILE": "PathLike | Iterable[PathLike]", "TEXT": "Text"}
PATHS = ("config", "output", "save_dir", "save_gradients", "save_logits", "sentencepiece_model", "weights")
OWN_TYPES = dict.fromkeys(PATHS, "PathLike") | {
    "scheme": "Scheme | Iterable[Scheme]",
    "schemes": "Scheme | Iterable[Scheme]",
    "batch": "PathLike | Mapping[str, object]",
}

TYPES_HEAD = '''"""The keywords of each call, for type checkers and editors."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypedDict

from deepnet._keywords import PathLike, Scheme

Text: TypeAlias = str | float | Iterable[object]  # a list stands for its items with commas between them
'''

PAGE_HEAD = """# Flags

<!-- `tools/dev generate` writes this page from the table of settings. -->

This page lists every flag of every command, as `deepnet COMMAND --help` does. [Commands](commands.md) explains what the
commands do.

- A value is a whole number (`N`), a real number (`X`), a word or a path (`TEXT`), or one or more paths (`FILE`).
- In a [config file](formats.md#config), a flag's name without its dashes is the key.
- In [Python](python.md), `--max-update 100` is the keyword `max_update=100`.
- Every command also takes `--help`, and `--no-mpi` to work alone even if `mpirun` or `srun` started it.
"""


def keyword_types() -> str:
    commands = _core.describe_commands()
    calls = {name.title(): commands[name][2] for name in commands}
    calls["Load"] = _core.describe_load()
    calls["Search"] = [setting for setting in _core.describe_search() if setting[0] != "nbest"]  # it has overloads
    text = TYPES_HEAD
    for name, settings in calls.items():
        text += f"\n\nclass {name}Flags(TypedDict, total=False):\n"
        for flag, keyword, kind, *_rest in settings:
            if not flag.isupper():
                text += f"    {keyword}: {OWN_TYPES.get(keyword, TYPES[kind])} | None\n"
    return text


def flag_table(settings: list[Setting]) -> str:
    text = "| Flag | Default | Meaning |\n|---|---|---|\n"
    for flag, _keyword, kind, default, meaning, _group in settings:
        usage = flag if flag.isupper() else f"--{flag} {kind}".strip()
        shown = f"`{default}`" if default and kind else ""
        text += f"| `{usage}` | {shown} | {meaning.replace('|', '&#124;').replace('[', '&#91;')} |\n"
    return text


def group_text(command: str, group: str, settings: list[Setting], of_train: list[Setting]) -> str:
    """A group that `train` has too is listed only there."""
    whole = [setting for setting in of_train if setting[5] == group]
    if command == "train" or not group or not set(settings) <= set(whole):
        return (f"\n### {group}\n\n" if group else "\n") + flag_table(settings)
    anchor = group.lower().replace(" ", "-")
    lacking = ", ".join(f"`--{setting[0]}`" for setting in whole if setting not in settings)
    return f"- Also the flags under [{group}](#{anchor}){', except ' if lacking else ''}{lacking}.\n"


def flags_page() -> str:
    commands = _core.describe_commands()
    text = PAGE_HEAD
    for name in sorted(commands, key=lambda name: name != "train"):
        summary, example, settings = commands[name]
        text += f"\n## {name}\n\n{summary}.\n\n    {example}\n"
        for group in sorted(dict.fromkeys(setting[5] for setting in settings), key=bool):
            own = [setting for setting in settings if setting[5] == group]
            part = group_text(name, group, own, commands["train"][2])
            text += "\n" + part if text.endswith("|\n") and part.startswith("-") else part
    return text


def measurements_page() -> str:
    """The page as it is, around a new table."""
    table = "| Name | Is | In |\n|---|---|---|\n"
    for name, meaning, *uses in _core.describe_measurements():
        places = [place for place, used in zip(("layers.csv", "sublayers.csv", "probe"), uses, strict=True) if used]
        table += f"| `{name}` | {meaning} | {', '.join(places)} |\n"
    return re.sub(r"(^\|.*\n)+", lambda _: table, MEASUREMENTS.read_text("utf-8"), count=1, flags=re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    parser.add_argument("--stub", type=Path, help="write only the types of the keywords, to this file")
    arguments = parser.parse_args()
    if arguments.stub:
        arguments.stub.write_text(keyword_types(), "utf-8")
        return
    for page, text in {ROOT / "docs/reference/flags.md": flags_page(), MEASUREMENTS: measurements_page()}.items():
        if not arguments.check:
            page.write_text(text, "utf-8")
        elif page.read_text("utf-8") != text:
            sys.exit(f"{page.name} is out of date: run tools/dev generate")


if __name__ == "__main__":
    main()
