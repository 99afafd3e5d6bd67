"""The tokenizer of a model from transformers."""

import json
from pathlib import Path
from typing import Any

from deepnet._core import Error


def _as_configured(tokenizer: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """transformers lets tokenizer_config.json override tokenizer.json."""
    first = tokenizer.get("pre_tokenizer") or {}
    wanted = config.get("add_prefix_space")
    if wanted is not None and first.get("type") == "ByteLevel":
        first["add_prefix_space"] = bool(wanted)
    elif wanted is not None and first.get("type") == "Metaspace":
        if bool(wanted) != (first.get("prepend_scheme", "always") != "never"):
            raise Error("add_prefix_space of tokenizer_config.json contradicts tokenizer.json; give token ids")
    elif wanted is False and '"Prepend"' in json.dumps(tokenizer.get("normalizer")):
        raise Error("add_prefix_space of tokenizer_config.json contradicts tokenizer.json; give token ids")
    return tokenizer | {"padding": None, "truncation": None}


def _check_ends(spelled: list[str], config: dict[str, Any]) -> None:
    """Whether transformers obeys these two depends on its version and on the tokenizer's class."""
    for end, found in (("bos", spelled[:1]), ("eos", spelled[-1:])):
        token = config.get(f"{end}_token")
        if config.get(f"add_{end}_token") and found != [token.get("content") if isinstance(token, dict) else token]:
            raise Error(f"add_{end}_token of tokenizer_config.json contradicts tokenizer.json; give token ids")


def files_in(folder: Path | None) -> tuple[bytes, bytes]:
    """For a tokenizer that was put in the folder after its model was loaded."""
    paths = [Path(folder or "", name) for name in ("tokenizer.json", "tokenizer_config.json")]
    tokenizer, config = (path.read_bytes() if folder and path.is_file() else b"" for path in paths)
    return tokenizer, config


def encode(tokenizer_file: bytes, config_file: bytes, text: str) -> tuple[list[int], dict[int, str]]:
    """Returns the text's token ids, and how the vocabulary spells each."""
    if not tokenizer_file:
        raise Error("this model's folder has no tokenizer.json, so give token ids in place of text")
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise Error("text needs the folder's tokenizer: pip install tokenizers, or give token ids") from None
    try:
        config = dict(json.loads(config_file or "{}"))
        tokenizer = Tokenizer.from_str(json.dumps(_as_configured(json.loads(tokenizer_file), config)))
        if hasattr(tokenizer, "compile"):  # since tokenizers 1.0
            tokenizer = tokenizer.compile()
    except Exception as error:  # before 1.0 it raises nothing narrower
        raise Error(f"cannot use this model's tokenizer.json and tokenizer_config.json: {error}") from None
    ids = list(tokenizer.encode(text).ids)
    spelled = [str(tokenizer.id_to_token(token)) for token in ids]
    _check_ends(spelled, config)
    return ids, dict(zip(ids, spelled, strict=True))
