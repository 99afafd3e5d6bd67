"""Writes the lesson as a notebook, in which each command is the same call in Python."""

import argparse
import json
import re
import sys

from lesson import SOURCE, Flags, Question, read_lesson

START = """# Gradient flow: a lesson

Why does a deep transformer fail to train, and what do the cures change? This lesson takes 90 minutes.
[Install the Python package](install.md#the-python-package) first. Write down your prediction, run the cell, and only
then open the answer. [The lab](the-lab.md) and [the page](gradient-flow.md) ask the same questions."""


def python_value(value: str | bool) -> str:
    if value is True or re.fullmatch(r"[\d.e-]+", str(value)):
        return str(value)
    return json.dumps(value)


def python_call(command: str, flags: Flags) -> str:
    keywords = [f"{name.replace('-', '_')}={python_value(value)}" for name, value in flags.items()]
    return f"deepnet.{command}({', '.join(keywords)})"


def question_cells(kind: str, question: Question) -> list[tuple[str, str]]:
    choices = "".join(f"\n- {letter}. {text}" for letter, text in question.choices.items())
    calls = "".join(f"    {python_call(*command)},\n" for command in question.commands)
    return [
        ("markdown", f"**{kind}.** {question.text}\n{choices}"),
        ("code", f'results = [\n{calls}]\nprint(*results, sep="\\n\\n")'),
        *(("code", f'deepnet.report(*results).figure("{name}")') for name in question.figures),
        ("markdown", f"<details><summary>Answer</summary>\n\n{question.answer}\n\n</details>"),
    ]


def notebook_text() -> str:
    words, parts, end = read_lesson()
    cells = [("markdown", START), ("code", "import deepnet"), ("markdown", words)]
    for number, part in enumerate(parts, 1):
        heading = f"## {number}. {part.title}\n\n*{part.minutes} minutes*"
        cells.append(("markdown", f"{heading}\n\n{part.lead}\n\n{part.background}"))
        cells += question_cells("Predict", part.prediction) + question_cells("Then try", part.exercise)
    cells.append(("markdown", end))
    unrun: dict[str, object] = {"execution_count": None, "outputs": []}
    notebook = {
        "cells": [
            {"cell_type": kind, "id": f"cell-{i}", "metadata": {}, "source": text.strip().splitlines(keepends=True)}
            | (unrun if kind == "code" else {})
            for i, (kind, text) in enumerate(cells)
        ],
        "metadata": {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the notebook is out of date")
    path = SOURCE.with_suffix(".ipynb")
    if not parser.parse_args().check:
        path.write_text(notebook_text(), "utf-8")
    elif path.read_text("utf-8") != notebook_text():
        sys.exit(f"{path.name} is out of date: run tools/dev generate")


if __name__ == "__main__":
    main()
