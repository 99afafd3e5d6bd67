"""The runs of the trial, each drawn from its number, and their data."""

import gzip
import random
from dataclasses import dataclass

from sentences import draw_pairs

TEXT = range(1000, 1180)
ROUND = 225  # generated runs, after which their families repeat
SENTENCES = 200
# Never choose a threshold by a held-back run. If one has led to a change, move its part to tuning and draw new ones.
PARTS = {
    "tuning": range(ROUND),
    "held-back": range(ROUND + 2, 2 * ROUND, 3),
    "text-tuning": TEXT[:140],
    "text-held-back": TEXT[140:],
    "quick": [3, 25, 37, 48, 51, 67, 82],  # short runs from the tuning part, of every truth and verdict
}

SCHEMES = "postnorm postnorm postnorm prenorm deepnorm deepnorm prenorm-scaled deepnorm-adam".split()
SCHEMES += "completep rezero b2t olmo2 admin subln keel postnorm-init prenorm-rms".split()
STREAMS = ["mhc", "resi-dual"]
FORMULAS = [
    "custom --branch-scale min(1,t/100)",
    "custom --norm-placement pre --branch-scale min(1,t/(100*l))",
    "custom --skip-scale 1+4/(1+t/20)",
    "custom --branch-scale min(1,t/1000)",
    "custom --branch-scale 1/(20-t)",
]
# The ranges of a run's settings. The families see to it that every truth is common.
FAMILIES = {
    "usual": {"rates": [3e-4, 1e-3, 3e-3], "warmups": [0, 20, 50], "depths": [2, 6, 12, 18, 30, 50]},
    "timid": {"rates": [1e-5, 3e-5, 1e-4], "warmups": [50, 200, 1000], "depths": [2, 6, 18, 50]},
    "rash": {"rates": [0.01, 0.03, 0.1, 1], "warmups": [0, 20, 50], "depths": [2, 6, 12, 30]},
    "ramp": {"rates": [0.02, 0.03, 0.05, 0.1], "warmups": [200, 300], "depths": [3, 6, 9], "updates": [300]},
    "sgd": {"rates": [0.003, 0.1, 0.5, 3, 30], "warmups": [0, 50, 200], "depths": [2, 6, 18]},
    "deep": {"rates": [1e-4, 3e-4, 1e-3], "warmups": [50, 200], "depths": [9, 12, 18, 30, 50], "schemes": ["postnorm"]},
    "muon": {"rates": [1e-5, 1e-4, 3e-3, 0.1, 1], "warmups": [0, 50, 200], "depths": [2, 6, 12]},
    "streams": {"rates": [3e-5, 1e-3, 0.03, 0.3], "warmups": [0, 50], "depths": [2, 6, 12], "schemes": STREAMS},
    "formulas": {"rates": [3e-5, 1e-3, 3e-3, 0.05], "warmups": [0, 50], "depths": [2, 6, 12], "schemes": FORMULAS},
}


@dataclass(frozen=True)
class Multi30k:
    """Its first pairs."""

    source: str
    target: str
    pairs: int


def family_of(number):
    number %= ROUND
    if number < 150:
        return ["usual", "ramp", "rash", "timid", "usual", "ramp", "sgd"][number % 7]
    return "deep" if number < 180 else ["muon", "streams", "formulas"][(number - 180) // 15]


def draw_run(number):
    """A toy task's name or a part of Multi30k, and the flags of `train`."""
    rng = random.Random(number)
    if number in TEXT:
        return draw_text_run(rng, number)
    name = family_of(number)
    family = FAMILIES[name]
    task = rng.choice(["reverse", "reverse", "copy", "sort", "numbers", "grammar", "text"])
    depth = rng.choice(family["depths"])
    one_to_one = task in ("reverse", "copy", "sort")
    layers = rng.choice([(depth, depth)] * 3 + [(0, depth)] + [(depth, 0)] * one_to_one)
    data = "--train-tsv train.tsv --valid-tsv valid.tsv --vocab-size 300 --batch-size 16"
    scheme = rng.choice(family.get("schemes", SCHEMES))
    flags = (
        f"--scheme {scheme} --encoder-layers {layers[0]} --decoder-layers {layers[1]} "
        f"{data if task == 'text' else '--task ' + task} --optimizer {name if name in ('sgd', 'muon') else 'adam'} "
        f"--lr {rng.choice(family['rates']):g} --warmup-updates {rng.choice(family['warmups'])} "
        f"--max-update {rng.choice(family.get('updates', [60, 150, 200, 300]))} --seed {number}"
    )
    return ("grammar" if task == "text" else task), flags.split()


def draw_text_run(rng, number):
    """Most are meant to fail: too short, too slow, too fast, or under a scheme that cannot take the depth."""
    languages = rng.choice([("de", "en"), ("en", "de"), ("en", "fr"), ("cs", "en")])
    data = Multi30k(*languages, rng.choice([300, 1000, 1000, 3000]))
    scheme = rng.choice(["deepnorm"] * 4 + ["postnorm"] * 2 + ["prenorm", "deepnorm-adam", *STREAMS, *FORMULAS[:2]])
    depth = rng.choice([2, 3, 6] + [12] * (scheme == "postnorm"))
    encoder_layers = rng.choice([depth] * 4 + [0])
    flags = (
        f"--train-tsv train.tsv --valid-tsv valid.tsv --scheme {scheme} --encoder-layers {encoder_layers} "
        f"--decoder-layers {depth} --dim 64 --optimizer {rng.choice(['adam'] * 4 + ['muon'])} "
        f"--lr {rng.choice([5e-5, 2e-4, 5e-4, 2e-3, 6e-3, 0.01, 0.05]):g} --warmup-updates {rng.choice([0, 50, 200])} "
        f"--lr-scheduler {rng.choice(['constant', 'cosine'])} --dropout {rng.choice([0, 0, 0.1, 0.1, 0.3, 0.7])} "
        f"--max-update {rng.choice([150, 300, 600, 1500])} --seed {number}"
    )
    return data, flags.split()


def read_pairs(data, multi30k, part, count):
    sides = []
    for language in (data.source, data.target):
        content = (multi30k / "raw" / f"{part}.{language}.gz").read_bytes()
        lines = (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).splitlines()
        sides.append([line.decode().replace("\t", " ") for line in lines[:count]])
    return list(zip(*sides, strict=True))


def write_data(data, folder, multi30k):
    """Writes train.tsv and valid.tsv. Returns the lines of other sources, and of their references."""
    if isinstance(data, Multi30k):
        counts = {"train": data.pairs, "val": 1000, "test_2016": SENTENCES}
        train, valid, test = (read_pairs(data, multi30k, part, count) for part, count in counts.items())
    else:
        rng = random.Random(data)
        train, valid = (draw_pairs(rng, "grammar", count) for count in (600, 200))
        test = draw_pairs(rng, data, SENTENCES)
    for name, pairs in (("train.tsv", train), ("valid.tsv", valid)):
        (folder / name).write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    return ([line + "\n" for line in side] for side in zip(*test, strict=True))
