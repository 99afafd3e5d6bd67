#include "tools/train/team.hpp"

#include "tools/config/toml.hpp"

namespace deepnet::tools {
namespace {

/// A message is an order; a step or a trial adds its number, whether it is measured, and each sentence after
/// its length.
enum Order : Token { kStep, kTrial, kTakeMoments, kGiveMoments, kEnd };

void pack_step(Order order, const Batch& batch, Index number, bool measured, std::vector<Token>& message) {
  message.assign({order, static_cast<Token>(number), measured ? 1 : 0});
  for (Index i = 0; i < batch.size(); ++i) {
    for (const std::span<const Token> sentence : {batch.source[i], batch.target[i]}) {
      message.push_back(static_cast<Token>(sentence.size()));
      message.insert(message.end(), sentence.begin(), sentence.end());
    }
  }
}

void unpack_batch(std::span<const Token> rest, Batch& batch) {
  batch.clear();
  while (!rest.empty()) {
    for (Sentences* side : {&batch.source, &batch.target}) {
      side->add(rest.subspan(1, rest[0]));
      rest = rest.subspan(1 + rest[0]);
    }
  }
}

/// Moves each rank's part of the moments to rank 0, or from it.
void move_moments(Cluster& cluster, std::span<Weights<float>> moments, Order order) {
  for (Weights<float>& moment : moments) {
    for (int rank = 1; rank < cluster.size(); ++rank) {
      cluster.send(order == kGiveMoments ? rank : 0, order == kGiveMoments ? 0 : rank,
                   part_of(moment, rank, cluster.size()));
    }
  }
}

void share_weights(Cluster& cluster, Weights<float>& weights) {
  cluster.broadcast_bytes(0, std::as_writable_bytes(part_of(weights, 0, 1)));
}

}  // namespace

Team::Team(Cluster* cluster, const RunConfig& config, Learner& learner)
    : cluster_(cluster), learner_(learner) {
  if (cluster_ == nullptr) return;
  std::string toml = config.toml();
  cluster_->broadcast(0, toml);
  message_ = {static_cast<Token>(config.model.vocab_size), static_cast<Token>(learner.recompute())};
  cluster_->broadcast(0, message_);
  share_weights(*cluster_, learner.weights);
}

StepResult Team::step(const Batch& batch, Index number, bool measured) {
  if (cluster_ != nullptr) {
    pack_step(kStep, batch, number, measured, message_);
    cluster_->broadcast(0, message_);
  }
  return learner_.step(batch, number, measured);
}

StepResult Team::trial(const Batch& batch, Index number) {
  if (cluster_ != nullptr) {
    pack_step(kTrial, batch, number, false, message_);
    cluster_->broadcast(0, message_);
  }
  return learner_.trial(batch, number);
}

void Team::load_moments(Callback<std::span<Weights<float>>> fill) {
  const std::span<Weights<float>> own = learner_.optimizer.moments();
  if (cluster_ == nullptr) return fill(own);
  std::vector<Weights<float>> whole;
  while (whole.size() < own.size()) whole.emplace_back(learner_.model.layout());
  fill(whole);
  cluster_->broadcast(0, message_ = {kTakeMoments});
  move_moments(*cluster_, whole, kTakeMoments);
  for (std::size_t i = 0; i < own.size(); ++i)
    std::ranges::copy(part_of(whole[i], 0, cluster_->size()), own[i].data());
}

void Team::with_moments(Callback<std::span<const Weights<float>>> use) {
  const std::span<Weights<float>> own = learner_.optimizer.moments();
  if (cluster_ == nullptr) return use(own);
  std::vector<Weights<float>> whole;
  for (Weights<float>& moment : own)
    std::ranges::copy(part_of(moment, 0, cluster_->size()),
                      whole.emplace_back(learner_.model.layout()).data());
  cluster_->broadcast(0, message_ = {kGiveMoments});
  move_moments(*cluster_, whole, kGiveMoments);
  use(whole);
}

void Team::dismiss() {
  if (cluster_ != nullptr) cluster_->broadcast(0, message_ = {kEnd});
}

void follow(Cluster& cluster) {
  std::string toml;
  std::vector<Token> message;
  cluster.broadcast(0, toml);
  cluster.broadcast(0, message);
  RunConfig config;
  apply_toml(config.settings(), toml, "rank 0's config");
  config.model.vocab_size = message.at(0);
  const Transformer model(config.model);
  Learner learner(config, model, Weights<float>(model.layout()), message.at(1), &cluster);
  share_weights(cluster, learner.weights);

  Batch batch;
  for (cluster.broadcast(0, message); message[0] != kEnd; cluster.broadcast(0, message)) {
    if (message[0] == kStep) {
      unpack_batch(std::span(message).subspan(3), batch);
      learner.step(batch, message[1], message[2] != 0);
    } else if (message[0] == kTrial) {
      unpack_batch(std::span(message).subspan(3), batch);
      learner.trial(batch, message[1]);
    } else {
      move_moments(cluster, learner.optimizer.moments(), static_cast<Order>(message[0]));
    }
  }
}

}  // namespace deepnet::tools
