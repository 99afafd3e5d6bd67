#include "tools/config/run_config.hpp"

#include "tools/config/toml.hpp"
#include "tools/io/console.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

Parsed scale_or_auto(std::optional<double>& scale) {
  const auto parse = [&](const std::string& setting, const std::string& word) {
    scale = parse_real(word);
    require<UsageError>(word == "auto" || (scale >= 0 && std::isfinite(*scale)),
                        "{} must be auto, or a number from 0 up, not '{}'", setting, word);
  };
  return {parse, [&] { return scale ? fmt::format("{}", *scale) : "auto"; }};
}

/// "0.9,0.98", or in brackets as fairseq and PyTorch write them.
Parsed two_betas(std::array<double, 2>& betas) {
  const auto parse = [&](const std::string& setting, const std::string& word) {
    const bool bracketed = word.starts_with('(') && word.ends_with(')');
    const std::string list = bracketed ? word.substr(1, word.size() - 2) : word;
    const std::vector<std::string_view> items = split(list, ',');
    require<UsageError>(items.size() == 2, "{} takes two numbers, as in 0.9,0.98, not '{:.40}'", setting,
                        word);
    for (std::size_t i = 0; i < 2; ++i) {
      betas[i] = parse_real(squeeze_spaces(items[i])).value_or(-1);
      require<UsageError>(betas[i] >= 0 && betas[i] < 1 && static_cast<float>(betas[i]) < 1,
                          "each of {} must be a number from 0 to below 1, not '{:.40}'", setting, items[i]);
    }
  };
  return {parse, [&] { return fmt::format("{},{}", betas[0], betas[1]); }};
}

}  // namespace

Settings RunConfig::settings() {
  constexpr Persistence kFree = Persistence::adjustable;
  const Settings batches = group(
      "Batches",
      {
          {"batch-size", &data.batch_size,
           "The most pairs in a batch; if neither this nor max-tokens is set, toy tasks use 16"},
          {"max-tokens", &data.max_tokens,
           "The most tokens in a batch; if neither this nor batch-size is set, text uses about 1024"},
          {"update-freq", &update_freq, "Batches accumulated into one update"},
          {"max-positions", &data.max_positions,
           "The most tokens that the model reads at once; training skips a longer pair, and other text is "
           "read in pieces; 0 means 256"},
          {"shards", &shards,
           "Parts of a batch that run in parallel, which changes the rounding; 0 chooses by the cores",
           kFree},
      });
  const Settings optimizing = group(
      "Optimizer",
      {
          {"optimizer", choice(optimizer, kOptimizers),
           "adam, sgd, or muon for the layers' matrices with Adam for the rest"},
          {"adam-betas", two_betas(adam_betas), "The decay rates of Adam's first and second moments", kFree},
          {"adam-eps", &adam_eps, "Adam's epsilon, before a scheme's own factor", kFree},
          {"lr", &lr, "The peak learning rate", kFree},
          {"lr-scheduler", choice(lr_scheduler, kSchedulers),
           "The learning rate after the warm-up: constant, inverse_sqrt, or cosine, which falls to 0 by "
           "max-update",
           kFree},
          {"warmup-updates", &warmup_updates, "Updates over which the learning rate rises to its peak",
           kFree},
          {"vector-lr-scale", scale_or_auto(vector_lr_scale),
           "A factor on the learning rate of the layers' norm gains and biases, or auto to choose by the "
           "depth",
           kFree},
          {"freeze-layers", &freeze_layers, "Train only the embeddings and the output projection", kFree},
          {"label-smoothing", &label_smoothing, "Label smoothing, as PyTorch defines it", kFree},
          {"weight-decay", &weight_decay, "Decoupled weight decay, as in AdamW", kFree},
          {"clip-norm", &clip_norm, "Clip the whole gradient to this norm; 0 does not clip", kFree},
          {"weights", &weights,
           "Start from a run, a safetensors file or a model from transformers, instead of at random",
           Persistence::path},
          {"started-in-memory", &started_in_memory, "", Persistence::derived, "", true},
          {"pretrained-positions", &pretrained_positions, "", Persistence::derived, "", true},
          {"starting-loss", &starting_loss, "", Persistence::derived, "", true},
          {"scheme-fingerprint", &scheme_fingerprint, "", Persistence::derived, "", true},
      });
  const Settings stopping =
      group("Validation and stopping",
            {
                {"max-update", &max_update, "Stop after this many updates", kFree},
                {"max-minutes", &max_minutes, "Stop after this many minutes; 0 sets no limit", kFree},
                {"valid-interval", &valid_interval,
                 "Updates between validations; 0 validates at the end only", kFree},
                {"valid-metric", choice(valid_metric, kMetrics),
                 "What picks the best snapshot: loss, bleu, chrf or exact_match"},
                {"valid-tokenize", choice(valid_tokenize, kTokenizers), kTokenizeHelp},
                {"patience", &patience,
                 "Stop after this many validations without a new best; 0 never stops early", kFree},
                {"average-last", &average_last,
                 "Also save the mean of the weights of this many last validations", kFree},
            });
  const Settings output = group(
      "Output",
      {
          {"save-dir", &save_dir, "The run folder; a new one under runs/ by default", Persistence::local},
          {"log-interval", &log_interval,
           "Updates between logs of every layer; 0 logs only the first updates and the last", kFree},
          {"log-first", &log_first, "Log every layer at each of this many first updates", kFree},
          {"model-update-interval", &model_update_interval,
           "Updates between measurements of the model update, early in the run", kFree},
          {"dump", choice(dump, kDumps), "What to log: layers, or tensors to add a row for each tensor",
           kFree},
          {"tensorboard", &tensorboard, "Write TensorBoard events too", kFree},
          {"save-interval-updates", &save_interval, "Updates between snapshots; 0 saves at the end only",
           kFree},
          {"no-snapshots", &no_snapshots, "Keep the logs but no weights", Persistence::local},
          {"resume", &resume, "Go on with the run in save-dir", Persistence::local},
          {"overwrite", &overwrite, "Replace the run in save-dir", Persistence::local},
          {"profile", &profile, "Print the time spent in each op", Persistence::local},
      });
  return concat({model_settings(model),
                 engine.settings(),
                 {precision_setting(precision)},
                 data.toy.settings(),
                 data.text.settings(),
                 batches,
                 optimizing,
                 stopping,
                 output});
}

