#pragma once

#include <set>

#include "models/training/learner.hpp"
#include "tools/config/data_config.hpp"
#include "tools/config/flags.hpp"
#include "tools/config/model_settings.hpp"

namespace deepnet::tools {

inline const Names<OptimizerConfig::Kind> kOptimizers{"adam", "sgd", "muon"};

inline const Names<Schedule::Decay> kSchedulers{"constant", "inverse_sqrt", "cosine"};

enum class Metric { loss, bleu, chrf, exact_match };
inline const Names<Metric> kMetrics{"loss", "bleu", "chrf", "exact_match"};
inline constexpr std::array kAllMetrics{Metric::loss, Metric::bleu, Metric::chrf, Metric::exact_match};

enum class Dump { layers, tensors };
inline const Names<Dump> kDumps{"layers", "tensors"};

enum class Tokenizer { mteval_13a, zh, characters, none };
inline const Names<Tokenizer> kTokenizers{"13a", "zh", "char", "none"};
inline constexpr const char* kTokenizeHelp =
    "How BLEU splits words: 13a; zh for Chinese; char for other text without spaces; none for tokenised text";

/// Everything that `train` is told.
struct RunConfig {
  ModelConfig model;
  EngineConfig engine;
  ProductPrecision precision =
      ProductPrecision::f32;  ///< of the updates; validation and all other measurements are in f32
  DataConfig data;
  Index update_freq = 1;
  Index shards = 0;

  OptimizerConfig::Kind optimizer = OptimizerConfig::Kind::adam;
  std::array<double, 2> adam_betas{OptimizerConfig().beta1, OptimizerConfig().beta2};
  double adam_eps = OptimizerConfig().epsilon;
  double lr = 5e-4;
  Schedule::Decay lr_scheduler = Schedule::Decay::constant;
  Index warmup_updates = 50;
  std::optional<double> vector_lr_scale = 1;  ///< unset: by the depth
  bool freeze_layers = false;
  double label_smoothing = 0;
  double weight_decay = 0;
  double clip_norm = 0;
  std::string weights;
  std::shared_ptr<const File> weights_in_memory;  ///< in place of that file
  bool started_in_memory = false;
  /// Both are set if those weights came from transformers: their context, and their validation loss.
  std::optional<Index> pretrained_positions;
  std::optional<double> starting_loss;

  Index max_update = 300;
  double max_minutes = 0;
  Index valid_interval = 500;
  Metric valid_metric = Metric::loss;
  Tokenizer valid_tokenize = Tokenizer::mteval_13a;
  Index patience = 0;
  Index average_last = 0;

  std::string save_dir;
  Index log_interval = 50;
  Index log_first = 50;
  Index model_update_interval = 5;
  Dump dump = Dump::layers;
  bool tensorboard = false;
  Index save_interval = 1000;
  bool no_snapshots = false;
  bool resume = false;
  bool overwrite = false;
  bool profile = false;
  std::string config_file;  ///< where some of this came from, if from a file
  SchemeTable schemes;
  std::optional<double> scheme_fingerprint;  ///< as in Transformer::fingerprint()
  bool from_python = false;
  std::set<std::string> left_to_corpus;  ///< the settings that follow_corpus() is to choose

  Settings settings();
  /// Takes what a call was given besides words.
  void take_objects(const Flags& flags);
  /// resolve() takes one loop beside spare-loops for the default, so typing it is a UsageError.
  void refuse_one_loop(const Flags& flags) const;
  /// Fills in the defaults that depend on other settings, and throws a UsageError at the first bad one.
  void resolve();
  /// Names each setting that is not at its default and has no effect. It is no error, since one script may
  /// serve several tasks.
  void warn_of_unused();
  Transformer transformer() const { return {model, schemes.find(model.scheme)}; }
  bool has_weights() const { return !weights.empty() || weights_in_memory != nullptr; }
  bool is_fine_tuning() const { return pretrained_positions.has_value(); }
  /// The files that it names. Some are empty.
  std::vector<Path> inputs() const;

  std::string toml() const;
  /// With kPathNotStored for each path.
  RunConfig without_paths() const;

  /// What is due at an update, unless it is the run's last, when all of it is.
  bool logs_layers_at(Index step) const;
  bool measures_model_update_at(Index step) const;
  bool validates_at(Index step) const { return valid_interval > 0 && step % valid_interval == 0; }

  OptimizerConfig optimizer_config() const;
  /// `recompute` is what the memory plan chose.
  TrainingOptions training_options(Index recompute) const;
  Schedule schedule() const;
  Key key(std::string_view purpose) const { return Key(engine.seed).fold(purpose); }
};

/// The settings up to `loosest` that differ, as "dim was 64 and is now 128"; empty if none does.
std::string describe_changes(RunConfig before, RunConfig now, Persistence loosest = Persistence::fixed);

}  // namespace deepnet::tools
