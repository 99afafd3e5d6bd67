"""usage: from_python.py whole|stepped|function train --FLAG VALUE...

Does what `deepnet train` does, through the Python package.
"""

import sys
from typing import Any

import deepnet


def prenorm(x: deepnet.Tensor, f: deepnet.Sublayer) -> deepnet.Tensor:
    return x + f(f.norm(x))


def main(way: str, _command: str, *words: str) -> None:
    flags: dict[str, Any] = {
        flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)
    }
    if way == "function":
        flags["scheme"] = prenorm
    if way != "stepped":
        deepnet.train(**flags)
        return
    with deepnet.Trainer(**flags) as trainer:
        for row in trainer:
            if row["step"] == 1:
                print("update 1/", file=sys.stderr)  # the benchmark waits for this


if __name__ == "__main__":
    main(*sys.argv[1:])
