"""`score` against sacreBLEU, on seeded text full of the things that tokenisers trip over."""

import random

import pytest
import sacrebleu

from common import deepnet

PIECES = [
    *"the cat Hund straße été 猫 😀 a I 3 1.5 2,000 4-5 e-mail it's ... . , , - -- ? ( ) / \\ $ % _ ~ ^ `".split(),
    *'" &amp; &quot; &lt; &gt; &amp;lt; <skipped> x²'.split(),
    *"我爱你 。 ， “ ” — ☀ ひらがな 𠀀 ㄅ ︰ 龼".split(),
]
GAPS = [" ", " ", " ", " ", "", "  ", "\t", "\u00a0", "\u2028", "\u3000"]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("tokenize", ["13a", "zh", "char", "none"])
def test_scores_match_sacrebleu(tmp_path, seed, tokenize):
    rng = random.Random(seed)
    lines = [
        [rng.choice(PIECES) + rng.choice(GAPS) for _ in range(rng.randrange(rng.choice([4, 25])))]
        for _ in range(rng.choice([1, 3, 50]))
    ]

    def version():
        return [
            "".join(w if rng.random() > seed / 80 else rng.choice([*PIECES, "", ""]) for w in line) for line in lines
        ]

    hypotheses, references = version(), [version() for _ in range(1 + seed % 3)]
    flags = []
    for number, reference in enumerate(references):
        (tmp_path / str(number)).write_text("\n".join(reference) + "\n")
        flags += ["--ref", tmp_path / str(number)]
    ours = deepnet("score", *flags, "--tokenize", tokenize, text="\n".join(hypotheses) + "\n")

    bleu, chrf = sacrebleu.BLEU(tokenize=tokenize), sacrebleu.CHRF()
    assert ours["bleu"] == pytest.approx(bleu.corpus_score(hypotheses, references).score, abs=1e-9)
    assert ours["chrf"] == pytest.approx(chrf.corpus_score(hypotheses, references).score, abs=1e-9)
    assert (ours["signature"], ours["chrf_signature"]) == (str(bleu.get_signature()), str(chrf.get_signature()))
