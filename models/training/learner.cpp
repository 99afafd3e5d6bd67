#include "models/training/learner.hpp"

#include "models/training/memory_plan.hpp"
#include "models/training/profile.hpp"

namespace deepnet {

Learner::Learner(Transformer model, Weights<float> weights, const TrainingOptions& options, Ranks& ranks)
    : model_(std::move(model)),
      options_(options),
      ranks_(ranks),
      weights_(std::move(weights)),
      gradients_(model_.layout()),
      optimizer_(model_.layout(), options.optimizer, ranks.rank(), ranks.size()),
      profile_(std::make_shared<StepProfile>()) {
  require(weights_.layout() == model_.layout(), "these weights belong to another model");
  require_within("shards", options.shards, 0, std::numeric_limits<Index>::max());
  require_within("recompute", options.recompute, 0);
}

StepResult Learner::step(const Batch& batch, Index number, StepObserver<float>* recorder) {
  LossTotals totals = differentiate(batch, number, recorder, *profile_);
  charge_network();
  ranks_.sum_gradients(totals, gradients_);

  profile_->charge("optimizer");
  const double rate = options_.schedule.rate(number);
  const bool measured = recorder != nullptr;
  const bool applied =
      std::isfinite(totals.loss) && optimizer_.update(weights_, gradients_, number, rate, measured);
  charge_network();
  ranks_.share_updates(weights_);

  profile_->charge("logging");
  if (measured) recorder->finish(weights_, gradients_, applied ? &optimizer_ : nullptr, ranks_);
  return {.totals = totals, .rate = rate, .grad_norm = gradients_.norm(), .finite = applied};
}

StepResult Learner::trial(const Batch& batch, Index number) {
  StepProfile unprofiled;
  LossTotals totals = differentiate(batch, number, nullptr, unprofiled);
  ranks_.sum_gradients(totals, gradients_);
  const double norm = gradients_.norm();
  return {.totals = totals, .grad_norm = norm, .finite = std::isfinite(totals.loss) && std::isfinite(norm)};
}

LossTotals Learner::differentiate(const Batch& batch, Index number, StepObserver<float>* recorder,
                                  StepProfile& profile) {
  require(batch.size() > 0 && batch.source.size() == batch.size(), "the batch has {} sources and {} targets",
          batch.source.size(), batch.size());
  const Range pairs = ranks_.share_of(batch);
  const Index shards = shards_for(batch, pairs);
  profile.start_step(shards);
  if (recorder != nullptr) recorder->begin(weights_, shards);
  if (shards == 0) {  // more ranks than pairs: this one adds zeros
    gradients_.clear();
    return {};
  }

  const Key key = options_.dropout_key.fold(number);
  const Transformer model = model_.with_loops(model_.loops_for(batch.source.longest(), key));
  shard_totals_.assign(shards, {});
  gradients_.sum_over(shards, [&](Index shard, Tape<float>& tape, GradientSink<float>& sink) {
    OpClock* clock = profile.clock(shard);
    tape.trace(clock);
    tape.use(options_.products);
    tape.use(options_.precision);
    const Pass<float> pass{.tape = tape,
                           .weights = weights_,
                           .sink = &sink,
                           .observer = recorder != nullptr ? &recorder->observer(shard) : nullptr,
                           .dropout_key = key,
                           .recompute = options_.recompute};
    const LossOptions scoring{.label_smoothing = options_.label_smoothing,
                              .pairs = share_of(batch, pairs, shard, shards),
                              .totals = &shard_totals_[shard]};
    tape.backward(model.loss(pass, batch, scoring));
    if (clock != nullptr) clock->pause();
  });

  LossTotals totals;
  for (const LossTotals& part : shard_totals_) totals += part;
  return totals;
}

Index Learner::shards_for(const Batch& batch, Range pairs) const {
  if (options_.shards > 0) return std::min(options_.shards, pairs.size());
  return std::min(choose_shards(model_.config(), size_of(batch), available_cores()), pairs.size());
}

void Learner::charge_network() { profile_->charge(ranks_.size() > 1 ? "network" : nullptr); }

}  // namespace deepnet
