#include "models/files/weight_tensors.hpp"

#include <fmt/ranges.h>

#include <charconv>
#include <set>

#include "engine/threads.hpp"

namespace deepnet {

constexpr const char* kUpdatesKey = "deepnet_updates";

Index updates_in(const TensorReader& file) {
  if (!file.metadata().contains(kUpdatesKey)) return 0;
  const std::string& text = file.metadata().at(kUpdatesKey);
  const char* end = text.data() + text.size();
  Index updates = -1;
  require(std::from_chars(text.data(), end, updates).ptr == end && updates >= 0 && updates < Index{1} << 53,
          "{} is damaged: its {} is not a count", file.name(), kUpdatesKey);
  return updates;
}

template <Real T>
void add_weights(TensorWriter& file, Metadata& metadata, const Weights<T>& weights) {
  for (const auto& [key, text] : weights.layout()->description) metadata[key] = text;
  metadata.erase(kUpdatesKey);
  if (weights.updates() > 0) metadata[kUpdatesKey] = std::to_string(weights.updates());
  const std::vector<TensorInfo>& tensors = weights.layout()->tensors();
  for (const TensorInfo& tensor : tensors) file.add(tensor.name, weights[tensor]);
  for (const Layout::Alias& alias : weights.layout()->aliases())
    file.add(alias.name, weights[tensors[alias.tensor]]);
}

std::vector<std::string> check_weights(const TensorReader& file, const Layout& layout,
                                       const std::string& model) {
  std::set<std::string> used;
  for (const TensorInfo& tensor : layout.tensors()) {
    require(file.has(tensor.name), "{} has no tensor called {}, which this {} needs", file.name(),
            tensor.name, model);
    const Shape& shape = file.entry(tensor.name).shape;
    require(shape == tensor.shape, "{}: {} is {}, but the model's is {}", file.name(), tensor.name, shape,
            tensor.shape);
    file.read<float>(tensor.name, {nullptr, {0}});  // refuses a dtype that cannot be read
    used.insert(tensor.name);
  }
  for (const Layout::Alias& alias : layout.aliases()) {
    const std::string& original = layout.tensors()[alias.tensor].name;
    require(!file.has(alias.name) || file.has_copy(original, file, alias.name),
            "{}: {} and {} differ, so they cannot be tied", file.name(), alias.name, original);
    used.insert(alias.name);
  }

  std::vector<std::string> unused;
  for (const auto& [name, entry] : file.entries()) {
    const bool training_state = name.starts_with("state.") && file.has(TensorWriter::kChecksum);
    if (!used.contains(name) && entry.is_floating() && !training_state) unused.push_back(name);
  }
  return unused;
}

std::string listed(const std::vector<std::string>& names) {
  constexpr Index kMost = 40;
  const std::string first =
      fmt::format("{}", fmt::join(std::span(names).first(std::min(length(names), kMost)), ", "));
  return length(names) > kMost ? fmt::format("{} and {} more", first, length(names) - kMost) : first;
}

template <Real T>
Weights<T> read_weights(const TensorReader& file, const std::shared_ptr<const Layout>& layout) {
  Weights<T> weights(layout);
  weights.set_updates(updates_in(file));
  const std::vector<TensorInfo>& tensors = layout->tensors();
  parallel_for(length(tensors), [&](Index i) { file.read(tensors[i].name, weights[tensors[i]]); });
  return weights;
}

template void add_weights(TensorWriter&, Metadata&, const Weights<float>&);
template void add_weights(TensorWriter&, Metadata&, const Weights<double>&);
template Weights<float> read_weights(const TensorReader&, const std::shared_ptr<const Layout>&);
template Weights<double> read_weights(const TensorReader&, const std::shared_ptr<const Layout>&);

}  // namespace deepnet
