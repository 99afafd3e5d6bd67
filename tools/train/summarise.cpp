#include "tools/train/summarise.hpp"

#include "engine/division.hpp"
#include "engine/system_memory.hpp"
#include "models/measure/probe.hpp"
#include "tools/train/command_line.hpp"
#include "tools/train/diagnosis.hpp"

namespace deepnet::tools {
namespace {

ValidationFigures figures_of(const Dataset& data, const Evaluation& evaluation) {
  ValidationFigures figures{.mean = evaluation.mean(), .held_out = data.held_out};
  for (const Evaluation::Direction& direction : evaluation.directions) {
    if (!direction.name.empty()) figures.directions[direction.name] = direction.values;
  }
  Index unknown = 0;
  Index tokens = 0;
  for (const ValidationSet& set : data.validation) {
    figures.blank_pairs += set.blank_pairs;
    figures.long_pairs += set.long_pairs;
    const std::span<const Token> targets = set.pairs.target.tokens();
    figures.tokens += length(targets);
    unknown += std::ranges::count(targets, kUnk);
    tokens += length(targets) - std::ranges::count(targets, kEos);
  }
  figures.unknown_share = static_cast<double>(unknown) / static_cast<double>(std::max<Index>(tokens, 1));
  return figures;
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
  summary.valid = figures_of(*setup.data, validation.last);
  summary.samples = samples_of(*setup.data, validation.last);

  double best = validation.last.mean().merit(setup.config.valid_metric);
  for (const auto& [kept, evaluation] : validation.others) {
    summary.valid_others[kept] = figures_of(*setup.data, evaluation);
    const double merit = evaluation.mean().merit(setup.config.valid_metric);
    if (merit > best) {
      best = merit;
      summary.snapshot = kept;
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
  const Index stride = divided_up(steps.size() * length(model.places()), kMostSublayerRuns);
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

LayerLog similarities_without_dropout(const Setup& setup, const Ending& ending, const Weights<float>& last) {
  const Transformer& model = *setup.model;
  const Batch batch = setup.data->excerpt(4, 16);
  const ProbeOptions options{.recompute = setup.memory.recompute, .products = setup.config.engine.products};
  LayerLog log{.encoder_layers = model.config().encoder_layers,
               .layers = model.config().encoder_layers + model.config().decoder_layers,
               .steps = {},
               .columns = {}};
  const auto measure = [&](Index step, const Weights<float>& weights) {
    log.steps.push_back(step);
    for (const LayerFigures& layer : probe(model, weights, batch, options).statistics.layers)
      log.columns["token_similarity"].push_back(layer.token_similarity.value_or(NAN));
  };
  if (!setup.config.has_weights()) measure(1, model.initial_weights<float>(setup.config.key("weights")));
  if (!ending.diverged_step && ending.state.step > 1) measure(ending.state.step, last);
  return log;
}

Evidence evidence_of(const Setup& setup, const MetricsDigest& metrics, const Ending& ending,
                     const Weights<float>& weights, const std::optional<FinalValidation>& validation) {
  const RunConfig& config = setup.config;
  Evidence evidence{.config = config,
                    .metrics = metrics,
                    .curve = read_loss_curve(config.save_dir, metrics.updates),
                    .layers = read_telling_steps(config.save_dir),
                    .diverged_step = ending.diverged_step,
                    .non_finite_layer = ending.first_bad_layer,
                    .can_resume = ending.set_aside && ending.last_step,
                    .corpus = setup.data->size,
                    .held_out = setup.data->held_out};
  if (config.model.dropout > 0)
    evidence.without_dropout = similarities_without_dropout(setup, ending, weights);
  if (setup.model->reads_updates())
    evidence.first_unusable_step = [&setup](Range steps) { return first_unusable_step(setup, steps); };
  if (!validation) return evidence;
  evidence.loss = validation->last.mean().loss;
  evidence.baselines = validation->baselines;
  if (!std::isfinite(evidence.loss)) evidence.diverged_step = ending.state.step;  // in its very last update
  return evidence;
}

Status status_of(Verdict verdict) {
  if (verdict == Verdict::trained) return Status::trained;
  return verdict == Verdict::diverged ? Status::diverged : Status::stalled;
}

}  // namespace

Summary summarise(const Setup& setup, const Ending& ending, const Weights<float>& weights,
                  const std::optional<FinalValidation>& validation) {
  const RunConfig& config = setup.config;
  const MetricsDigest metrics = digest_metrics(config.save_dir);
  Summary summary;
  summary.save_dir = config.save_dir;
  summary.resume_command = resume_command(config);
  summary.model = describe(*setup.model);
  summary.updates = ending.state.step;
  summary.seconds = ending.seconds;
  summary.loss = metrics.recent(&MetricsRow::loss);
  summary.tokens_per_second = metrics.tokens / metrics.seconds;
  summary.stopped_early = ending.stopped_early;

  summary.shards = config.shards;
  summary.recompute = setup.memory.recompute;
  summary.memory_estimate_bytes = setup.memory.bytes;
  summary.profile = ending.profile;

  summary.training_tokens = setup.data->size.tokens;
  summary.blank_pairs = setup.data->blank_pairs;
  summary.long_pairs = setup.data->long_pairs;
  summary.unknown_share = setup.data->unknown_share;
  summary.data_fingerprint = setup.data->fingerprint;

  summary.last_snapshot_update = ending.last_step;
  summary.weights_set_aside = ending.set_aside;
  if (ending.state.best_merit) summary.best_step = ending.state.best_step;
  if (const auto best = config.no_snapshots ? std::nullopt : setup.folder->best()) {
    summary.best_step = best->step;
    summary.snapshot = Kept::best;
  }
  if (ending.last_step) summary.snapshot = setup.folder->snapshots().preferred();
  if (validation && ending.last_step && !ending.set_aside) summary.snapshot = Kept::last;
  if (validation) add_validation(setup, *validation, summary);

  if (!ending.interrupted) {
    summary.diagnosis = diagnose(evidence_of(setup, metrics, ending, weights, validation));
    summary.status = status_of(summary.diagnosis->verdict);
    const MetricValues values = summary.final_metrics();
    summary.partly_learned = summary.status == Status::trained && values.exact_match < 0.5 &&
                             (!config.data.text.used() || values.bleu < 10);
  }
  summary.peak_memory_bytes = peak_memory();
  return summary;
}

}  // namespace deepnet::tools
