#include "models/transformer.hpp"

#include "models/network.hpp"

namespace deepnet {

Transformer::Transformer(const ModelConfig& config) : Transformer(config, find_scheme(config.scheme)) {}
Transformer::Transformer(const ModelConfig& config, const Scheme& scheme)
    : network_(std::make_shared<detail::Network>(config, scheme)) {}

const ModelConfig& Transformer::config() const { return network_->config; }
const Scheme& Transformer::scheme() const { return network_->scheme; }
const std::shared_ptr<const Layout>& Transformer::layout() const { return network_->layout; }
const std::vector<Place>& Transformer::places() const { return network_->places; }
bool Transformer::reads_updates() const { return network_->reads_updates; }
std::optional<double> Transformer::fingerprint() const { return network_->fingerprint; }

std::vector<Stack> Transformer::stacks() const {
  std::vector<Stack> stacks;
  if (network_->encoder) stacks.push_back(Stack::encoder);
  if (network_->decoder) stacks.push_back(Stack::decoder);
  return stacks;
}

const StackPlan& Transformer::plan(Stack stack) const {
  const auto& tower = stack == Stack::encoder ? network_->encoder : network_->decoder;
  require(tower.has_value(), "the model has no {}", name_of(stack));
  return tower->layers.plan();
}

template <Real T>
Var<T> Transformer::features(const Pass<T>& pass, const Batch& batch) const {
  return network_->features(pass, batch, {0, batch.size()}, network_->tied_table(pass));
}

template <Real T>
Var<T> Transformer::logits(const Pass<T>& pass, const Batch& batch) const {
  const Var<T> tied = network_->tied_table(pass);
  return network_->output->logits(network_->features(pass, batch, {0, batch.size()}, tied), pass, tied);
}

template <Real T>
Var<T> Transformer::loss(const Pass<T>& pass, const Batch& batch, const LossOptions& options) const {
  const Range pairs = options.pairs.value_or(Range{0, batch.size()});
  const Var<T> tied = network_->tied_table(pass);
  const Var<T> x = network_->features(pass, batch, pairs, tied);
  const Output::Scoring scoring{
      .tokens = batch.scored_tokens(), .label_smoothing = options.label_smoothing, .totals = options.totals};
  return network_->output->loss(x, labels_of(pass.tape, batch, pairs, network_->prompt()), pass, scoring,
                                tied);
}

template Var<float> Transformer::features(const Pass<float>&, const Batch&) const;
template Var<double> Transformer::features(const Pass<double>&, const Batch&) const;
template Var<float> Transformer::logits(const Pass<float>&, const Batch&) const;
template Var<double> Transformer::logits(const Pass<double>&, const Batch&) const;
template Var<float> Transformer::loss(const Pass<float>&, const Batch&, const LossOptions&) const;
template Var<double> Transformer::loss(const Pass<double>&, const Batch&, const LossOptions&) const;

}  // namespace deepnet
