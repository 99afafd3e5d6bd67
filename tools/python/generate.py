"""Writes what follows from the tables of settings and of measurements: parts of the manual, or a stub.

It needs only the built module, with its folder on the PYTHONPATH. `tools/dev generate` sees to that.
"""

import argparse
import importlib
import re
import shlex
import sys
from pathlib import Path

_core = importlib.import_module("_core")
Setting = tuple[str, str, str, str, str, str]  # the flag, the keyword, type, default, help and group

ROOT = Path(__file__).resolve().parents[2]

MEASUREMENTS = ROOT / "docs/measurements.md"
TYPES = {"N": "int", "X": "float", "": "bool", "FILE": "PathLike | Iterable[PathLike]", "TEXT": "Text"}
PATHS = ("config", "output", "save_dir", "save_gradients", "save_logits", "sentencepiece_model", "weights")
OWN_TYPES = dict.fromkeys(PATHS, "PathLike") | {
    "scheme": "Scheme | Iterable[Scheme]",
    "schemes": "Scheme | Iterable[Scheme]",
    "batch": "PathLike | Mapping[str, object]",
    "corpus": "PathLike | Texts",
    "targets": "PathLike | Texts",
}

TYPES_HEAD = '''"""The keywords of each call, for type checkers and editors."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypedDict

from deepnet._keywords import PathLike, Scheme, Texts

Text: TypeAlias = str | float | Iterable[object]  # a list stands for its items with commas between them
'''

PAGE_HEAD = """# Flags

<!-- `tools/dev generate` writes this page from the table of settings. -->

A flag is shown with its default, or else with what it takes: a whole number (`N`), a real one (`X`), a word or a path
(`TEXT`), or one or more paths (`FILE`). Every [command](commands.md) also takes `--json`,
`--help` and [`--no-mpi`](mpi.md).
"""


def keyword_types() -> str:
    commands = _core.describe_commands()
    calls = {name.title(): commands[name][2] for name in commands}
    calls |= {"Load": _core.describe_load(), "Evaluate": _core.describe_evaluate()}
    calls["Generate"] = _core.describe_generate()
    calls["Search"] = [setting for setting in _core.describe_search() if setting[0] != "nbest"]  # it has overloads
    text = TYPES_HEAD
    for name, settings in calls.items():
        text += f"\n\nclass {name}Flags(TypedDict, total=False):\n"
        for flag, keyword, kind, *_rest in settings:
            if not flag.isupper():
                text += f"    {keyword}: {OWN_TYPES.get(keyword, TYPES[kind])} | None\n"
    return text


def flag_table(settings: list[Setting]) -> str:
    text = "\n| Flag | Meaning |\n|---|---|\n"
    for flag, _keyword, kind, default, meaning, _group in settings:
        usage = flag if flag.isupper() else f"--{flag} {kind and (shlex.quote(default) if default else kind)}".strip()
        text += f"| `{usage}` | {meaning.replace('|', '&#124;').replace('[', '&#91;')} |\n"
    return text


def train_text(groups: dict[str, list[Setting]]) -> str:
    return "\n## train\n" + "".join((f"\n### {name}\n" if name else "") + flag_table(groups[name]) for name in groups)


def command_text(name: str, settings: list[Setting], of_train: dict[str, list[Setting]]) -> str:
    """A group that the command mostly shares with `train` is only linked."""
    links = []
    for group, whole in of_train.items():
        lacking = [f"`--{setting[0]}`" for setting in whole if setting not in settings]
        if group and len(lacking) < len(whole) / 2:
            link = f"[{group}](#{group.lower().replace(' ', '-')})"
            links.append(f"{link}, without {', '.join(lacking)}" if lacking else link)
            settings = [setting for setting in settings if setting not in whole]
    return f"\n## {name}\n{flag_table(settings)}" + (f"\nAlso the flags under {'; '.join(links)}.\n" if links else "")


def flags_page() -> str:
    commands = {
        name: [setting for setting in about[2] if setting[0] != "json"]
        for name, about in _core.describe_commands().items()
    }
    groups: dict[str, list[Setting]] = {"": []}
    for setting in commands.pop("train"):
        groups.setdefault(setting[5], []).append(setting)
    return PAGE_HEAD + train_text(groups) + "".join(command_text(name, commands[name], groups) for name in commands)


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
    for page, text in {ROOT / "docs/flags.md": flags_page(), MEASUREMENTS: measurements_page()}.items():
        if not arguments.check:
            page.write_text(text, "utf-8")
        elif page.read_text("utf-8") != text:
            sys.exit(f"{page.name} is out of date: run tools/dev generate")


if __name__ == "__main__":
    main()
