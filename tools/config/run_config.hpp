#pragma once

#include "models/config.hpp"
#include "ops/optimizer.hpp"
#include "tools/config/settings.hpp"

namespace deepnet::tools {

/// The flags that describe a model. The vocabulary's size comes from the data.
Settings model_settings(ModelConfig& model);

/// The schemes in "a,b,c"; "all" stands for every published one.
std::vector<std::string> scheme_list(const std::string& list);

/// Refuses settings that the chosen schemes would ignore.
void check_scheme_settings(const ModelConfig& model, const std::vector<std::string>& schemes);

struct EngineConfig {
  Index seed = 1;
  Index threads = 0;
  std::string recompute = "auto";

  Settings settings();
  void validate() const;
  /// Layers between checkpoints; 0 for none; nothing for auto.
  std::optional<Index> recompute_span() const;
};

struct ToyConfig {
  std::string task;  ///< empty: reverse, unless files are given
  Index symbols = 20;
  std::optional<Index> min_length{};
  std::optional<Index> max_length{};

  Settings settings();
  /// Fills in what was left unset, and checks the rest.
  void resolve();
};

struct TextConfig {
  std::vector<std::string> train_src, train_tgt, train_tsv, train_text;
  std::vector<std::string> valid_src, valid_tgt, valid_tsv, valid_text;
  std::string directions;
  double sampling_temperature = 5;
  Index vocab_size = 8000;
  std::string sentencepiece_model;

  Settings settings();
  bool used() const { return corpora() > 0; }
  Index corpora() const { return length(train_src) + length(train_tsv) + length(train_text); }
  void validate() const;
};

/// Everything that `train` is told.
struct RunConfig {
  static constexpr Index kMaxPositions = 16'384;

  ModelConfig model;
  EngineConfig engine;
  ToyConfig toy;
  TextConfig text;
  Index max_positions = 0;

  Index batch_size = 0;
  Index max_tokens = 0;
  Index update_freq = 1;
  Index shards = 0;

  std::string optimizer = "adam";
  double lr = 5e-4;
  std::string lr_scheduler = "constant";
  Index warmup_updates = 50;
  std::string vector_lr_scale = "1";
  double label_smoothing = 0;
  double weight_decay = 0;
  double clip_norm = 0;
  std::string weights;

  Index max_update = 300;
  double max_minutes = 0;
  Index valid_interval = 500;
  std::string valid_metric = "loss";
  std::string valid_tokenize = "13a";
  Index patience = 0;
  Index average_last = 0;

  std::string save_dir;
  Index log_interval = 50;
  Index log_first = 50;
  Index model_update_interval = 5;
  std::string dump = "layers";
  bool tensorboard = false;
  Index save_interval = 1000;
  bool no_snapshots = false;
  bool resume = false;
  bool overwrite = false;
  bool profile = false;

  Settings settings();
  /// Fills in the defaults that depend on other settings, and throws a UsageError at the first bad one.
  void resolve();
  std::string toml() const;

  OptimizerConfig optimizer_config() const;
  Schedule schedule() const { return {lr, warmup_updates, lr_scheduler == "inverse_sqrt"}; }
  Key key(std::string_view purpose) const { return Key(engine.seed).fold(purpose); }
};

/// The settings up to the role `loosest` that differ, as "dim was 64 and is now 128"; empty if none does.
std::string describe_changes(RunConfig before, RunConfig now, Role loosest = Role::fixed);

}  // namespace deepnet::tools
