"""Reads docs/gradient-flow.md, the one source of the lesson. The lab and the notebook are made from it.

A part is a numbered heading, a line with its minutes and its screen, some prose, and two questions. A question is a
paragraph that starts in bold, perhaps choices, an `sh` block, and its answer within <details>.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "docs/gradient-flow.md"

PART = re.compile(r"## \d\. (.+)\n\n\*(\d+) minutes\. In the lab: `#screen=(\w+)`\*\n\n")
QUESTION = re.compile(
    r"\*\*(?:Predict|Then try)\.\*\* (.+?)\n\n((?:- [A-D]\. [^\n]+\n)+\n)?```sh\n(.+?)```\n\n"
    r"<details><summary>Answer</summary>\n\n```text\n.+?```\n\n(.+?)\n\n</details>",
    re.DOTALL,
)
# A picture's title names the report's figure that it is.
PICTURE = re.compile(r'\n*!\[[^]]*\]\(([^ )]+)(?: "(.+)")?\)')

Flags = dict[str, str | bool]


def parse_command(line: str) -> tuple[str, Flags]:
    _, command, *words = shlex.split(line)
    flags: Flags = {} if words[0].startswith("--") else {"run": words[0]}
    for word, following in zip(words, [*words[1:], "--"], strict=True):
        if word.startswith("--"):
            flags[word[2:]] = following.startswith("--") or following
    return command, flags


@dataclass
class Question:
    text: str
    choices: dict[str, str]
    commands: list[tuple[str, Flags]]
    answer: str
    """Without the program's output and the pictures."""
    figures: list[str]


@dataclass
class Part:
    title: str
    minutes: int
    screen: str
    lead: str
    background: str
    prediction: Question
    exercise: Question

    @property
    def right_choice(self) -> str:
        """The answer starts with it, in bold."""
        letter = self.prediction.answer[2]
        assert letter in self.prediction.choices, f"the answer of {self.title} names no choice"
        return letter


def parse_question(text: str, choices: str, block: str, answer: str) -> Question:
    return Question(
        text,
        dict(re.findall(r"- (\w)\. (.+)", choices)),
        [parse_command(line) for line in block.replace("\\\n", "").splitlines()],
        PICTURE.sub("", answer),
        [figure for _path, figure in PICTURE.findall(answer) if figure],
    )


def parse_part(section: str) -> Part:
    heading = PART.match(section)
    assert heading, f"a part of the lesson does not start as the others do: {section[:80]}"
    lead, _, background = section[heading.end() : section.index("**Predict.**")].strip().partition("\n\n")
    prediction, exercise = (parse_question(*found) for found in QUESTION.findall(section))
    return Part(heading[1], int(heading[2]), heading[3], lead, background, prediction, exercise)


def read_lesson() -> tuple[str, list[Part], str]:
    """What the student needs to know, the parts, and the last section."""
    _start, words, *parts, end = re.split(r"^(?=## )", SOURCE.read_text("utf-8"), flags=re.MULTILINE)
    return words, [parse_part(part) for part in parts], end
