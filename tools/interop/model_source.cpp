#include "tools/interop/model_source.hpp"

#include "models/description.hpp"
#include "tools/io/console.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

/// A run that never had a healthy snapshot can still be looked into.
Path snapshot_to_open(const Path& run, std::optional<SnapshotKind> kind) {
  const SnapshotList own(run);
  const auto has = [&](const char* name) {
    return std::filesystem::is_directory(run) && std::filesystem::exists(own.path_of(name));
  };
  const bool only_diverged = has(RunFolder::kDiverged) && !has(RunFolder::kLast) && !has(RunFolder::kBest);
  return only_diverged && !kind ? own.path_of(RunFolder::kDiverged) : find_snapshot(run, kind);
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
  return concat(
      {{{"RUN", &run_, "A trained run, or a Llama, GPT-2 or GPT folder from transformers"},
        {"weights", &weights_, "A safetensors file under torchscale's names; fresh weights by default"},
        {"vocab-size", &vocab_size_, "The vocabulary size of a fresh model; 64 by default"}},
       model_settings(config)});
}

void ModelSource::open(const Flags& flags, std::optional<SnapshotKind> kind) {
  run_in_memory_ = flags.model("RUN") != nullptr;
  const bool has_weights = !weights_.empty() || flags.model("weights") != nullptr;
  require<UsageError>(!is_run() || !has_weights, "give a RUN or --weights, not both");
  if (ModelFolder::is_at(run_)) {
    open_folder(flags);
  } else if (!is_run() && !has_weights) {
    config.vocab_size = vocab_size_.value_or(config.vocab_size);
  } else {
    open_file(flags, kind);
  }
  if (!snapshot || run_.empty()) flags.refuse({"snapshot"}, "only a run on disk has snapshots");
  if (vocab_size_ != config.vocab_size)
    flags.refuse({"vocab-size"}, "the weights have another number of token ids");
  validate_for(config, std::array{flags.schemes.find(config.scheme)});
}

void ModelSource::open_folder(const Flags& flags) {
  config = pretrained.emplace(run_).described().model;
  origin = pretrained->origin();
  for (const Setting& setting : model_settings(config))
    flags.refuse({setting.name.c_str()}, "the folder's config.json gives the model");
}

TensorReader ModelSource::named_file(const Flags& flags, std::optional<SnapshotKind> kind) const {
  if (const auto in_memory = flags.model(is_run() ? "RUN" : "weights"))
    return TensorReader(in_memory->duplicate());
  return TensorReader(is_run() ? snapshot_to_open(run_, kind) : Path(weights_));
}

void ModelSource::open_file(const Flags& flags, std::optional<SnapshotKind> kind) {
  try {
    TensorReader opened = named_file(flags, kind);
    const bool is_whole = description_in(opened.metadata(), opened.name()).has_value();
    require(!is_run() || is_whole || Snapshot::describes(opened),
            "{} was not written by deepnet, or is damaged: it does not describe its model; give it as "
            "--weights, with the model's flags",
            opened.name());
    if (Snapshot::describes(opened)) {
      snapshot.emplace(std::move(opened));
    } else {
      origin = origin_in(plain_file_.emplace(std::move(opened)));
    }
    config = model_in(*file());
  } catch (const Error&) {
    refuse_part_of_a_folder(is_run() ? run_ : weights_);
    throw;
  }
  const Index own_loops = config.loops;
  flags.apply(model_settings(config));
  // The scheme's constants follow the loops, and the weights were trained with those of their own.
  if (flags.has("loops") && (snapshot || description_in(file()->metadata(), file()->name())))
    loops_ = std::exchange(config.loops, own_loops);
}

Transformer ModelSource::model(const Flags& flags) const {
  const Transformer model(config, flags.schemes.find(config.scheme));
  return loops_ ? model.with_loops(*loops_) : model;
}

const TensorReader* ModelSource::file() const {
  if (snapshot) return &snapshot->file;
  return plain_file_ ? &*plain_file_ : nullptr;
}

std::string ModelSource::name() const {
  if (origin) return fmt::format("{} weights", origin->title);
  if (snapshot) return fmt::format("weights trained at rate {:g}", snapshot->config.lr);
  if (file() != nullptr && run_.empty() && weights_.empty()) return "weights in memory";
  return is_fresh() ? "fresh weights" : "the weights " + Path(file()->name()).filename().string();
}

std::vector<Path> ModelSource::inputs() const {
  std::vector<Path> paths;
  if (pretrained) paths = pretrained->paths();
  if (snapshot)
    paths =
        (!run_.empty() && RunFolder::recorded_config(run_) ? RunFolder::read_config(run_) : snapshot->config)
            .inputs();
  if (const TensorReader* stored = file()) paths.emplace_back(stored->name());
  paths.emplace_back(run_);
  return paths;
}

}  // namespace deepnet::tools
