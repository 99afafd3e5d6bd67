#include "models/files/weight_files.hpp"

#include <set>

#include "models/files/weight_tensors.hpp"

namespace deepnet {

template <Real T>
void save_weights(const std::filesystem::path& path, const Weights<T>& weights, Metadata metadata) {
  std::set<std::string_view> names;
  for (const TensorInfo& tensor : weights.layout()->tensors()) {
    require(!tensor.name.empty(), "cannot save {}: a tensor of {} has no name", path.string(), tensor.shape);
    names.insert(tensor.name);
  }
  for (const auto& [key, value] : metadata) {
    require(!names.contains(value),
            "cannot save {}: the metadata {} is a tensor's name, which safetensors takes for a tied copy",
            path.string(), key);
  }
  metadata.emplace("format", "pt");  // what PyTorch's loaders look for
  TensorWriter file;
  add_weights(file, metadata, weights);
  file.write(path, metadata);
}

template <Real T>
Weights<T> load_weights(const std::filesystem::path& path, const std::shared_ptr<const Layout>& layout) {
  const TensorReader file(path);
  const std::vector<std::string> unused = check_weights(file, *layout, "model");
  require(unused.empty(), "{} has tensors that this model lacks: {}", file.name(), listed(unused));
  return read_weights<T>(file, layout);
}

Metadata load_metadata(const std::filesystem::path& path) { return TensorReader(path).metadata(); }

template void save_weights(const std::filesystem::path&, const Weights<float>&, Metadata);
template Weights<float> load_weights(const std::filesystem::path&, const std::shared_ptr<const Layout>&);
template void save_weights(const std::filesystem::path&, const Weights<double>&, Metadata);
template Weights<double> load_weights(const std::filesystem::path&, const std::shared_ptr<const Layout>&);

}  // namespace deepnet
