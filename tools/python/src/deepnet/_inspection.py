"""What Model.inspect returns, and the tokenizer that spells its tokens for a model from transformers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from deepnet import _core, _helper


@dataclass(frozen=True, repr=False)
class Inspection:
    """One forward and backward pass over one sentence. The arrays are copies, with a row for each token."""

    loss: float
    """In nats a token."""
    activations: dict[int | str, NDArray[np.float32]]
    """The output of each layer that was asked for."""
    gradients: dict[int | str, NDArray[np.float32]]
    """The gradient of the loss with respect to those outputs."""
    tokens: dict[str, list[str]]
    """For "encoder" and "decoder", the token that each row has read."""

    def __repr__(self) -> str:
        return f"<deepnet inspection of {len(self.activations)} layers: loss {self.loss:.4f}, tokens {self.tokens}>"


def tokenizer_in(files: tuple[bytes, bytes], folder: Path | None) -> _helper.Tokenizer:
    """It may have been put in the folder after the model was loaded."""
    if not files[0] and folder:
        paths = folder / "tokenizer.json", folder / "tokenizer_config.json"
        tokenizer, config = (path.read_bytes() if path.is_file() else b"" for path in paths)
        files = tokenizer, config
    try:
        return _helper.tokenizer_of(*files)
    except _helper.Refusal as refusal:
        raise _core.Error(str(refusal)) from None
