"""The tokenizer of a folder from transformers."""

import json
from pathlib import Path

from deepnet._core import Error


def encode(folder: Path, text: str) -> tuple[list[int], dict[int, str]]:
    """Returns the text's token ids, and how the vocabulary spells each."""
    file = folder / "tokenizer.json"
    if not file.is_file():
        raise Error(f"{folder} has no tokenizer.json, so give token ids in place of text")
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise Error("text needs the folder's tokenizer: pip install tokenizers, or give token ids") from None
    try:
        whole_sentences = json.loads(file.read_bytes()) | {"padding": None, "truncation": None}
        tokenizer = Tokenizer.from_str(json.dumps(whole_sentences))
        if hasattr(tokenizer, "compile"):  # since tokenizers 1.0
            tokenizer = tokenizer.compile()
    except Exception as error:  # before 1.0 it raises nothing narrower
        raise Error(f"cannot read {file}: {error}") from None
    ids = list(tokenizer.encode(text).ids)
    return ids, {token: str(tokenizer.id_to_token(token)) for token in ids}
