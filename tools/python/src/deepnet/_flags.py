"""The keywords of each call, for type checkers and editors. `tools/dev generate` writes this file."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypedDict

from deepnet._keywords import PathLike, Scheme

Text: TypeAlias = str | float | Iterable[object]  # a list stands for its items with commas between them


class ProbeFlags(TypedDict, total=False):
    weights: PathLike | None
    vocab_size: int | None
    scheme: Scheme | Iterable[Scheme] | None
    encoder_layers: int | None
    decoder_layers: int | None
    dim: int | None
    ffn_dim: int | None
    heads: int | None
    kv_heads: int | None
    activation: Text | None
    positions: Text | None
    no_biases: bool | None
    tie_embeddings: bool | None
    dropout: float | None
    alpha: float | None
    beta: float | None
    norm: Text | None
    norm_placement: Text | None
    skip_scale: Text | None
    branch_scale: Text | None
    norm_scale: Text | None
    init_gain: Text | None
    layer_lr_scale: Text | None
    norm_lr_scale: Text | None
    eps_scale: Text | None
    batch: PathLike | Mapping[str, object] | None
    batch_size: int | None
    save_gradients: PathLike | None
    save_logits: PathLike | None
    precision: Text | None
    label_smoothing: float | None
    skip_blocks: int | None
    all: bool | None
    csv: bool | None
    overwrite: bool | None
    json: bool | None
    seed: int | None
    threads: int | None
    recompute: Text | None
    products: Text | None
    task: Text | None
    symbols: int | None
    min_length: int | None
    max_length: int | None


class VerifyFlags(TypedDict, total=False):
    scheme: Scheme | Iterable[Scheme] | None
    depths: Text | None
    seeds: int | None
    architecture: Text | None
    expect: Text | None
    output: PathLike | None
    overwrite: bool | None
    json: bool | None
    dim: int | None
    ffn_dim: int | None
    heads: int | None
    kv_heads: int | None
    activation: Text | None
    positions: Text | None
    no_biases: bool | None
    tie_embeddings: bool | None
    alpha: float | None
    beta: float | None
    norm: Text | None
    norm_placement: Text | None
    skip_scale: Text | None
    branch_scale: Text | None
    norm_scale: Text | None
    init_gain: Text | None
    layer_lr_scale: Text | None
    norm_lr_scale: Text | None
    eps_scale: Text | None
    seed: int | None
    threads: int | None
    recompute: Text | None
    products: Text | None


class AuditFlags(TypedDict, total=False):
    weights: PathLike | None
    config: PathLike | None
    vocab_size: int | None
    seed: int | None
    json: bool | None
    scheme: Scheme | Iterable[Scheme] | None
    encoder_layers: int | None
    decoder_layers: int | None
    dim: int | None
    ffn_dim: int | None
    heads: int | None
    kv_heads: int | None
    activation: Text | None
    positions: Text | None
    no_biases: bool | None
    tie_embeddings: bool | None
    dropout: float | None
    alpha: float | None
    beta: float | None
    norm: Text | None
    norm_placement: Text | None
    skip_scale: Text | None
    branch_scale: Text | None
    norm_scale: Text | None
    init_gain: Text | None
    layer_lr_scale: Text | None
    norm_lr_scale: Text | None
    eps_scale: Text | None


class TrainFlags(TypedDict, total=False):
    config: PathLike | None
    json: bool | None
    scheme: Scheme | Iterable[Scheme] | None
    encoder_layers: int | None
    decoder_layers: int | None
    dim: int | None
    ffn_dim: int | None
    heads: int | None
    kv_heads: int | None
    activation: Text | None
    positions: Text | None
    no_biases: bool | None
    tie_embeddings: bool | None
    dropout: float | None
    alpha: float | None
    beta: float | None
    norm: Text | None
    norm_placement: Text | None
    skip_scale: Text | None
    branch_scale: Text | None
    norm_scale: Text | None
    init_gain: Text | None
    layer_lr_scale: Text | None
    norm_lr_scale: Text | None
    eps_scale: Text | None
    seed: int | None
    threads: int | None
    recompute: Text | None
    products: Text | None
    precision: Text | None
    task: Text | None
    symbols: int | None
    min_length: int | None
    max_length: int | None
    train_src: PathLike | Iterable[PathLike] | None
    train_tgt: PathLike | Iterable[PathLike] | None
    train_tsv: PathLike | Iterable[PathLike] | None
    train_text: PathLike | Iterable[PathLike] | None
    valid_src: PathLike | Iterable[PathLike] | None
    valid_tgt: PathLike | Iterable[PathLike] | None
    valid_tsv: PathLike | Iterable[PathLike] | None
    valid_text: PathLike | Iterable[PathLike] | None
    columns: Text | None
    separator: Text | None
    unquote: bool | None
    directions: Text | None
    sampling_temperature: float | None
    vocab_size: int | None
    sentencepiece_model: PathLike | None
    text_rules: int | None
    batch_size: int | None
    max_tokens: int | None
    update_freq: int | None
    max_positions: int | None
    shards: int | None
    optimizer: Text | None
    adam_betas: Text | None
    adam_eps: float | None
    lr: float | None
    lr_scheduler: Text | None
    warmup_updates: int | None
    vector_lr_scale: Text | None
    freeze_layers: bool | None
    label_smoothing: float | None
    weight_decay: float | None
    clip_norm: float | None
    weights: PathLike | None
    max_update: int | None
    max_minutes: float | None
    valid_interval: int | None
    valid_metric: Text | None
    valid_tokenize: Text | None
    patience: int | None
    average_last: int | None
    save_dir: PathLike | None
    log_interval: int | None
    log_first: int | None
    model_update_interval: int | None
    dump: Text | None
    tensorboard: bool | None
    save_interval_updates: int | None
    no_snapshots: bool | None
    resume: bool | None
    overwrite: bool | None
    profile: bool | None


class SweepFlags(TypedDict, total=False):
    config: PathLike | None
    json: bool | None
    schemes: Scheme | Iterable[Scheme] | None
    depths: Text | None
    lrs: Text | None
    warmups: Text | None
    seeds: int | None
    architecture: Text | None
    keep_snapshots: bool | None
    dim: int | None
    ffn_dim: int | None
    heads: int | None
    kv_heads: int | None
    activation: Text | None
    positions: Text | None
    no_biases: bool | None
    tie_embeddings: bool | None
    dropout: float | None
    alpha: float | None
    beta: float | None
    norm: Text | None
    norm_placement: Text | None
    skip_scale: Text | None
    branch_scale: Text | None
    norm_scale: Text | None
    init_gain: Text | None
    layer_lr_scale: Text | None
    norm_lr_scale: Text | None
    eps_scale: Text | None
    seed: int | None
    threads: int | None
    recompute: Text | None
    products: Text | None
    precision: Text | None
    task: Text | None
    symbols: int | None
    min_length: int | None
    max_length: int | None
    train_src: PathLike | Iterable[PathLike] | None
    train_tgt: PathLike | Iterable[PathLike] | None
    train_tsv: PathLike | Iterable[PathLike] | None
    train_text: PathLike | Iterable[PathLike] | None
    valid_src: PathLike | Iterable[PathLike] | None
    valid_tgt: PathLike | Iterable[PathLike] | None
    valid_tsv: PathLike | Iterable[PathLike] | None
    valid_text: PathLike | Iterable[PathLike] | None
    columns: Text | None
    separator: Text | None
    unquote: bool | None
    directions: Text | None
    sampling_temperature: float | None
    vocab_size: int | None
    sentencepiece_model: PathLike | None
    text_rules: int | None
    batch_size: int | None
    max_tokens: int | None
    update_freq: int | None
    max_positions: int | None
    shards: int | None
    optimizer: Text | None
    adam_betas: Text | None
    adam_eps: float | None
    lr_scheduler: Text | None
    vector_lr_scale: Text | None
    freeze_layers: bool | None
    label_smoothing: float | None
    weight_decay: float | None
    clip_norm: float | None
    weights: PathLike | None
    max_update: int | None
    max_minutes: float | None
    valid_interval: int | None
    valid_metric: Text | None
    valid_tokenize: Text | None
    patience: int | None
    average_last: int | None
    save_dir: PathLike | None
    log_interval: int | None
    log_first: int | None
    model_update_interval: int | None
    dump: Text | None
    tensorboard: bool | None
    save_interval_updates: int | None
    resume: bool | None
    overwrite: bool | None


class ReportFlags(TypedDict, total=False):
    output: PathLike | None
    title: Text | None
    overwrite: bool | None
    json: bool | None


class LoadFlags(TypedDict, total=False):
    weights: PathLike | None
    vocab_size: int | None
    scheme: Scheme | Iterable[Scheme] | None
    encoder_layers: int | None
    decoder_layers: int | None
    dim: int | None
    ffn_dim: int | None
    heads: int | None
    kv_heads: int | None
    activation: Text | None
    positions: Text | None
    no_biases: bool | None
    tie_embeddings: bool | None
    dropout: float | None
    alpha: float | None
    beta: float | None
    norm: Text | None
    norm_placement: Text | None
    skip_scale: Text | None
    branch_scale: Text | None
    norm_scale: Text | None
    init_gain: Text | None
    layer_lr_scale: Text | None
    norm_lr_scale: Text | None
    eps_scale: Text | None
    snapshot: Text | None
    seed: int | None


class SearchFlags(TypedDict, total=False):
    beam: int | None
    lenpen: float | None
    to: Text | None
    temperature: float | None
    max_output: int | None
    seed: int | None
    threads: int | None
    products: Text | None
    precision: Text | None