void RunConfig::take_objects(const Flags& flags) {
  schemes = flags.schemes;
  from_python = flags.from_python;
  weights_in_memory = flags.model("weights");
  if (weights_in_memory) weights.clear();
}

void RunConfig::refuse_one_loop(const Flags& flags) const {
  if (model.spare_loops && model.loops == 1)
    flags.refuse({"loops"}, "with spare-loops it is the most that an update runs, and must be 2 or more");
}

void RunConfig::resolve() {
  constexpr double kHuge = 1e300;
  validate_for(model, std::array{schemes.find(model.scheme)});
  engine.validate();
  const bool language_model = data.text.is_language_model();
  require<UsageError>(language_model || !is_fine_tuning(),
                      "a model from transformers trains on --train-text");
  data.text.masked = is_fine_tuning() && model.decoder_layers == 0;
  data.text.aligned = !is_fine_tuning() && model.decoder_layers == 0;
  if (pretrained_positions && data.max_positions == 0)
    data.max_positions = std::min<Index>(*pretrained_positions, 256);
  data.resolve();
  // A decoder alone reads a pair's source and then its target.
  model.learned_positions = pretrained_positions.value_or(
      data.max_positions * (model.encoder_layers == 0 && !language_model ? 2 : 1));
  if (model.positions == Positions::learned)
    require_within("max-positions", data.max_positions, 3, model.learned_positions);
  require<UsageError>(!language_model || model.encoder_layers == 0 || data.text.masked,
                      "train-text is for a decoder-only model: add --encoder-layers 0");
  require<UsageError>(!language_model || valid_metric == Metric::loss,
                      "a language model has no valid-metric but loss");
  if (model.decoder_layers == 0 && data.toy.has_words()) {
    fail<UsageError>(
        "an encoder-only model predicts one token a position, so it trains on copy, reverse, sort, cups "
        "or aligned text, not on {}",
        kTasks[*data.toy.task]);
  }
  if (model.spare_loops && model.loops == 1) {
    const Index longest = data.text.used() ? data.max_positions : data.toy.most_tokens();
    model.loops = std::min(ModelConfig::kMaxLoops, model.loops_needed(longest) + *model.spare_loops);
  }
  require_within("update-freq", update_freq, 1, 10'000);
  require_within("shards", shards, 0, 1'000'000);

  require_within("lr", lr, 0.0, kHuge);
  require<UsageError>(adam_eps > 0, "adam-eps must be above 0, not {}", adam_eps);
  require_within("adam-eps", adam_eps, 0.0, 1e30);
  require_within("warmup-updates", warmup_updates, 0);
  require_within("label-smoothing", label_smoothing, 0.0, 1.0);
  require_within("weight-decay", weight_decay, 0.0, kHuge);
  require_within("clip-norm", clip_norm, 0.0, kHuge);

  require_within("max-update", max_update, 0);
  require_within("max-minutes", max_minutes, 0.0, kHuge);
  require_within("valid-interval", valid_interval, 0);
  require_within("patience", patience, 0);
  require_within("average-last", average_last, 0, 1000);
  require<UsageError>(valid_interval > 0 || patience + average_last == 0,
                      "patience and average-last count validations, so they need a valid-interval");
  require_within("log-interval", log_interval, 0);
  require_within("log-first", log_first, 0);
  require_within("model-update-interval", model_update_interval, 1);
  require_within("save-interval-updates", save_interval, 0);
  require<UsageError>(!(resume && overwrite), "resume and overwrite exclude each other");
  require<UsageError>(!no_snapshots || average_last == 0, "average-last needs snapshots");
}

void RunConfig::warn_of_unused() {
  warn_of_slow_precision(precision, engine.products);
  RunConfig plain;
  plain.data.toy.resolve();
  const Settings defaults = plain.settings();
  const auto mention = [&](const Settings& unused, const char* reason) {
    for (const Setting& setting : unused) {
      const bool is_default = setting.stored_only || setting.text().empty() ||
                              setting.text() == find_setting(defaults, setting.name).text();
      if (!is_default) warn(fmt::format("{} has no effect: {}", setting.name, reason));
    }
  };
  const auto named = [all = settings()](const char* name) { return Settings{find_setting(all, name)}; };
  if (data.text.used()) {
    mention(data.toy.settings(), "it is for toy tasks, and there are training files");
  } else {
    mention(data.text.settings(), "it is for text, and there are no training files");
  }
  if (data.toy.has_words())
    mention(without(data.toy.settings(), {"task"}), "it is for copy, reverse, sort and cups");
  if (data.toy.task == Task::cups) mention(named("symbols"), "the game has five cups");
  if (!data.text.used() && data.toy.task != Task::cups) mention(named("repetitive-games"), "it is for cups");
  const Index longest = data.text.used() ? 0 : data.toy.most_tokens();
  if (model.spare_loops && model.loops < model.loops_needed(longest)) {
    warn(fmt::format("the longest source needs {} loops, but an update runs at most {}; raise loops",
                     model.loops_needed(longest), model.loops));
  }
  if (!model.no_biases) mention(named("qkv-biases"), "all maps have biases");
  if (model.positions != Positions::rotary) {
    for (const char* name :
         {"rotary-base", "rotary-dim", "rotary-stretch", "rotary-short-wave", "rotary-long-wave"})
      mention(named(name), "the positions are not rotary");
  }
  if (!model.is_looped()) mention(named("loop-norm"), "there is one loop");
  if (data.text.corpora() == 1) mention(named("sampling-temperature"), "there is one corpus");
  if (optimizer == OptimizerConfig::Kind::sgd) {
    for (const char* name : {"adam-betas", "adam-eps", "eps-scale"})
      mention(named(name), "the optimizer is not adam");
  }
  if (freeze_layers) {
    for (const char* name : {"vector-lr-scale", "layer-lr-scale", "norm-lr-scale"})
      mention(named(name), "the layers are frozen");
  }
  if (no_snapshots) mention(named("save-interval-updates"), "no snapshots are kept");
  if (data.text.is_language_model()) mention(named("valid-tokenize"), "a language model has no BLEU");
}

std::vector<Path> RunConfig::inputs() const {
  std::vector<Path> paths{config_file, weights, data.text.sentencepiece_model};
  for (const auto* files :
       {&data.text.train_src, &data.text.train_tgt, &data.text.train_tsv, &data.text.train_text,
        &data.text.valid_src, &data.text.valid_tgt, &data.text.valid_tsv, &data.text.valid_text}) {
    paths.insert(paths.end(), files->begin(), files->end());
  }
  return paths;
}

std::string RunConfig::toml() const {
  RunConfig copy = *this;
  Settings recorded = copy.settings();
  std::erase_if(recorded, [&](const Setting& setting) {
    return setting.group == (data.text.used() ? "Toy data" : "Text data") ||
           (setting.group == kCustomGroup && model.scheme != "custom");
  });
  return to_toml(recorded, "run");
}

RunConfig RunConfig::without_paths() const {
  RunConfig copy = *this;
  for (const Setting& setting : copy.settings()) {
    if (setting.persistence != Persistence::path || setting.text().empty()) continue;
    const std::size_t count =
        setting.is_list() ? std::get<std::vector<std::string>*>(setting.value)->size() : 1;
    setting.assign(std::vector<std::string>(count, kPathNotStored));
  }
  return copy;
}

bool RunConfig::logs_layers_at(Index step) const {
  return step <= log_first || (log_interval > 0 && step % log_interval == 0);
}

bool RunConfig::measures_model_update_at(Index step) const {
  // It takes a forward pass of its own, too much to pay at each of the first updates.
  const Index every = model_update_interval;
  return logs_layers_at(step) && (step <= every || step % every == 0 || step > log_first);
}

OptimizerConfig RunConfig::optimizer_config() const {
  const auto depth = static_cast<double>(std::max(model.encoder_layers, model.decoder_layers) * model.loops);
  // Fitted to the runs in docs/depth-laws.md: slowing the vectors hurts up to 50 layers, and helps
  // far above.
  const double by_depth = std::min(1.0, 2500 / (depth * depth));
  return {.kind = optimizer,
          .beta1 = adam_betas[0],
          .beta2 = adam_betas[1],
          .epsilon = adam_eps,
          .weight_decay = weight_decay,
          .clip_norm = clip_norm,
          .vector_lr_scale = vector_lr_scale.value_or(by_depth),
          .freeze_layers = freeze_layers,
          .products = engine.products};
}

Schedule RunConfig::schedule() const {
  return {.peak = lr,
          .warmup = warmup_updates,
          .decay = lr_scheduler,
          .cosine_end = lr_scheduler == Schedule::Decay::cosine ? max_update : 0};
}

TrainingOptions RunConfig::training_options(Index recompute) const {
  return {.schedule = schedule(),
          .optimizer = optimizer_config(),
          .label_smoothing = label_smoothing,
          .dropout_key = key("dropout"),
          .shards = shards * update_freq,
          .recompute = recompute,
          .products = engine.products,
          .precision = precision};
}

std::string describe_changes(RunConfig before, RunConfig now, Persistence loosest) {
  const Settings old_settings = before.settings();
  const Settings new_settings = now.settings();
  const auto shown = [](const Setting& setting) { return setting.text().empty() ? "unset" : setting.text(); };
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < old_settings.size(); ++i) {
    const Setting& old = old_settings[i];
    if (old.persistence > loosest || old.text() == new_settings[i].text()) continue;
    if (old.group == kCustomGroup && now.model.scheme != "custom") continue;
    const bool unused =
        old.group == (before.data.text.used() ? "Toy data" : "Text data") && old.name != "task";
    if (unused) continue;
    changes.push_back(fmt::format("{} was {} and is now {}", old.name, shown(old), shown(new_settings[i])));
  }
  return join(changes, "; ");
}

}  // namespace deepnet::tools
