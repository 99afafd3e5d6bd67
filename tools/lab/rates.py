"""Writes race.json from the folder of `deepnet sweep --config docs/recipes/sweep-race.toml`."""

import json
import sys
from pathlib import Path

# The recipe's settings, as `train` spells them.
FLAGS = {"dim": 16, "ffn-dim": 32, "symbols": 10, "max-length": 6, "lr-scheduler": "cosine", "max-update": 300}


def main() -> None:
    rates: dict[str, dict[int, float]] = {}
    for best in json.loads((Path(sys.argv[1]) / "sweep.json").read_text())["best"]:
        if best["edge"]:
            sys.exit(f"{best['scheme']} at {best['depth']} layers is best at the {best['edge']} rate: widen the grid")
        rates.setdefault(best["scheme"], {})[best["depth"]] = best["lr"]
    Path(__file__).with_name("race.json").write_text(json.dumps({"flags": FLAGS, "rates": rates}, indent=1) + "\n")


if __name__ == "__main__":
    main()
