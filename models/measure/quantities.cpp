#include "models/measure/quantities.hpp"

#include "engine/suggestion.hpp"
#include "models/measure/model_update.hpp"
#include "models/measure/probe.hpp"
#include "ops/optimizer.hpp"

#include <fmt/ranges.h>

namespace deepnet {
namespace {

struct QuantityName {
  const char* name;
  const char* meaning;
};

/// In the order of Quantity.
constexpr std::array<QuantityName, 9> kDescriptions{{
    {"grad_last", "the gradient norm of fc2.weight in the last layer"},
    {"grad_first", "the gradient norm of fc2.weight in the first decoder layer"},
    {"encoder_grad_first", "the gradient norm of fc2.weight in the first encoder layer"},
    {"norm_input", "the RMS that enters the last norm, over α"},
    {"update_sgd", "the output's RMS change after one SGD step on the layers' matrices, for a rate of 1"},
    {"update_sgd_all", "the same, with the layers' norm gains and biases moving too"},
    {"update_adam", "the output's RMS change after one Adam step on the layers' matrices, for a rate of 1"},
    {"update_adam_all", "the same, with all of the layers' parameters moving, at the scheme's own rates"},
    {"token_similarity", "the mean cosine between the tokens of a sentence, in the last layer's output"},
}};

}  // namespace

std::vector<Quantity> quantities() {
  std::vector<Quantity> all(kDescriptions.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Quantity>(i);
  return all;
}

const char* name_of(Quantity quantity) { return kDescriptions.at(static_cast<std::size_t>(quantity)).name; }
const char* meaning_of(Quantity quantity) {
  return kDescriptions.at(static_cast<std::size_t>(quantity)).meaning;
}

Quantity find_quantity(std::string_view name, std::string_view as) {
  std::vector<std::string> names;
  for (const Quantity quantity : quantities()) {
    if (name == names.emplace_back(name_of(quantity))) return quantity;
  }
  fail<UsageError>("{} must be one of {}, not '{:.40}'{}", as, fmt::join(names, ", "), name,
                   suggestion(name, names));
}

Batch reversal_batch(Index vocab_size, Index pairs, Index tokens, Key key) {
  require(vocab_size > kFirstWord, "a vocabulary of {} has no words to make a batch from", vocab_size);
  require(tokens >= 1, "a sentence needs at least its eos, so it cannot have {} tokens", tokens);
  Draws draws(key);
  Batch batch;
  for (Index pair = 0; pair < pairs; ++pair) {
    std::vector<Token> source(tokens, kEos);
    for (Index i = 0; i + 1 < tokens; ++i)
      source[i] = static_cast<Token>(kFirstWord + draws.below(vocab_size - kFirstWord));
    std::vector<Token> target = source;
    std::reverse(target.begin(), target.end() - 1);
    batch.add(source, target);
  }
  return batch;
}

InitialMeasurements measure_at_initialisation(const Transformer& model, const Batch& batch, Key key,
                                              Index recompute, Products products,
                                              const std::vector<Quantity>& wanted) {
  const Weights<double> weights = model.initial_weights<double>(key);
  Gradients<double> gradients(model.layout());
  const LayerStatistics statistics =
      probe(model, weights, batch, {.recompute = recompute, .products = products}, &gradients).statistics;

  InitialMeasurements result;
  const std::vector<TensorInfo>& tensors = model.layout()->tensors();
  for (Index i = 0; i < length(tensors); ++i) {
    if (tensors[i].role == Role::ffn_out) result.fc2_gradients.push_back(statistics.tensors[i].grad_norm);
  }
  const ModelConfig& config = model.config();
  result.values[Quantity::grad_last] = result.fc2_gradients.back();
  if (config.decoder_layers > 0)
    result.values[Quantity::grad_first] = result.fc2_gradients[config.encoder_layers];
  if (config.encoder_layers > 0) result.values[Quantity::encoder_grad_first] = result.fc2_gradients.front();
  const StackPlan& plan = model.plan(model.stacks().back());
  const LayerStats& last = statistics.layers.back();
  const std::optional<double> last_norm_input = plan.final_norm ? last.output_rms : last.norm_input_rms;
  if (last_norm_input) result.values[Quantity::norm_input] = *last_norm_input / plan.alpha;

  for (const LayerStats& layer : statistics.layers)
    result.token_similarities.push_back(layer.token_similarity.value_or(NAN));
  result.values[Quantity::token_similarity] = result.token_similarities.back();

  std::optional<ModelUpdate<double>> update;
  const auto measure_step = [&](Quantity quantity, OptimizerConfig::Kind kind, double rate,
                                double vector_scale) {
    if (std::ranges::count(wanted, quantity) == 0) return;
    if (!update) update.emplace(model, batch, weights, products);
    Weights<double> moved(model.layout());
    moved.copy_from(weights);
    Optimizer<double> optimizer(model.layout(),
                                {.kind = kind, .vector_lr_scale = vector_scale, .embedding_lr_scale = 0});
    const bool finite = optimizer.update(moved, gradients, 1, rate);
    // A scale that follows the step would add a change that is not in proportion to the rate.
    moved.set_updates(0);
    result.values[quantity] = finite ? update->measure(moved) / rate : NAN;
  };
  measure_step(Quantity::update_sgd, OptimizerConfig::Kind::sgd, 1e-7, 0);
  measure_step(Quantity::update_sgd_all, OptimizerConfig::Kind::sgd, 1e-7, 1);
  measure_step(Quantity::update_adam, OptimizerConfig::Kind::adam, 1e-9, 0);
  measure_step(Quantity::update_adam_all, OptimizerConfig::Kind::adam, 1e-9, 1);
  return result;
}

double update_bound(const Transformer& model) {
  // A sublayer with gains v = w = β adds (v² + w²)/α². The encoder's sum reaches the output through each of
  // the decoder's cross-attentions, scaled by v·w/α.
  double bound = 0;
  for (const Stack stack : model.stacks()) {
    const Depth depth{model.config(), stack};
    const StackPlan& plan = model.plan(stack);
    bound *= depth.layers() * plan.beta * plan.beta / plan.alpha;
    bound += depth.sublayers() * 2 * std::pow(plan.beta / plan.alpha, 2);
  }
  return bound;
}

}  // namespace deepnet
