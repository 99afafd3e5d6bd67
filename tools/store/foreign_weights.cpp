#include "tools/store/foreign_weights.hpp"

#include "models/description.hpp"
#include "tools/config/scheme_table.hpp"
#include "tools/io/console.hpp"

namespace deepnet::tools {
namespace {

constexpr const char* kPositionTable = ".embed_positions.weight";

/// A tensor that the model lacks has no role, so its name is all there is to go by.
bool looks_like_a_parameter(const std::string& name) {
  return name.starts_with("encoder.layer") || name.starts_with("decoder.layer") || name.ends_with("weight") ||
         name.ends_with("bias");
}

}  // namespace

void require_same_function(const std::string& scheme, std::optional<double> fingerprint,
                           const Transformer& model, const std::string& stored) {
  const std::string& given = model.scheme().name;
  if (!fingerprint || !model.fingerprint() || !SchemeTable::is_function(scheme) ||
      !SchemeTable::is_function(given))
    return;
  const std::string name = SchemeTable::function_name(given);
  const double rounding = 1e-10 * std::sqrt(length(model.places()));  // which differs between CPUs
  require(
      name != SchemeTable::function_name(scheme) || std::abs(*fingerprint - *model.fingerprint()) <= rounding,
      "{} was made with another function called {}: this one computes something else, as their fingerprints "
      "show. Pass the original, or give this one another name",
      stored, name);
}

void check_weights(const TensorReader& file, const Transformer& model) {
  if (const auto stored = description_in(file.metadata(), file.name()))
    require_same_function(stored->config.scheme, stored->fingerprint, model, file.name());
  const std::string what = model.config().scheme + " model";
  const std::string positions = name_of(model.stacks().front()) + std::string(kPositionTable);
  if (model.config().positions == Positions::learned && file.has(positions)) {
    require(file.entry(positions).shape.rows() == model.config().learned_positions,
            "{} has learned {} positions, and this model has {}; give the --max-positions that it was "
            "trained with",
            file.name(), file.entry(positions).shape.rows(), model.config().learned_positions);
  }
  // Leaving out a parameter would change the logits. Other numbers do no harm.
  std::vector<std::string> parameters;
  std::vector<std::string> others;
  for (const std::string& name : check_weights(file, *model.layout(), what))
    (looks_like_a_parameter(name) ? parameters : others).push_back(name);
  if (!others.empty())
    warn(fmt::format("{} has tensors that the model does not use: {}", file.name(), listed(others)));
  require(parameters.empty(),
          "{} has parameters that this {} lacks; is it of another scheme, depth or design? They are {}",
          file.name(), what, listed(parameters));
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
  const TensorReader::Entry& table = file.entry(stack + ".embed_tokens.weight");
  config.vocab_size = table.shape.rows();
  config.dim = table.shape.cols();
  if (const std::string positions = stack + kPositionTable; file.has(positions))
    config.learned_positions = file.entry(positions).shape.rows();

  const auto is_the_table = [&](const std::string& name) {
    return file.has(name) && file.entry(name).offset == table.offset;
  };
  const std::string last = config.decoder_layers > 0 ? "decoder" : "encoder";
  if (is_the_table(last + ".embed_tokens.weight") && is_the_table(last + ".output_projection.weight"))
    config.tie_embeddings = true;
}

}  // namespace deepnet::tools
