"""`score` against sacreBLEU, on seeded text full of the things that tokenisers trip over."""

import random

import pytest
import sacrebleu

from common import deepnet

PIECES = [
    *"the cat Hund straße été 猫 😀 a I 3 1.5 2,000 4-5 e-mail it's ... . , , - -- ? ( ) / \\ $ % _ ~ ^ `".split(),
    *'" &amp; &quot; &lt; &gt; &amp;lt; <skipped> x²'.split(),
]
GAPS = [" ", " ", " ", " ", "", "  ", "\t", "\u00a0", "\u2028", "\u3000"]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("tokenize", ["13a", "none"])
def test_scores_match_sacrebleu(tmp_path, seed, tokenize):
    rng = random.Random(seed)
    references, hypotheses = [], []
    for _ in range(rng.choice([1, 3, 50])):
        words = [rng.choice(PIECES) + rng.choice(GAPS) for _ in range(rng.randrange(rng.choice([4, 25])))]
        references.append("".join(words))
        hypotheses.append("".join(w if rng.random() > seed / 60 else rng.choice([*PIECES, "", ""]) for w in words))
    (tmp_path / "ref").write_text("\n".join(references) + "\n")
    ours = deepnet("score", "--ref", tmp_path / "ref", "--tokenize", tokenize, text="\n".join(hypotheses) + "\n")

    bleu, chrf = sacrebleu.BLEU(tokenize=tokenize), sacrebleu.CHRF()
    assert ours["bleu"] == pytest.approx(bleu.corpus_score(hypotheses, [references]).score, abs=1e-9)
    assert ours["chrf"] == pytest.approx(chrf.corpus_score(hypotheses, [references]).score, abs=1e-9)
    assert (ours["signature"], ours["chrf_signature"]) == (str(bleu.get_signature()), str(chrf.get_signature()))
