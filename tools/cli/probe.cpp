#include "tools/studies/probe.hpp"

#include "models/measure/quantities.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/data/batch_file.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {
namespace {

Batch first_pairs(const Batch& pairs, Index count) {
  Batch batch;
  for (Index i = 0; i < std::min(count, pairs.size()); ++i) batch.add(pairs.source[i], pairs.target[i]);
  return batch;
}

Batch random_tokens(const ModelConfig& model, Index sentences, Key key) {
  Draws draws(key);
  Batch batch{.source = {}, .target = {}, .verbatim = true};
  std::vector<Token> tokens(std::min<Index>(12, model.learned_positions));
  while (batch.size() < sentences) {
    for (Token& token : tokens) token = static_cast<Token>(draws.below(model.vocab_size));
    batch.add({}, tokens);
  }
  return batch;
}

/// A run that never had a healthy snapshot can still be looked into.
Path snapshot_to_probe(const Path& run) {
  const auto has = [&](const char* name) {
    return std::filesystem::is_directory(run) && std::filesystem::exists(run / name);
  };
  const bool only_diverged = has(RunFolder::kDiverged) && !has(RunFolder::kLast) && !has(RunFolder::kBest);
  return only_diverged ? run / RunFolder::kDiverged : find_snapshot(run);
}

/// For a path that could not be opened. A file of ours may lie beside a config.json too, so its place alone
/// is no reason to refuse it.
void refuse_part_of_a_folder(const Path& given) {
  const Path folder = given.filename() == ModelFolder::kWeights ? given.parent_path() : given;
  const bool is_theirs = ModelFolder::is_at(folder) && std::filesystem::exists(folder / ModelFolder::kConfig);
  require<UsageError>(!is_theirs, "give a model from transformers as its folder alone: deepnet probe {}",
                      shell_quoted(folder.string()));
}

class ProbeCommand final : public Command {
  About about() const override {
    return {"probe", "One forward and backward pass: gradients and activations, layer by layer",
            "deepnet probe --scheme postnorm --encoder-layers 500 --decoder-layers 500 --precision f64"};
  }
  Settings settings() override {
    const Settings own{
        {"RUN", &run_, "A trained run, or a Llama, GPT-2 or GPT folder from transformers"},
        {"weights", &weights_, "A safetensors file under torchscale's names; fresh weights by default"},
        {"batch", &batch_,
         R"(A JSON file, {"source": [[ids]], "target": [[ids]]} with eos, or {"tokens": [[ids]]} as they are)"},
        {"batch-size", &batch_size_, "Pairs to run without --batch: 8, or 64 of a run's"},
        {"vocab-size", &vocab_size_, "Token ids of a fresh model; 64 by default"},
        {"save-gradients", &request_.gradients_file, "Write the gradients to this safetensors file"},
        {"save-logits", &request_.logits_file,
         "Write the logits, [tokens, vocabulary], to this safetensors file"},
        {"precision", choice(request_.precision, kPrecisions), "f32 or f64"},
        {"label-smoothing", &request_.label_smoothing, "As PyTorch defines it"},
        {"skip-blocks", &skip_blocks_,
         "Find the loss without each of this many blocks of a stack; 5 for a RUN"},
        {"all", &all_, "Show every layer, not a sample of a deep stack"},
        {"csv", &csv_, "Print CSV"},
        overwrite_switch(overwrite_),
        json_switch(json_)};
    return with_group(with_group(with_group(own, "", model_settings(model_)), "", request_.engine.settings()),
                      "", toy_.settings());
  }

  /// A snapshot, or a file under torchscale's names.
  void open_own_weights() {
    if (run_.empty()) {
      request_.weights = &file_.emplace(Path(weights_));
      request_.weights_name = "the weights " + Path(weights_).filename().string();
    } else {
      request_.weights = &snapshot_.emplace(snapshot_to_probe(run_)).file;
      request_.weights_name = fmt::format("weights trained at rate {:g}", snapshot_->config.lr);
    }
    model_ = model_in(*request_.weights);
  }

  /// Opens what RUN or --weights names, and takes the model from it.
  void open_weights(const Flags& flags) {
    if (ModelFolder::is_at(run_)) {
      request_.pretrained = &pretrained_.emplace(run_);
      model_ = pretrained_->described().model;
      request_.weights_name = fmt::format("{} weights", pretrained_->described().family->title);
      for (const Setting& setting : model_settings(model_))
        flags.refuse({setting.name.c_str()}, "the folder's config.json gives the model");
      return;
    }
    if (run_.empty() && weights_.empty()) {
      model_.vocab_size = vocab_size_.value_or(model_.vocab_size);
      return;
    }
    try {
      open_own_weights();
    } catch (const Error&) {
      refuse_part_of_a_folder(run_.empty() ? weights_ : run_);
      throw;
    }
    model_.dropout = 0;
    flags.apply(model_settings(model_));
  }

