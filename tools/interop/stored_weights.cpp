#include "tools/interop/stored_weights.hpp"

#include "models/description.hpp"
#include "tools/io/console.hpp"
#include "tools/io/python_helper.hpp"
#include "tools/io/text.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

/// OWNER/NAME, unless that may be a path with a slip in it.
bool is_name_on_the_hub(const std::string& word) {
  const std::vector<std::string_view> parts = split(word, '/');
  const auto is_name = [](std::string_view part) {
    return !part.empty() && part.front() != '.' && std::ranges::all_of(part, [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    });
  };
  return parts.size() == 2 && std::ranges::all_of(parts, is_name) && parts[0] != "runs" &&
         !word.ends_with(".safetensors") && !std::filesystem::exists(parts[0]);
}

Path snapshot_to_open(const Path& run, std::optional<SnapshotKind> kind) {
  const SnapshotList own(run);
  const auto has = [&](const char* name) {
    return std::filesystem::is_directory(run) && std::filesystem::exists(own.path_of(name));
  };
  const bool only_diverged = has(RunFolder::kDiverged) && !has(RunFolder::kLast) && !has(RunFolder::kBest);
  return only_diverged && !kind ? own.path_of(RunFolder::kDiverged) : find_snapshot(run, kind);
}

}  // namespace

std::string located(const std::string& word) {
  if (!is_name_on_the_hub(word)) return word;
  require(has_python_helper(),
          "there is no run or snapshot at {}; only the deepnet command of the Python package fetches a model "
          "from the hub",
          word);
  const auto fetched = [&](const Json& files) {
    return ask_python({{"fetch", word}, {"files", files}}).get<std::string>();
  };
  // The config comes first, so that no gigabytes are fetched of a model that is refused.
  described_by(ModelFolder::read_config(fetched({ModelFolder::kConfig})), word);
  Json files = ForeignOrigin::kFiles;
  for (const char* name :
       {ModelFolder::kWeights, ModelFolder::kIndex, "model-*.safetensors", "adapter_config.json"})
    files.push_back(name);
  return fetched(files);
}

StoredWeights::StoredWeights(const Path& path, const std::shared_ptr<const File>& in_memory,
                             std::optional<SnapshotKind> kind, bool or_diverged)
    : path_(path) {
  if (in_memory) {
    open(TensorReader(in_memory->duplicate()));
  } else if (ModelFolder::is_at(path)) {
    config = pretrained_.emplace(path).config();
    vocabulary = Vocabulary::of_foreign(pretrained_->origin(), config.vocab_size);
  } else {
    try {
      open(TensorReader(or_diverged ? snapshot_to_open(path, kind) : find_snapshot(path, kind)));
    } catch (const Error&) {
      // A file of ours may lie beside a config.json too, so its place alone is no reason to refuse it.
      const Path folder = path.parent_path();
      require<UsageError>(
          path.filename() != ModelFolder::kWeights || !std::filesystem::exists(folder / ModelFolder::kConfig),
          "give a model from transformers as its folder: {}",
          shell_quoted(folder.empty() ? "." : folder.string()));
      throw;
    }
  }
}

void StoredWeights::open(TensorReader opened) {
  if (Snapshot::describes(opened)) {
    vocabulary = snapshot.emplace(std::move(opened)).vocabulary;
  } else {
    vocabulary = foreign_vocabulary_in(plain_file_.emplace(std::move(opened)));
  }
  config = model_in(*file());
}

void StoredWeights::check(const Transformer& model) const {
  pretrained_ ? pretrained_->check(model) : check_weights(*file(), model);
}

const TensorReader* StoredWeights::file() const {
  if (snapshot) return &snapshot->file;
  return plain_file_ ? &*plain_file_ : nullptr;
}

bool StoredWeights::describes_model() const {
  return !plain_file_ || description_in(plain_file_->metadata(), plain_file_->name()).has_value();
}

std::vector<Path> StoredWeights::own_files() const {
  return pretrained_ ? pretrained_->paths() : std::vector<Path>{path_, name()};
}

std::vector<Path> StoredWeights::inputs() const {
  std::vector<Path> paths;
  if (snapshot)
    paths = (!path_.empty() && RunFolder::recorded_config(path_) ? RunFolder::read_config(path_)
                                                                 : snapshot->config)
                .inputs();
  std::ranges::copy(own_files(), std::back_inserter(paths));
  return paths;
}

}  // namespace deepnet::tools
