#include "tools/studies/model_source.hpp"

#include "tools/io/console.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

/// A run that never had a healthy snapshot can still be looked into.
Path snapshot_to_open(const Path& run, std::optional<Kept> kept) {
  const auto has = [&](const char* name) {
    return std::filesystem::is_directory(run) && std::filesystem::exists(run / name);
  };
  const bool only_diverged = has(RunFolder::kDiverged) && !has(RunFolder::kLast) && !has(RunFolder::kBest);
  return only_diverged && !kept ? run / RunFolder::kDiverged : find_snapshot(run, kept);
}

/// For a path that could not be opened. A file of ours may lie beside a config.json too, so its place alone
/// is no reason to refuse it.
void refuse_part_of_a_folder(const Path& given) {
  const Path folder = given.filename() == ModelFolder::kWeights ? given.parent_path() : given;
  const bool is_theirs = ModelFolder::is_at(folder) && std::filesystem::exists(folder / ModelFolder::kConfig);
  require<UsageError>(!is_theirs, "give a model from transformers as its folder alone: deepnet probe {}",
                      shell_quoted(folder.string()));
}

}  // namespace

Settings ModelSource::settings() {
  return with_group(
      {{"RUN", &run_, "A trained run, or a Llama, GPT-2 or GPT folder from transformers"},
       {"weights", &weights_, "A safetensors file under torchscale's names; fresh weights by default"},
       {"vocab-size", &vocab_size_, "The vocabulary size of a fresh model; 64 by default"}},
      "", model_settings(config));
}

void ModelSource::open(const Flags& flags, std::optional<Kept> kept) {
  require<UsageError>(run_.empty() || weights_.empty(), "give a RUN or --weights, not both");
  if (ModelFolder::is_at(run_)) {
    open_folder(flags);
  } else if (is_fresh()) {
    config.vocab_size = vocab_size_.value_or(config.vocab_size);
  } else {
    open_file(flags, kept);
  }
  if (!snapshot) flags.refuse({"snapshot"}, "only a run has snapshots");
  if (vocab_size_ != config.vocab_size)
    flags.refuse({"vocab-size"}, "the weights have another number of token ids");
  config.validate();
}

void ModelSource::open_folder(const Flags& flags) {
  config = pretrained.emplace(run_).described().model;
  for (const Setting& setting : model_settings(config))
    flags.refuse({setting.name.c_str()}, "the folder's config.json gives the model");
}

void ModelSource::open_file(const Flags& flags, std::optional<Kept> kept) {
  try {
    config = model_in(is_run() ? snapshot.emplace(snapshot_to_open(run_, kept)).file
                               : foreign_file_.emplace(Path(weights_)));
  } catch (const Error&) {
    refuse_part_of_a_folder(is_run() ? run_ : weights_);
    throw;
  }
  config.dropout = 0;
  flags.apply(model_settings(config));
}

const TensorReader* ModelSource::file() const {
  if (snapshot) return &snapshot->file;
  return foreign_file_ ? &*foreign_file_ : nullptr;
}

std::string ModelSource::name() const {
  if (pretrained) return fmt::format("{} weights", pretrained->described().family->title);
  if (snapshot) return fmt::format("weights trained at rate {:g}", snapshot->config.lr);
  return is_fresh() ? "fresh weights" : "the weights " + Path(weights_).filename().string();
}

std::vector<Path> ModelSource::inputs() const {
  std::vector<Path> paths;
  if (pretrained) paths = pretrained->paths();
  if (snapshot) paths = snapshot->config.inputs();
  if (const TensorReader* stored = file()) paths.emplace_back(stored->name());
  paths.emplace_back(run_);
  return paths;
}

}  // namespace deepnet::tools
