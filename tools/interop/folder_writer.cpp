#include "tools/interop/folder_writer.hpp"

#include "engine/division.hpp"
#include "tools/interop/model_folder.hpp"
#include "tools/io/atomic_folder.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// The files of weights by name, few enough in each for the header that safetensors allows. Adds any index to
/// `texts`.
std::map<std::string, TensorWriter> weight_files(const Converted& converted,
                                                 std::map<std::string, std::string>& texts) {
  constexpr Index kMostTensors = 500'000;
  const Index shards = divided_up(length(converted.tensors), kMostTensors);
  std::map<std::string, TensorWriter> files;
  Json places;
  Index bytes = 0;
  Index number = 0;
  for (const auto& [name, tensor] : converted.tensors) {
    const std::string file =
        shards == 1 ? ModelFolder::kWeights
                    : fmt::format("model-{:05}-of-{:05}.safetensors", 1 + number++ / kMostTensors, shards);
    files[file].add<float>(name, {tensor.values.data(), tensor.shape});
    bytes += length(tensor.values) * Index{sizeof(float)};
    if (shards > 1) places[name] = file;
  }
  if (shards > 1)
    texts[ModelFolder::kIndex] =
        signed_text({{"metadata", {{"total_size", bytes}}}, {"weight_map", std::move(places)}});
  return files;
}

}  // namespace

std::string signed_text(Json json) {
  json["exported_by"] = "deepnet";  // by which kind_of() knows it
  return to_text(json, 2) + "\n";
}

bool is_part_of_a_model(const Path& path) {
  const std::string name = path.filename();
  return name == ModelFolder::kWeights || name == ModelFolder::kIndex ||
         (name.starts_with("model-") && name.ends_with(".safetensors"));
}

std::string write_folder(const Path& folder, const Converted& converted,
                         std::map<std::string, std::string> texts, Outputs& outputs,
                         const std::string& vocabulary_file) {
  const std::map<std::string, TensorWriter> weights = weight_files(converted, texts);
  // Another model's tokenizer would be read beside this one's.
  const auto is_outdated = [&](const Path& path) {
    constexpr std::array kAlwaysRead{"generation_config.json",  "tokenizer.json",    "tokenizer_config.json",
                                     "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"};
    return is_part_of_a_model(path) || std::ranges::count(kAlwaysRead, path.filename()) > 0 ||
           (path.filename() == kPieceModel && kind_of(path) == FileKind::vocabulary);
  };
  if (std::filesystem::exists(folder)) {
    require<UsageError>(std::filesystem::is_directory(folder), "{} is a file, and this format needs a folder",
                        folder.string());
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      const bool is_vocabulary = name == kPieceModel || name == vocabulary_file;
      if (!texts.contains(name) && !is_outdated(entry.path())) continue;
      outputs.writes(entry.path(), is_vocabulary ? FileKind::vocabulary : FileKind::transformers,
                     texts.contains(name) ? texts.at(name) : "");
    }
  }

  AtomicFolder whole(folder, ModelFolder::kConfig);
  try {
    for (const auto& [name, file] : weights)
      file.write(whole.staged(name), {{"format", "pt"}, {"exported_by", "deepnet"}});
    for (const auto& [name, text] : texts) write_file(whole.staged(name), text);
  } catch (const Error& error) {
    fail("{}", replace_all(error.what(), whole.staged("").string(), (folder / "").string()));
  }
  whole.commit(is_outdated);
  return converted.config["architectures"][0];
}

}  // namespace deepnet::tools
