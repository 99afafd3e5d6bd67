#include "tools/train/summarise.hpp"

#include "engine/division.hpp"
#include "engine/system_memory.hpp"
#include "models/measure/probe.hpp"
#include "tools/config/command_line.hpp"
#include "tools/diagnose/advice.hpp"

namespace deepnet::tools {
namespace {

ValidationMetrics metrics_of(const Dataset& data, const Evaluation& evaluation) {
  ValidationMetrics metrics{.mean = evaluation.mean(), .held_out = data.held_out};
  for (const Evaluation::Direction& direction : evaluation.directions) {
    if (!direction.name.empty()) metrics.directions[direction.name] = direction.values;
  }
  Index unknown = 0;
  Index tokens = 0;
  for (const ValidationSet& set : data.validation) {
    metrics.blank_pairs += set.blank_pairs;
    metrics.long_pairs += set.long_pairs;
    const std::span<const Token> targets = set.pairs.target.tokens();
    metrics.tokens += set.pairs.scored_tokens();
    if (data.vocabulary.origin() != nullptr) continue;  // whose ids mean other things
    unknown += std::ranges::count(targets, kUnk);
    tokens += length(targets) - std::ranges::count(targets, kEos);
  }
  metrics.unknown_share = static_cast<double>(unknown) / static_cast<double>(std::max<Index>(tokens, 1));
  return metrics;
}

std::vector<Sample> samples_of(const Dataset& data, const Evaluation& evaluation) {
  const Index each = std::max<Index>(1, 6 / length(data.validation));
  std::vector<Sample> samples;
  for (std::size_t d = 0; d < data.validation.size(); ++d) {
    const ValidationSet& set = data.validation[d];
    const std::vector<std::string>& outputs = evaluation.directions[d].outputs;
    for (Index i = 0; i < std::min(each, length(outputs)); ++i)
      samples.push_back({set.sources[i], set.references[i], outputs[i]});
  }
  return samples;
}

void add_validation(const Setup& setup, const FinalValidation& validation, Summary& summary) {
  summary.valid = metrics_of(*setup.data, validation.last);
  summary.samples = samples_of(*setup.data, validation.last);

  double best = validation.last.mean().merit(setup.config.valid_metric);
  for (const auto& [kind, evaluation] : validation.others) {
    summary.valid_others[kind] = metrics_of(*setup.data, evaluation);
    const double merit = evaluation.mean().merit(setup.config.valid_metric);
    if (merit > best) {
      best = merit;
      summary.snapshot = kind;
    }
  }
}

/// Tries fresh weights on a few tokens, as if they had been given each number of updates in turn.
std::optional<Index> first_unusable_step(const Setup& setup, Range steps) {
  constexpr Index kMostSublayerRuns = 200'000;
  const Transformer& model = *setup.model;
  Weights<float> weights = model.initial_weights<float>(setup.config.key("weights"));
  const std::array<Token, 2> sentence{kFirstWord, kEos};
  Batch batch;
  batch.add(std::span(sentence).first(model.config().encoder_layers > 0 ? 2 : 0), sentence);
  Tape<float> tape;
  const Index stride =
      divided_up(steps.size() * length(model.places()) * model.config().loops, kMostSublayerRuns);
  for (Index t = steps.first; t < steps.last; t += stride) {
    weights.set_updates(t);
    try {
      const Scope<float> inference(tape, Recording::off);
      if (!std::isfinite(model.loss<float>({tape, weights}, batch).item())) return t;
    } catch (const std::exception&) {
      return t;  // as Python's division by zero
    }
  }
  return std::nullopt;
}

LayerLog similarities_without_dropout(const Setup& setup, const LoopResult& result,
                                      const Weights<float>& last) {
  const Transformer& model = *setup.model;
  const Batch batch = setup.data->excerpt(4, 16);
  const ProbeOptions options{.recompute = setup.memory.recompute, .products = setup.config.engine.products};
  LayerLog log;
  const auto measure = [&](Index step, const Weights<float>& weights) {
    log.steps.push_back(step);
    log.places.clear();
    for (const LayerStats& layer : probe(model, weights, batch, options).statistics.layers) {
      log.places.push_back(layer.place);
      log.columns["token_similarity"].push_back(layer.token_similarity.value_or(NAN));
    }
  };
  if (!setup.config.has_weights()) measure(1, model.initial_weights<float>(setup.config.key("weights")));
  if (!result.diverged_step && result.state.step > 1) measure(result.state.step, last);
  return log;
}

RunEvidence evidence_of(const Setup& setup, const LoopResult& result, const Weights<float>& weights,
                        const std::optional<FinalValidation>& validation) {
  RunEvidence run(read_evidence(setup.config.save_dir), setup.config);
  run.diverged_step = result.diverged_step;
  run.can_resume = result.set_aside && result.last_step;
  run.corpus = setup.data->size;
  if (run.corpus.tokens > 0) run.epochs = run.metrics.tokens / static_cast<double>(run.corpus.tokens);
  run.held_out = setup.data->held_out;
  if (setup.config.model.dropout > 0)
    run.without_dropout = similarities_without_dropout(setup, result, weights);
  if (validation) {
    run.loss = validation->last.mean().loss;
    run.baselines = validation->baselines;
    if (!std::isfinite(run.loss)) run.diverged_step = result.state.step;  // in its very last update
  }
  if (!setup.model->reads_updates()) return run;
  run.first_unusable_step = [&setup](Range steps) { return first_unusable_step(setup, steps); };
  if (const std::optional<Index> step = run.diverged_step)
    run.scheme_not_finite_at = run.first_unusable_step({std::max<Index>(0, *step - 1), *step + 1});
  return run;
}

Status status_of(Verdict verdict) {
  if (verdict == Verdict::trained) return Status::trained;
  return verdict == Verdict::diverged ? Status::diverged : Status::stalled;
}

}  // namespace

Summary summarise(const Setup& setup, const LoopResult& result, const Weights<float>& weights,
                  const std::optional<FinalValidation>& validation) {
  const RunConfig& config = setup.config;
  const MetricsDigest metrics = digest_metrics(config.save_dir);
  Summary summary;
  summary.save_dir = config.save_dir;
  summary.resume_command = resume_command(config);
  summary.model = describe(*setup.model);
  summary.updates = result.state.step;
  summary.seconds = result.seconds;
  summary.loss = metrics.recent(&MetricsRow::loss);
  summary.tokens_per_second = metrics.tokens / metrics.seconds;
  summary.stopped_early = result.stopped_early;

  summary.shards = config.shards;
  summary.recompute = setup.memory.recompute;
  summary.memory_estimate_bytes = setup.memory.bytes;
  summary.profile = result.profile;

  summary.training_tokens = setup.data->size.tokens;
  summary.blank_pairs = setup.data->blank_pairs;
  summary.long_pairs = setup.data->long_pairs;
  summary.unknown_share = setup.data->unknown_share;
  summary.data_fingerprint = setup.data->fingerprint;

  summary.last_snapshot_update = result.last_step;
  summary.weights_set_aside = result.set_aside;
  if (result.state.best_merit) summary.best_step = result.state.best_step;
  if (const auto best = config.no_snapshots ? std::nullopt : setup.folder->best()) {
    summary.best_step = best->step;
    summary.snapshot = SnapshotKind::best;
  }
  if (result.last_step) summary.snapshot = setup.folder->snapshots().preferred();
  if (validation && result.last_step && !result.set_aside) summary.snapshot = SnapshotKind::last;
  if (validation) add_validation(setup, *validation, summary);

  if (!result.interrupted) {
    summary.diagnosis = diagnose_and_advise(evidence_of(setup, result, weights, validation));
    summary.status = status_of(summary.diagnosis->verdict);
    const MetricValues values = summary.final_metrics();
    summary.partly_learned = summary.status == Status::trained && values.exact_match < 0.5 &&
                             (!config.data.text.used() || values.bleu < 10);
  }
  summary.peak_memory_bytes = peak_memory();
  return summary;
}

}  // namespace deepnet::tools
