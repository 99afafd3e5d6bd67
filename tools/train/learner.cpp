#include "tools/train/learner.hpp"

namespace deepnet::tools {

Learner::Learner(const RunConfig& config, Transformer built, Weights<float> initial, Index recompute)
    : model(std::move(built)),
      weights(std::move(initial)),
      gradients(model.layout()),
      optimizer(model.layout(), config.optimizer_config()),
      schedule_(config.schedule()),
      dropout_key_(config.key("dropout")),
      smoothing_(config.label_smoothing),
      recompute_(recompute),
      recorder_(model),
      totals_(config.shards * config.update_freq),
      profiles_(config.profile ? totals_.size() : 0) {}

StepResult Learner::step(const Batch& batch, Index number, bool measured) {
  const Index shards = std::min(length(totals_), batch.size());
  if (measured) recorder_.begin(shards);
  charge(nullptr);
  if (++steps_ == 2 &&
      !profiles_.empty()) {  // the first step is mostly page faults, so the profile starts again
    std::fill(profiles_.begin(), profiles_.end(), Profile());
    outside_shards_ = {};
  }
  gradients.sum_over(shards, [&](Index shard, Tape<float>& tape, GradientSink<float>& sink) {
    if (!profiles_.empty()) tape.trace(&profiles_[shard]);
    const Pass<float> pass{
        tape,      weights, &sink, measured ? &recorder_.observer(shard) : nullptr, dropout_key_.fold(number),
        recompute_};
    totals_[shard] = {};
    tape.backward(model.loss(
        pass, batch, {smoothing_, share_of(batch, {0, batch.size()}, shard, shards), &totals_[shard]}));
    if (!profiles_.empty()) profiles_[shard].pause();
  });

  charge("optimizer");
  StepResult result{{}, schedule_.rate(number), gradients.norm()};
  for (Index shard = 0; shard < shards; ++shard) result.totals += totals_[shard];
  result.finite = std::isfinite(result.totals.loss) &&
                  optimizer.update(weights, gradients, number, result.rate, measured);

  charge("logging");
  if (measured) recorder_.finish(gradients.squares(), result.finite ? &optimizer : nullptr, weights);
  return result;
}

void Learner::release_moments() {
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
