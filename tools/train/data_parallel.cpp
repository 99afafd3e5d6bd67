#include "tools/train/data_parallel.hpp"

#include "tools/config/toml.hpp"

namespace deepnet::tools {
namespace {

/// A message starts with an order. A step or a trial adds its number, then each sentence after its length.
enum Order : Token { kStep, kMeasuredStep, kTrial, kTakeMoments, kGiveMoments, kEnd };

void send_batch(Cluster& cluster, Order order, const Batch& batch, Index number,
                std::vector<Token>& message) {
  if (cluster.size() == 1) return;
  message.assign({order, static_cast<Token>(number)});
  for (Index i = 0; i < batch.size(); ++i) {
    for (const std::span<const Token> sentence : {batch.source[i], batch.target[i]}) {
      message.push_back(static_cast<Token>(sentence.size()));
      message.insert(message.end(), sentence.begin(), sentence.end());
    }
  }
  cluster.broadcast(0, message);
}

void unpack_batch(std::span<const Token> message, Batch& batch) {
  batch.clear();
  for (std::span<const Token> rest = message.subspan(2); !rest.empty();) {
    for (Sentences* side : {&batch.source, &batch.target}) {
      side->add(rest.subspan(1, rest[0]));
      rest = rest.subspan(1 + rest[0]);
    }
  }
}

/// Moves each rank's part of the moments to rank 0, or from it.
void move_moments(Cluster& cluster, std::span<Weights<float>> moments, Order order) {
  for (Weights<float>& moment : moments) {
    for (int rank = 1; rank < cluster.size(); ++rank)
      cluster.send(order == kGiveMoments ? rank : 0, order == kGiveMoments ? 0 : rank,
                   cluster.part_of(moment, rank));
  }
}

void share_weights(Cluster& cluster, Weights<float>& weights) {
  cluster.broadcast_bytes(0,
                          std::as_writable_bytes(std::span(weights.data(), weights.layout()->buffer_size())));
  Index updates = weights.updates();
  cluster.broadcast_bytes(0, std::as_writable_bytes(std::span(&updates, 1)));
  weights.set_updates(updates);
}

}  // namespace

DataParallel::DataParallel(Cluster& cluster, const RunConfig& config, Index recompute, Learner& learner)
    : cluster_(cluster), learner_(learner) {
  std::string toml = config.toml();
  cluster_.broadcast(0, toml);
  message_ = {static_cast<Token>(config.model.vocab_size), static_cast<Token>(recompute)};
  cluster_.broadcast(0, message_);
  share_weights(cluster_, learner.weights());
}

StepResult DataParallel::step(const Batch& batch, Index number, LayerRecorder<float>* recorder) {
  send_batch(cluster_, recorder != nullptr ? kMeasuredStep : kStep, batch, number, message_);
  return learner_.step(batch, number, recorder);
}

StepResult DataParallel::trial(const Batch& batch, Index number) {
  send_batch(cluster_, kTrial, batch, number, message_);
  return learner_.trial(batch, number);
}

void DataParallel::load_moments(Callback<std::span<Weights<float>>> fill) {
  const std::span<Weights<float>> own = learner_.moments();
  if (cluster_.size() == 1) return fill(own);
  std::vector<Weights<float>> whole;
  while (whole.size() < own.size()) whole.emplace_back(learner_.model().layout());
  fill(whole);
  cluster_.broadcast(0, message_ = {kTakeMoments});
  move_moments(cluster_, whole, kTakeMoments);
  for (std::size_t i = 0; i < own.size(); ++i)
    std::ranges::copy(cluster_.part_of(whole[i], 0), own[i].data());
}

void DataParallel::with_moments(Callback<std::span<const Weights<float>>> use) {
  const std::span<Weights<float>> own = learner_.moments();
  if (cluster_.size() == 1) return use(own);
  std::vector<Weights<float>> whole;
  for (Weights<float>& moment : own)
    std::ranges::copy(cluster_.part_of(moment, 0), whole.emplace_back(moment.layout()).data());
  cluster_.broadcast(0, message_ = {kGiveMoments});
  move_moments(cluster_, whole, kGiveMoments);
  use(whole);
}

void DataParallel::dismiss() { cluster_.broadcast(0, message_ = {kEnd}); }

void follow(Cluster& cluster) {
  std::string toml;
  std::vector<Token> message;
  cluster.broadcast(0, toml);
  cluster.broadcast(0, message);
  RunConfig config;
  apply_toml(config.settings(), toml, "rank 0's config");
  config.model.vocab_size = message.at(0);
  config.resolve();
  const Transformer model = config.transformer();
  Learner learner(model, Weights<float>(model.layout()), config.training_options(message.at(1)), cluster);
  LayerRecorder<float> recorder(model);
  share_weights(cluster, learner.weights());

  Batch batch{.source = {}, .target = {}, .verbatim = config.is_fine_tuning() && !config.data.text.masked};
  while (true) {
    cluster.broadcast(0, message);
    const auto order = static_cast<Order>(message[0]);
    if (order == kEnd) return;
    if (order == kTakeMoments || order == kGiveMoments) {
      move_moments(cluster, learner.moments(), order);
      continue;
    }
    unpack_batch(message, batch);
    if (order == kTrial) {
      learner.trial(batch, message[1]);
    } else {
      learner.step(batch, message[1], order == kMeasuredStep ? &recorder : nullptr);
    }
  }
}

}  // namespace deepnet::tools