  Batch choose_batch(const Flags& flags) {
    if (!batch_.empty()) {
      request_.batch_name = "the batch " + Path(batch_).filename().string();
      Batch batch = read_batch(batch_, model_);
      require(!pretrained_ || batch.verbatim || pretrained_->described().starts_with_our_bos,
              R"({} must be {{"tokens": [[ids]]}}, since this model does not start a sentence with id {})",
              batch_, kBos);
      return batch;
    }
    if (pretrained_) {
      warn("without --batch the tokens are random, so the loss, the lens and the skipped blocks say little");
      request_.batch_name = "random tokens";
      return random_tokens(model_, batch_size_.value_or(8), Key(request_.engine.seed).fold("batch"));
    }
    if (snapshot_) {
      const RunConfig& run = snapshot_->config;
      request_.batch_name = run.data.name();
      return first_pairs(
          load_dataset(run.data, run.key("data"), &snapshot_->vocabulary)->validation.front().pairs,
          batch_size_.value_or(64));
    }
    if (!flags.has("task") && !flags.has("symbols") && !flags.has("min-length") && !flags.has("max-length")) {
      request_.batch_name = "the reverse task";
      return reversal_batch(model_.vocab_size, batch_size_.value_or(8), 12,
                            Key(request_.engine.seed).fold("batch"));
    }
    RunConfig config;
    config.model = model_;
    config.engine = request_.engine;
    config.data.toy = toy_;
    config.data.batch_size = batch_size_.value_or(8);
    config.resolve();
    config.warn_of_unused();
    request_.batch_name = config.data.name();
    const std::unique_ptr<Dataset> data = load_dataset(config.data, config.key("data"));
    if (weights_.empty() && !vocab_size_) model_.vocab_size = data->vocabulary.size();
    DataPosition start;
    Batch batch;
    data->next(start, batch);
    return batch;
  }

  void check_outputs() const {
    Outputs outputs = Outputs::with_flag(overwrite_);
    for (const std::string& input : {run_, batch_}) outputs.reads(input);
    if (request_.weights != nullptr) outputs.reads(request_.weights->name());
    for (const Path& input : snapshot_ ? snapshot_->config.inputs() : std::vector<Path>())
      outputs.reads(input);
    for (const Path& input : pretrained_ ? pretrained_->paths() : std::vector<Path>()) outputs.reads(input);
    outputs.writes(request_.gradients_file, FileKind::gradients);
    outputs.writes(request_.logits_file, FileKind::logits);
  }

  int run(const Flags& flags) override {
    require<UsageError>(!(csv_ && json_), "csv and json exclude each other");
    require<UsageError>(run_.empty() || weights_.empty(), "give a RUN or --weights, not both");
    require_within("batch-size", batch_size_.value_or(1), 1, 100'000);
    require_within("label-smoothing", request_.label_smoothing, 0.0, 1.0);
    request_.skip_blocks = skip_blocks_.value_or(run_.empty() ? 0 : 5);
    require_within("skip-blocks", request_.skip_blocks, 0);
    request_.engine.validate();

    Progress progress;
    progress.stage("preparing the model");
    request_.on_stage = progress.on_stage();
    open_weights(flags);
    if (!batch_.empty()) flags.refuse({"batch-size"}, "--batch gives the pairs");
    if (!batch_.empty() || !run_.empty())
      flags.refuse({"task", "symbols", "min-length", "max-length"}, "the pairs come from --batch or the run");
    if (vocab_size_ != model_.vocab_size)
      flags.refuse({"vocab-size"}, "the weights have another number of token ids");
    check_outputs();
    model_.validate();
    request_.batch = choose_batch(flags);

    const Transformer model(model_);
    ProbeReport report;
    with_threads(static_cast<int>(request_.engine.threads), [&] { report = run_probe(model, request_); });
    if (json_) {
      print(to_text(to_json(report)) + "\n");
    } else {
      print(csv_ ? probe_csv(report.result) : probe_text(report, all_));
    }
    return std::isfinite(report.result.loss + report.result.grad_norm) ? kDone : kDivergedOrLawBroken;
  }

  ModelConfig model_;
  ToyConfig toy_;
  ProbeRequest request_;
  std::optional<Snapshot> snapshot_;
  std::optional<TensorReader> file_;
  std::optional<Pretrained> pretrained_;
  std::string run_, weights_, batch_;
  std::optional<Index> batch_size_, vocab_size_, skip_blocks_;
  bool all_ = false, csv_ = false, json_ = false, overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> probe_command() { return std::make_unique<ProbeCommand>(); }

}  // namespace deepnet::tools
