#include "tools/store/snapshot.hpp"

#include <charconv>

#include "models/description.hpp"
#include "ops/kernels/kernels.hpp"
#include "tools/data/batch_file.hpp"
#include "tools/io/console.hpp"
#include "tools/io/json.hpp"
#include "tools/io/text.hpp"
#include "tools/store/migrate.hpp"
#include "tools/store/record.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

std::string from_hex(std::string_view hex, const std::string& origin) {
  std::string bytes;
  for (std::size_t i = 0; i + 1 < hex.size(); i += 2) {
    unsigned byte = 0;
    const char* end = hex.data() + i + 2;
    require(std::from_chars(end - 2, end, byte, 16).ptr == end,
            "{} is damaged: its vocabulary is not hexadecimal", origin);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

const std::string& field(const TensorReader& file, const char* key) {
  const auto found = file.metadata().find(key);
  require(found != file.metadata().end(),
          "{} was not written by deepnet, or is damaged: its metadata has no {}", file.name(), key);
  return found->second;
}

/// Null if the folder has no summary, or that lacks the key.
Json summary_field(const Path& folder, const char* key) {
  return RunFolder::read_summary(folder).value_or(Json::object()).value(key, Json());
}

/// The one that validated best.
SnapshotKind chosen_snapshot(const Path& folder, const SnapshotList& own) {
  const Json name = summary_field(folder, "snapshot");
  return name.is_string() ? kSnapshotKinds.parse_stored("the summary in " + folder.string(), "snapshot", name)
                          : own.preferred();
}

void require_known_version(const TensorReader& file) {
  require_version(parse_integer(field(file, "deepnet_format_version")).value_or(0), kSnapshotVersion,
                  file.name());
}

}  // namespace

Weights<float> average_weights(const std::vector<Path>& files, const Transformer& model) {
  Weights<float> mean(model.layout());
  const float share = 1 / static_cast<float>(files.size());
  std::vector<float> values;
  for (const Path& path : files) {
    const TensorReader file(path);
    mean.set_updates(std::max(mean.updates(), updates_in(file)));
    for (const TensorInfo& tensor : model.layout()->tensors()) {
      values.resize(tensor.shape.size());
      file.read<float>(tensor.name, {values.data(), tensor.shape});
      kernels::add_scaled(length(values), values.data(), share, mean[tensor].data(), path != files.front());
    }
  }
  return mean;
}

bool Snapshot::describes(const TensorReader& file) {
  return file.metadata().contains("deepnet_format") &&
         (file.metadata().contains("vocabulary") || file.has(TensorWriter::kChecksum));
}

Snapshot::Snapshot(TensorReader opened) : file(std::move(opened)) {
  require(field(file, "deepnet_format") == "export" || file.has(TensorWriter::kChecksum),
          "{} is damaged: it has no checksum", file.name());
  require_known_version(file);
  require(file.metadata().contains("vocabulary") || !file.metadata().contains("deepnet_model") ||
              file.has(TensorWriter::kChecksum),
          "{} holds a model that has no vocabulary of deepnet's, since it was not trained here", file.name());
  std::optional<Vocabulary> foreign = foreign_vocabulary_in(file);
  vocabulary = foreign ? std::move(*foreign)
                       : Vocabulary::restore(field(file, "vocabulary_kind"),
                                             from_hex(field(file, "vocabulary"), file.name()), file.name());
  const std::vector<std::string_view> languages = split_words(field(file, "languages"));
  vocabulary.set_languages({languages.begin(), languages.end()}, has_language_tags(file.metadata()));
  const std::optional<StoredDescription> described = description_in(file.metadata(), file.name());
  try {
    read_record(config, field(file, "config"), "its config");
    config.model.vocab_size = vocabulary.size();
    config.resolve();
    if (described) config.model = described->config;
    require(config.model.vocab_size == vocabulary.size(), "its model and its vocabulary differ in size");
  } catch (const Error& error) {
    fail("{} is damaged: {}", file.name(), error.what());
  }
}

TrainingState Snapshot::state() const {
  require(file.metadata().contains("state"), "{} holds weights but no training state", file.name());
  const Json json = parse_json(field(file, "state"), file.name());
  TrainingState state = reading_fields(file.name(), [&] {
    return TrainingState{json.at("step"),
                         {json.at("epoch"), json.at("batch")},
                         std::nullopt,
                         json.at("best_step"),
                         json.at("stale_validations"),
                         json.at("data_fingerprint"),
                         std::vector<float>(file.entry(kInitialOutput).shape.size())};
  });
  if (const double merit = number_at(json, "best_merit"); !std::isnan(merit)) state.best_merit = merit;
  file.read<float>(kInitialOutput, {state.initial_output.data(), {length(state.initial_output)}});
  return state;
}

void Snapshot::read_moments(std::span<Weights<float>> moments) const {
  for (std::size_t i = 0; i < moments.size(); ++i) {
    Index done = 0;
    for (const TensorInfo* tensor : by_name(*moments[i].layout())) {
      file.read(kMomentNames[i], moments[i][*tensor], done);
      done += tensor->shape.size();
    }
  }
}

std::optional<OwnPairs> Snapshot::own_pairs() const {
  if (!file.metadata().contains("pairs")) return std::nullopt;
  const Json json = parse_json(field(file, "pairs"), file.name());
  return reading_fields(file.name(), [&] {
    return OwnPairs{json.at("name"), batch_from(json, file.name(), config.model)};
  });
}

std::optional<std::string> Snapshot::data_fingerprint() const {
  if (file.metadata().contains("state")) return state().data_fingerprint;
  if (file.metadata().contains("data_fingerprint")) return field(file, "data_fingerprint");
  if (!file.has(TensorWriter::kChecksum)) return std::nullopt;
  const Json fingerprint = summary_field(Path(file.name()).parent_path(), "data_fingerprint");
  return fingerprint.is_string() ? std::optional(fingerprint.get<std::string>()) : std::nullopt;
}

ModelConfig model_in(const TensorReader& file) {
  if (file.metadata().contains("deepnet_format")) require_known_version(file);
  const std::optional<StoredDescription> described = description_in(file.metadata(), file.name());
  ModelConfig model = described ? described->config : undescribed_model(file);
  read_sizes(file, model);
  return model;
}

std::optional<Vocabulary> foreign_vocabulary_in(const TensorReader& file) {
  const Metadata& metadata = file.metadata();
  if (!metadata.contains("deepnet_format") || !metadata.contains("family")) return std::nullopt;
  ForeignOrigin origin{field(file, "family"), early_foreign_files(metadata)};
  for (const char* name : ForeignOrigin::kFiles) {
    if (const std::string key = key_of_file(name, false); metadata.contains(key))
      origin.files[name] = metadata.at(key);
    if (const std::string key = key_of_file(name, true); metadata.contains(key))
      origin.files[name] = from_hex(metadata.at(key), file.name());
  }
  return Vocabulary::of_foreign(std::move(origin), model_in(file).vocab_size);
}

Path find_snapshot(const Path& run, std::optional<SnapshotKind> which) {
  require(std::filesystem::exists(run), "there is no run or snapshot at {}", run.string());
  if (!std::filesystem::is_directory(run)) {
    require<UsageError>(!which || run.stem() == kSnapshotKinds[*which],
                        "snapshot chooses within a run folder, and {} is a file", run.string());
    return run;
  }
  const SnapshotList own(run);
  std::vector<SnapshotKind> candidates{which ? *which : chosen_snapshot(run, own)};
  if (!which) candidates.insert(candidates.end(), {SnapshotKind::last, SnapshotKind::best});
  for (const SnapshotKind kind : candidates) {
    Path path = own.path_of(kSnapshotKinds[kind]);
    if (!std::filesystem::exists(path)) continue;
    if (!RunFolder::is_replacing(run)) return path;
    const Json status = summary_field(run, "status");
    require(status.is_null() || status == "interrupted" || summary_field(run, "weights_set_aside") == true,
            "the run in {} kept no weights. {} is of the run that was overwritten; name that file to use it",
            run.string(), path.string());
    warn(fmt::format("{} is of the run that was overwritten; the new one has saved no healthy snapshot",
                     path.string()));
    return path;
  }
  require(!std::filesystem::exists(run / "config.json"),
          "{} is a folder for transformers, and not a run; generate, eval and probe read such a folder",
          run.string());
  fail("{} has no {}.safetensors{}", run.string(), kSnapshotKinds[which.value_or(SnapshotKind::last)],
       own.find(RunFolder::kDiverged) ? ": it diverged before it had saved a healthy snapshot" : "");
}

}  // namespace deepnet::tools
