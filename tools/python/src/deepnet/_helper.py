"""Tokenizes for a model from transformers, and fetches one from the hub. See tools/io/python_helper.hpp.

The `deepnet` command runs this file by itself, so it imports nothing of the package.
"""

import json
import sys
from functools import lru_cache
from typing import Any


class Refusal(Exception):
    """It becomes a deepnet.Error."""


def _contradiction(setting: str) -> Refusal:
    return Refusal(f"{setting} of tokenizer_config.json contradicts tokenizer.json; give token ids")


def _as_configured(tokenizer: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """transformers lets tokenizer_config.json override tokenizer.json."""
    first, normalizer = tokenizer.get("pre_tokenizer") or {}, tokenizer.get("normalizer") or {}
    wanted = config.get("add_prefix_space")
    if wanted is not None and first.get("type") == "ByteLevel":
        first["add_prefix_space"] = bool(wanted)
    elif wanted is not None and first.get("type") == "Metaspace":
        if bool(wanted) != (first.get("prepend_scheme", "always") != "never"):
            raise _contradiction("add_prefix_space")
    elif wanted is False and '"Prepend"' in json.dumps(normalizer):
        raise _contradiction("add_prefix_space")
    if normalizer.get("type") == "BertNormalizer":
        names = {"do_lower_case": "lowercase", "strip_accents": "strip_accents"}
        names["tokenize_chinese_chars"] = "handle_chinese_chars"
        normalizer.update({ours: config[theirs] for theirs, ours in names.items() if theirs in config})
    return tokenizer | {"padding": None, "truncation": None}


class Tokenizer:
    def __init__(self, tokenizer_file: bytes, config_file: bytes) -> None:
        import tokenizers

        if not tokenizer_file:
            raise Refusal("this model's folder has no tokenizer.json, so give token ids in place of text")
        self._options: dict[str, bool] = {}
        try:
            config = dict(json.loads(config_file or "{}"))
            self._inner = tokenizers.Tokenizer.from_str(json.dumps(_as_configured(json.loads(tokenizer_file), config)))
            splits = bool(config.get("split_special_tokens"))
            if hasattr(self._inner, "compile"):  # since tokenizers 1.0
                self._inner, self._options = self._inner.compile(), {"encode_special_tokens": splits}
            else:
                self._inner.encode_special_tokens = splits
        except Exception as error:  # before 1.0 it raises nothing narrower
            raise Refusal(f"cannot use this model's tokenizer.json and tokenizer_config.json: {error}") from None
        self._check_ends(config)

    def _check_ends(self, config: dict[str, Any]) -> None:
        """Whether transformers obeys these two depends on its version and on the tokenizer's class."""
        for end, place in (("bos", 0), ("eos", -1)):
            token = config.get(f"{end}_token")
            wanted = token.get("content") if isinstance(token, dict) else token
            if config.get(f"add_{end}_token") and wanted:
                added = self.encode([""])[0]
                if not added or self.spelling(added[place]) != wanted:
                    raise _contradiction(f"add_{end}_token")

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [list(encoding.ids) for encoding in self._inner.encode_batch(texts, **self._options)]

    def decode(self, ids: list[int]) -> str:
        return str(self._inner.decode(ids, skip_special_tokens=True))

    def spelling(self, token: int) -> str:
        return str(self._inner.id_to_token(token))

    def bytes_in(self, ids: list[int]) -> int:
        """A part of a letter counts as nothing."""
        return len(self.decode(ids).replace("\N{REPLACEMENT CHARACTER}", "").encode())


tokenizer_of = lru_cache(maxsize=1)(Tokenizer)


def _fetch(name: str, files: list[str]) -> str:
    import huggingface_hub

    try:
        return str(huggingface_hub.snapshot_download(name, allow_patterns=files))
    except Exception as error:  # each of its HTTP libraries has errors of its own
        reason = " ".join(str(error).split())
        raise Refusal(f"there is nothing at {name} here, and the hub did not give it: {reason:.300}") from None


def _answer(request: dict[str, Any], attachments: list[bytes]) -> object:
    if "fetch" in request:
        return _fetch(request["fetch"], request["files"])
    tokenizer = tokenizer_of(*attachments)
    if "decode" in request:
        return [tokenizer.decode(ids) for ids in request["decode"]]
    return [(ids, tokenizer.bytes_in(ids[:1])) for ids in tokenizer.encode(request["encode"])]


def reply_to(message: bytes) -> bytes:
    request, *attachments = message.split(b"\0", 2)
    try:
        return json.dumps({"answer": _answer(json.loads(request), attachments)}).encode()
    except Refusal as refusal:
        return json.dumps({"error": str(refusal)}).encode()
    except Exception as error:
        return json.dumps({"error": f"the model's tokenizer failed: {error}"}).encode()


if __name__ == "__main__":
    sys.stdout.buffer.write(reply_to(sys.stdin.buffer.read()))
