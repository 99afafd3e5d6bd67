#include "tools/diagnostics/model_update.hpp"

namespace deepnet::tools {

ModelUpdate::ModelUpdate(const Batch& pairs, Products products) {
  tape_.use(products);
  // Few enough tokens that the pass costs little more than reading the weights once.
  constexpr std::size_t kTokens = 6;
  const auto start_of = [](std::span<const Token> sentence) {
    return sentence.first(std::min(sentence.size(), std::size_t{kTokens}));
  };
  fixed_.add(start_of(pairs.source[0]), start_of(pairs.target[0]));
}

std::vector<float> ModelUpdate::output(const Transformer& model, const Weights<float>& weights) {
  const Scope<float> scope(tape_, Recording::off);
  const View<const float> features = model.features<float>({tape_, weights}, fixed_).value();
  return {features.begin(), features.end()};
}

double ModelUpdate::since(const std::vector<float>& initial, const Transformer& model,
                          const Weights<float>& weights) {
  const Scope<float> scope(tape_, Recording::off);
  return rms_difference<float>(initial, model.features<float>({tape_, weights}, fixed_).value());
}

}  // namespace deepnet::tools
