#include "tools/train/learner.hpp"

namespace deepnet::tools {

std::span<float> part_of(Weights<float>& all, Index part, Index parts) {
  return {all.data() + all.layout()->part_start(part, parts),
          all.data() + all.layout()->part_start(part + 1, parts)};
}

Learner::Learner(const RunConfig& config, Transformer built, Weights<float> initial, Index recompute,
                 Cluster* cluster)
    : model(std::move(built)),
      weights(std::move(initial)),
      gradients(std::in_place, model.layout()),
      optimizer(model.layout(), config.optimizer_config(), cluster != nullptr ? cluster->rank() : 0,
                cluster != nullptr ? cluster->size() : 1),
      cluster_(cluster),
      schedule_(config.schedule()),
      dropout_key_(config.key("dropout")),
      smoothing_(config.label_smoothing),
      recompute_(recompute),
      products_(config.engine.products),
      recorder_(model),
      totals_(config.shards * config.update_freq),
      profiles_(config.profile ? totals_.size() : 0) {}

LossTotals Learner::differentiate(const Batch& batch, Index number, bool measured, bool profiled) {
  Range pairs{0, batch.size()};
  if (cluster_ != nullptr) pairs = share_of(batch, pairs, cluster_->rank(), cluster_->size());
  const Index shards = std::min(length(totals_), pairs.size());
  if (measured) recorder_.begin(shards);
  const auto run_shard = [&](Index shard, Tape<float>& tape, GradientSink<float>& sink) {
    tape.use(products_);
    tape.trace(profiled ? &profiles_[shard] : nullptr);
    const Pass<float> pass{
        tape,      weights, &sink, measured ? &recorder_.observer(shard) : nullptr, dropout_key_.fold(number),
        recompute_};
    totals_[shard] = {};
    tape.backward(
        model.loss(pass, batch, {smoothing_, share_of(batch, pairs, shard, shards), &totals_[shard]}));
    if (profiled) profiles_[shard].pause();
  };
  if (shards > 0) {
    gradients->sum_over(shards, run_shard);
  } else {  // more ranks than pairs: this one adds zeros
    gradients->clear();
  }

  LossTotals totals;
  for (Index shard = 0; shard < shards; ++shard) totals += totals_[shard];
  if (cluster_ == nullptr) return totals;
  if (profiled) charge("network");
  sum_over_ranks(totals);
  return totals;
}

StepResult Learner::trial(const Batch& batch, Index number) {
  StepResult result{differentiate(batch, number, /*measured=*/false, /*profiled=*/false), 0,
                    gradients->norm()};
  result.finite = std::isfinite(result.totals.loss) && std::isfinite(result.grad_norm);
  return result;
}

StepResult Learner::step(const Batch& batch, Index number, bool measured) {
  charge(nullptr);
  // The first step is mostly page faults, so the profile starts again.
  if (++steps_ == 2 && !profiles_.empty()) {
    std::fill(profiles_.begin(), profiles_.end(), Profile());
    outside_shards_ = {};
  }
  const LossTotals totals = differentiate(batch, number, measured, !profiles_.empty());

  charge("optimizer");
  StepResult result{totals, schedule_.rate(number), gradients->norm()};
  result.finite = std::isfinite(result.totals.loss) &&
                  optimizer.update(weights, *gradients, number, result.rate, measured);

  for (int rank = 0; cluster_ != nullptr && rank < cluster_->size(); ++rank) {
    charge("network");
    cluster_->broadcast_bytes(rank, std::as_writable_bytes(part_of(weights, rank, cluster_->size())));
  }

  charge("logging");
  if (measured) recorder_.finish(*gradients, result.finite ? &optimizer : nullptr, weights, cluster_);
  return result;
}

void Learner::sum_over_ranks(LossTotals& totals) {
  std::array sums{totals.loss, totals.nll, static_cast<double>(totals.correct),
                  static_cast<double>(totals.tokens)};
  cluster_->sum(sums);
  totals = {sums[0], sums[1], std::llround(sums[2]), std::llround(sums[3])};
  for (int rank = 0; rank < cluster_->size(); ++rank)
    cluster_->sum_to(rank, part_of(gradients->values(), rank, cluster_->size()));
  gradients->measure_part(cluster_->rank(), cluster_->size(),
                          [&](std::span<double> squares) { cluster_->sum(squares); });
}

void Learner::end_training() {
  gradients.reset();
  optimizer = Optimizer<float>(model.layout(), {.kind = OptimizerConfig::Kind::sgd});
}

Profile Learner::profile() const {
  Profile all;
  if (profiles_.empty()) return all;
  const double per_step = 1 / static_cast<double>(std::max<Index>(1, steps_ - 1));
  all.merge(outside_shards_, per_step);
  const auto workers = static_cast<double>(std::min<Index>(length(profiles_), thread_count()));
  for (const Profile& shard : profiles_) all.merge(shard, per_step / workers);
  return all;
}

}  // namespace deepnet::tools
