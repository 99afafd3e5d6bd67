#include "tools/train/weight_files.hpp"

#include <set>

#include "engine/threads.hpp"
#include "tools/io/console.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// The other names of a tied matrix, which is the layout's first tensor.
std::vector<std::string> tied_names(const ModelConfig& config) {
  if (!config.tie_embeddings) return {};
  if (config.decoder_layers == 0) return {"encoder.output_projection.weight"};
  if (config.encoder_layers == 0) return {"decoder.output_projection.weight"};
  return {"decoder.embed_tokens.weight", "decoder.output_projection.weight"};
}

std::string listed(const std::vector<std::string>& names) {
  constexpr Index kMost = 40;
  const std::string first = join(std::span(names).first(std::min(length(names), kMost)), ", ");
  return length(names) > kMost ? fmt::format("{} and {} more", first, length(names) - kMost) : first;
}

/// A parameter that the model would leave out changes the logits, so it is refused. Other numbers get a
/// warning.
void check_unused(const TensorReader& file, const std::set<std::string>& used, const std::string& scheme) {
  std::vector<std::string> parameters;
  std::vector<std::string> others;
  for (const auto& [name, entry] : file.entries()) {
    const bool training_state = name.starts_with("state.") && file.has(TensorWriter::kChecksum);
    if (used.contains(name) || !entry.is_floating() || training_state) continue;
    const bool in_a_layer = name.starts_with("encoder.layer") || name.starts_with("decoder.layer");
    (in_a_layer || name.ends_with("weight") || name.ends_with("bias") ? parameters : others).push_back(name);
  }
  if (!others.empty())
    warn(fmt::format("{} has tensors that the model does not use: {}", file.name(), listed(others)));
  require(parameters.empty(),
          "{} has parameters that this {} model lacks; is it of another scheme, depth or design? They are {}",
          file.name(), scheme, listed(parameters));
}

}  // namespace

template <Real T>
void add_weights(TensorWriter& file, const Transformer& model, const Weights<T>& weights) {
  const std::vector<TensorInfo>& tensors = model.layout()->tensors();
  for (const TensorInfo& tensor : tensors) file.add(tensor.name, weights[tensor]);
  for (const std::string& name : tied_names(model.config())) file.add(name, weights[tensors.front()]);
}

void check_weights(const TensorReader& file, const Transformer& model) {
  const std::string& scheme = model.config().scheme;
  std::set<std::string> used;
  for (const TensorInfo& tensor : model.layout()->tensors()) {
    require(file.has(tensor.name), "{} has no tensor called {}, which this {} model needs", file.name(),
            tensor.name, scheme);
    const Shape& shape = file.entry(tensor.name).shape;
    require(shape == tensor.shape, "{}: {} is {}, but the model's is {}", file.name(), tensor.name, shape,
            tensor.shape);
    file.read<float>(tensor.name, {nullptr, {0}});  // refuses a dtype that cannot be read
    used.insert(tensor.name);
  }
  const std::string& first = model.layout()->tensors().front().name;
  for (const std::string& name : tied_names(model.config())) {
    require(!file.has(name) || file.bytes(name) == file.bytes(first),
            "{}: {} and {} differ, so they cannot be tied", file.name(), name, first);
    used.insert(name);
  }
  check_unused(file, used, scheme);
}

template <Real T>
Weights<T> load_weights(const TensorReader& file, const Transformer& model) {
  check_weights(file, model);
  Weights<T> weights(model.layout());
  const std::vector<TensorInfo>& tensors = model.layout()->tensors();
  parallel_for(length(tensors), [&](Index i) { file.read(tensors[i].name, weights[tensors[i]]); });
  return weights;
}

void read_sizes(const TensorReader& file, ModelConfig& config) {
  const auto layers_of = [&](const char* stack) {
    Index count = 0;
    while (file.has(fmt::format("{}.layers.{}.ffn.fc1.weight", stack, count))) ++count;
    return count;
  };
  config.encoder_layers = layers_of("encoder");
  config.decoder_layers = layers_of("decoder");
  const std::string stack = config.encoder_layers > 0 ? "encoder" : "decoder";
  config.ffn_dim = file.entry(stack + ".layers.0.ffn.fc1.weight").shape.rows();
  const Shape& table = file.entry(stack + ".embed_tokens.weight").shape;
  config.vocab_size = table.rows();
  config.dim = table.cols();

  ModelConfig tied = config;
  tied.tie_embeddings = true;
  const auto is_the_table = [&](const std::string& name) {
    return file.has(name) && file.entry(name).offset == file.entry(stack + ".embed_tokens.weight").offset;
  };
  if (std::ranges::all_of(tied_names(tied), is_the_table)) config.tie_embeddings = true;
}

template void add_weights(TensorWriter&, const Transformer&, const Weights<float>&);
template void add_weights(TensorWriter&, const Transformer&, const Weights<double>&);
template Weights<float> load_weights(const TensorReader&, const Transformer&);
template Weights<double> load_weights(const TensorReader&, const Transformer&);

}  // namespace deepnet::tools
