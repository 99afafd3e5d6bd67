"""Times a training step from Python against the program's, and a Python scheme against its built-in twin."""

import sys
from pathlib import Path

from contenders import BUILD
from scaling import race_programs
from workloads import WORKLOADS

FROM_PYTHON = [sys.executable, str(Path(__file__).with_name("from_python.py"))]
PROGRAMS = {
    "the wheel's program": [str(Path(sys.executable).with_name("deepnet"))],
    "deepnet.train": [*FROM_PYTHON, "whole"],
    "Trainer.step": [*FROM_PYTHON, "stepped"],
    "deepnet.train, Python scheme": [*FROM_PYTHON, "function"],
    "build/deepnet": [str(BUILD / "deepnet")],
}


def main() -> None:
    workloads: dict[str, tuple[list[str], int]] = {"the defaults": ([], 100)}
    workloads |= {name: (WORKLOADS[name].flags(), WORKLOADS[name].steps) for name in ("deep100", "deep1000", "tiny")}
    for name, (flags, steps) in workloads.items():
        starts = {label: ([*flags, "--scheme", "prenorm"], program) for label, program in PROGRAMS.items()}
        race_programs(name, starts, rounds=10, steps=steps)


if __name__ == "__main__":
    main()
