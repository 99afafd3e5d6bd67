#include "tools/store/snapshot.hpp"

#include <charconv>

#include "models/schemes/added.hpp"
#include "ops/kernels/kernels.hpp"
#include "tools/config/toml.hpp"
#include "tools/io/console.hpp"
#include "tools/io/json.hpp"
#include "tools/io/text.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

constexpr std::array kMomentNames{"state.first_moment", "state.second_moment"};
constexpr const char* kInitialOutput = "state.initial_output";

std::string to_hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes)
    fmt::format_to(std::back_inserter(hex), "{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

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

/// Moments are stored in the order of the tensors' names, which does not depend on how memory is laid out.
std::vector<const TensorInfo*> by_name(const Layout& layout) {
  std::vector<const TensorInfo*> tensors;
  for (const TensorInfo& tensor : layout.tensors()) tensors.push_back(&tensor);
  std::sort(tensors.begin(), tensors.end(),
            [](const TensorInfo* a, const TensorInfo* b) { return a->name < b->name; });
  return tensors;
}

Metadata metadata_of(const StoredModel& stored, const char* kind) {
  const ModelConfig& model = stored.model.config();
  Metadata metadata{{"format", "pt"},  // what PyTorch's loaders look for
                    {"deepnet_format", kind},
                    {"deepnet_format_version", std::to_string(kSnapshotVersion)},
                    {"config", stored.config.toml()},
                    {"scheme", model.scheme},
                    {"heads", std::to_string(model.heads)},
                    {"activation", model.activation},
                    {"vocabulary_kind", stored.vocabulary.kind()},
                    {"vocabulary", to_hex(stored.vocabulary.stored())},
                    {"languages", join(stored.vocabulary.languages(), " ")}};
  for (const Stack stack : stored.model.stacks()) {
    metadata[name_of(stack) + std::string("_alpha")] = fmt::format("{}", stored.model.plan(stack).alpha);
    metadata[name_of(stack) + std::string("_beta")] = fmt::format("{}", stored.model.plan(stack).beta);
  }
  return metadata;
}

const std::string& field(const TensorReader& file, const char* key) {
  const auto found = file.metadata().find(key);
  require(found != file.metadata().end(),
          "{} was not written by deepnet, or is damaged: its metadata has no {}", file.name(), key);
  return found->second;
}

}  // namespace

void save_snapshot(const Path& path, const StoredModel& stored, const TrainingState* state,
                   std::span<const Weights<float>> moments) {
  TensorWriter file;
  Metadata metadata = metadata_of(stored, "snapshot");
  detail::add_weights(file, metadata, stored.weights);
  if (state != nullptr) {
    metadata["state"] = to_text({{"step", state->step},
                                 {"epoch", state->position.epoch},
                                 {"batch", state->position.batch},
                                 {"best_merit", or_null(state->best_merit)},
                                 {"best_step", state->best_step},
                                 {"stale_validations", state->stale_validations},
                                 {"data_fingerprint", state->data_fingerprint}});
    file.add<float>(kInitialOutput, {state->initial_output.data(), {length(state->initial_output)}});
  }
  for (std::size_t i = 0; i < moments.size(); ++i) {
    std::vector<View<const float>> pieces;
    for (const TensorInfo* tensor : by_name(*stored.model.layout())) pieces.push_back(moments[i][*tensor]);
    file.add_joined(kMomentNames[i], pieces);
  }
  file.write(path, metadata, TensorWriter::Checksum::append);
}

void export_weights(const Path& path, const StoredModel& stored) {
  save_weights(path, stored.weights, metadata_of(stored, "export"));
}

Weights<float> average_weights(const std::vector<Path>& files, const Transformer& model) {
  Weights<float> mean(model.layout());
  const float share = 1 / static_cast<float>(files.size());
  std::vector<float> values;
  for (const Path& path : files) {
    const TensorReader file(path);
    mean.set_updates(std::max(mean.updates(), detail::updates_in(file)));
    for (const TensorInfo& tensor : model.layout()->tensors()) {
      values.resize(tensor.shape.size());
      file.read<float>(tensor.name, {values.data(), tensor.shape});
      kernels::add_scaled(length(values), values.data(), share, mean[tensor].data(), path != files.front());
    }
  }
  return mean;
}

bool Snapshot::describes(const TensorReader& file) { return file.metadata().contains("deepnet_format"); }

Snapshot::Snapshot(TensorReader opened) : file(std::move(opened)) {
  require(field(file, "deepnet_format") == "export" || file.has(TensorWriter::kChecksum),
          "{} is damaged: it has no checksum", file.name());
  require_version(parse_integer(field(file, "deepnet_format_version")).value_or(0), kSnapshotVersion,
                  file.name());
  vocabulary = Vocabulary::restore(field(file, "vocabulary_kind"),
                                   from_hex(field(file, "vocabulary"), file.name()), file.name());
  const std::vector<std::string_view> languages = split_words(field(file, "languages"));
  vocabulary.set_languages({languages.begin(), languages.end()});
  try {
    config.read_record(field(file, "config"), "its config");
    config.model.vocab_size = vocabulary.size();
    config.resolve();
  } catch (const detail::SchemeNotAdded&) {
    throw;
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

ModelConfig model_in(const TensorReader& file) {
  RunConfig config;
  if (Snapshot::describes(file)) apply_toml(config.settings(), field(file, "config"), file.name());
  read_sizes(file, config.model);
  return config.model;
}

Path find_snapshot(const Path& run, std::optional<Kept> which) {
  require(std::filesystem::exists(run), "there is no run or snapshot at {}", run.string());
  if (!std::filesystem::is_directory(run)) {
    require<UsageError>(!which || run.stem() == kKept[*which],
                        "snapshot chooses within a run folder, and {} is a file", run.string());
    return run;
  }
  std::vector<Kept> candidates{which ? *which : chosen_snapshot(run).value_or(Kept::last)};
  if (!which) candidates.insert(candidates.end(), {Kept::last, Kept::best});
  for (const Kept kept : candidates) {
    Path path = run / (kKept[kept] + ".safetensors");
    if (!std::filesystem::exists(path)) continue;
    if (RunFolder::is_replacing(run))
      warn(fmt::format("{} is of the run that was overwritten; the new one has saved no healthy snapshot",
                       path.string()));
    return path;
  }
  require(!std::filesystem::exists(run / "config.json"),
          "{} is a folder for transformers, and not a run; only probe reads such a folder", run.string());
  fail("{} has no {}.safetensors{}", run.string(), kKept[which.value_or(Kept::last)],
       std::filesystem::exists(run / RunFolder::kDiverged)
           ? ": it diverged before it had saved a healthy snapshot"
           : "");
}

}  // namespace deepnet::tools
