#include "tools/store/model_file.hpp"

#include "tools/io/json.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

std::string to_hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes)
    fmt::format_to(std::back_inserter(hex), "{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

Json to_json(const Sentences& sentences) {
  Json lists = Json::array();
  for (Index i = 0; i < sentences.size(); ++i)
    lists.push_back(std::vector(sentences[i].begin(), sentences[i].end()));
  return lists;
}

}  // namespace

std::optional<OwnPairs> OwnPairs::of(const RunConfig& config, const Dataset& data) {
  if (!config.data.text.used()) return std::nullopt;
  return OwnPairs{config.data.name(), data.first_validation_pairs(2048, 65'536)};
}

std::vector<const TensorInfo*> by_name(const Layout& layout) {
  std::vector<const TensorInfo*> tensors;
  for (const TensorInfo& tensor : layout.tensors()) tensors.push_back(&tensor);
  std::sort(tensors.begin(), tensors.end(),
            [](const TensorInfo* a, const TensorInfo* b) { return a->name < b->name; });
  return tensors;
}

ModelFile::ModelFile(const Transformer& model, const Weights<float>& weights, const char* kind)
    : metadata_{{"format", "pt"},  // what PyTorch's loaders look for
                {"deepnet_format", kind},
                {"deepnet_format_version", std::to_string(kSnapshotVersion)},
                {"scheme", model.config().scheme},
                {"heads", std::to_string(model.config().heads)},
                {"activation", name_of(model.config().activation)}} {
  for (const Stack stack : model.stacks()) {
    metadata_[name_of(stack) + std::string("_alpha")] = fmt::format("{}", model.plan(stack).alpha);
    metadata_[name_of(stack) + std::string("_beta")] = fmt::format("{}", model.plan(stack).beta);
  }
  add_weights(tensors_, metadata_, weights);
}

void ModelFile::add_run(const StoredModel& stored) {
  const Vocabulary& vocabulary = stored.vocabulary;
  metadata_.insert({{"config", stored.config.without_paths().toml()},
                    {"vocabulary_kind", vocabulary.kind()},
                    {"vocabulary", to_hex(vocabulary.to_share())},
                    {"languages", join(vocabulary.languages(), " ")},
                    {"language_tags", vocabulary.has_tags() ? "true" : "false"}});
  add_origin(vocabulary.origin());
}

void ModelFile::add_origin(const ForeignOrigin* origin) {
  if (origin == nullptr) return;
  metadata_["family"] = origin->title;
  for (const auto& [name, bytes] : origin->files) {
    std::string_view rest = bytes;
    while (!rest.empty() && take_code_point(rest)) {
    }
    metadata_[key_of_file(name, !rest.empty())] = rest.empty() ? bytes : to_hex(bytes);
  }
}

ModelFile ModelFile::to_export(const StoredModel& stored) {
  ModelFile file(stored.model, stored.weights, "export");
  file.add_run(stored);
  return file;
}

ModelFile ModelFile::to_export(const Transformer& model, const Weights<float>& weights,
                               const ForeignOrigin* origin) {
  ModelFile file(model, weights, "export");
  file.add_origin(origin);
  return file;
}

ModelFile ModelFile::snapshot(const StoredModel& stored) {
  ModelFile file(stored.model, stored.weights, "snapshot");
  file.add_run(stored);
  file.checksum_ = TensorWriter::Checksum::append;
  return file;
}

void ModelFile::add_pairs(const std::optional<OwnPairs>& own) {
  if (!own) return;
  Json json{{"name", own->name}, {own->pairs.verbatim ? "tokens" : "target", to_json(own->pairs.target)}};
  if (!own->pairs.verbatim) json["source"] = to_json(own->pairs.source);
  metadata_["pairs"] = to_text(json);
}

void ModelFile::add_corpus(const RunConfig& config, const std::optional<std::string>& fingerprint) {
  metadata_["config"] = config.toml();
  if (fingerprint) metadata_["data_fingerprint"] = *fingerprint;
}

void ModelFile::add_state(const RunConfig& config, const TrainingState& state,
                          std::span<const Weights<float>> moments) {
  add_corpus(config, std::nullopt);
  metadata_["state"] = to_text({{"step", state.step},
                                {"epoch", state.position.epoch},
                                {"batch", state.position.batch},
                                {"best_merit", or_null(state.best_merit)},
                                {"best_step", state.best_step},
                                {"stale_validations", state.stale_validations},
                                {"data_fingerprint", state.data_fingerprint}});
  tensors_.add<float>(kInitialOutput, {state.initial_output.data(), {length(state.initial_output)}});
  for (std::size_t i = 0; i < moments.size(); ++i) {
    std::vector<View<const float>> pieces;
    for (const TensorInfo* tensor : by_name(*moments[i].layout())) pieces.push_back(moments[i][*tensor]);
    tensors_.add_joined(kMomentNames[i], pieces);
  }
}

}  // namespace deepnet::tools
