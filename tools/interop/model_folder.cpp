#include "tools/interop/model_folder.hpp"

#include "models/files/amounts.hpp"
#include "tools/data/foreign_origin.hpp"
#include "tools/io/lines.hpp"

namespace deepnet::tools {
namespace {

constexpr Index kMaxTokenizerBytes = Index{64} << 20;
constexpr Index kMaxIndexBytes = Index{2} << 20;

/// A pipe under such a name would never end.
Path regular_file(const Path& folder, const std::string& name) {
  Path path = folder / name;
  std::error_code unreadable;
  require(std::filesystem::is_regular_file(path, unreadable), "{} has no file called {:.200}",
          folder.string(), name);
  return path;
}

Json read_object(const Path& folder, const char* name, Index most_bytes) {
  const Path path = regular_file(folder, name);
  Json json = parse_json(read_text(path, most_bytes), path.string());
  require(json.is_object(), "{} is not a JSON object", path.string());
  return json;
}

bool is_plain_name(const std::string& name) {
  return name.find_first_of(std::string_view("/\\\0", 3)) == std::string::npos && name != "..";
}

}  // namespace

bool ModelFolder::is_at(const Path& path) {
  const auto has_any = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return std::filesystem::exists(path / name); });
  };
  return std::filesystem::is_directory(path) && has_any({kConfig, kWeights, kIndex}) &&
         !has_any({"last.safetensors", "best.safetensors", "diverged.safetensors"});
}

Json ModelFolder::read_config(const Path& folder) { return read_object(folder, kConfig, kMaxConfigBytes); }

std::string ModelFolder::bytes_of(const char* name) const {
  const Path path = folder_ / name;
  if (!std::filesystem::is_regular_file(path)) return "";
  File file(path, File::Mode::read);
  require(file.size() <= kMaxTokenizerBytes, "{} is larger than the limit of {}", path.string(),
          in_bytes(kMaxTokenizerBytes));
  return file.read_up_to(kMaxTokenizerBytes);
}

ModelFolder::ModelFolder(const Path& folder) : folder_(folder) {
  require(!std::filesystem::exists(folder / "adapter_config.json"),
          "{} has an adapter_config.json, and deepnet implements no adapters; merge it into the weights",
          folder.string());
  if (std::filesystem::exists(folder / kWeights)) {
    open(kWeights);
    return;
  }
  require(
      std::filesystem::exists(folder / kIndex),
      "{} has neither {} nor {}. If its weights are in pytorch_model.bin, load the model in transformers and "
      "save it again",
      folder.string(), kWeights, kIndex);
  open_shards();
}

void ModelFolder::open(const std::string& name) {
  if (files_.contains(name)) return;
  const TensorReader& file = files_.emplace(name, regular_file(folder_, name)).first->second;
  for (const auto& [tensor, entry] : file.entries()) {
    const auto [place, is_new] = tensors_.emplace(tensor, &file);
    require(is_new, "{:.200} is in both {} and {}", tensor, place->second->name(), file.name());
  }
}

void ModelFolder::open_shards() {
  const std::string origin = (folder_ / kIndex).string();
  const Json shards = read_object(folder_, kIndex, kMaxIndexBytes).value("weight_map", Json());
  require(shards.is_object(), "{} has no weight_map from tensors to files", origin);
  for (const auto& [tensor, shard] : shards.items()) {
    require(shard.is_string(), "{} names no file for {:.200}", origin, tensor);
    const auto& name = shard.get_ref<const std::string&>();
    require(is_plain_name(name), "{} names the file {:.200}, which is not directly in its folder", origin,
            to_text(shard));
    open(name);
    require(files_.at(name).has(tensor), "{} says that {:.200} is in {}, and it is not", origin, tensor,
            name);
  }
}

const TensorReader& ModelFolder::file_of(const std::string& tensor) const {
  require(has(tensor), "{} has no tensor called {}, which its {} calls for", folder_.string(), tensor,
          kConfig);
  return *tensors_.at(tensor);
}

std::vector<Path> ModelFolder::paths() const {
  std::vector<Path> paths{folder_ / kIndex};
  for (const char* name : ForeignOrigin::kFiles) paths.push_back(folder_ / name);
  for (const auto& [name, file] : files_) paths.push_back(folder_ / name);
  return paths;
}

}  // namespace deepnet::tools
