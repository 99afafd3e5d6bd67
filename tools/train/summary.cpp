#include "tools/train/summary.hpp"

#include "ops/kernels/kernels.hpp"
#include "tools/evaluate/evaluation.hpp"
#include "tools/train/diagnosis.hpp"

namespace deepnet::tools {
namespace {

/// Sets `mean` to the average of the weights in some snapshots.
void average_into(Weights<float>& mean, const std::vector<Path>& files) {
  std::vector<float> values;
  for (const Path& path : files) {
    const TensorReader file(path);
    for (const TensorInfo& tensor : mean.layout()->tensors()) {
      values.resize(tensor.shape.size());
      file.read<float>(tensor.name, {values.data(), tensor.shape});
      kernels::add_scaled(length(values), values.data(), 1 / static_cast<float>(files.size()),
                          mean[tensor].data(), path != files.front());
    }
  }
}

Json figures_of(const Dataset& data, const Evaluation& evaluation) {
  const auto figures = [&](auto metric) {
    Json json{{"perplexity", std::exp(metric(Metric::loss))}};
    for (const Metric name : kAllMetrics) {
      if (!std::isnan(metric(name))) json[kMetrics[name]] = metric(name);
    }
    return json;
  };
  Json json = figures([&](Metric name) { return evaluation.metric(name); });
  Index blank = 0;
  Index too_long = 0;
  Index unknown = 0;
  Index tokens = 0;
  for (const ValidationSet& set : data.validation) {
    blank += set.blank_pairs;
    too_long += set.long_pairs;
    unknown += std::ranges::count(set.pairs.target.tokens(), kUnk);
    tokens += length(set.pairs.target.tokens()) - set.pairs.size();  // without eos
  }
  json.update({{"held_out", data.held_out},
               {"blank_pairs", blank},
               {"long_pairs", too_long},
               {"unknown_share", static_cast<double>(unknown) / static_cast<double>(tokens)}});
  for (std::size_t i = 0; i < data.validation.size() && !data.validation[i].direction.empty(); ++i) {
    json["directions"][data.validation[i].direction] =
        figures([&](Metric name) { return Evaluation::metric(evaluation.directions[i], name); });
  }
  return json;
}

Json samples_of(const Dataset& data, const Evaluation& evaluation) {
  const Index each = std::max<Index>(1, 6 / length(data.validation));
  Json samples = Json::array();
  for (std::size_t d = 0; d < data.validation.size(); ++d) {
    const ValidationSet& set = data.validation[d];
    const std::vector<std::string>& outputs = evaluation.directions[d].outputs;
    for (Index i = 0; i < std::min(each, length(outputs)); ++i) {
      samples.push_back(
          {{"source", set.sources[i]}, {"reference", set.references[i]}, {"output", outputs[i]}});
    }
  }
  return samples;
}

/// Validates the best and the averaged weights too, and names in the summary whichever does best.
void choose_snapshot(const Setup& setup, const Learner& learner, const Ending& ending, double merit_of_last,
                     Json& summary) {
  const RunConfig& config = setup.config;
  const RunFolder& folder = *setup.folder;
  Weights<float> candidate(learner.model.layout());
  double best = merit_of_last;
  const auto consider = [&](const char* name) {
    const Evaluation evaluation = evaluate(config, *setup.data, learner.model, candidate, true);
    summary[std::string("valid_") + name] = figures_of(*setup.data, evaluation);
    if (evaluation.merit(config.valid_metric) <= best) return;
    best = evaluation.merit(config.valid_metric);
    summary["snapshot"] = name;
  };
  if (setup.state.best_merit && setup.state.best_step != setup.state.step &&
      std::filesystem::exists(folder / RunFolder::kBest)) {
    average_into(candidate, {folder / RunFolder::kBest});
    consider("best");
  }
  const std::vector<Path> kept = folder.newest_kept(config.average_last);
  if (kept.empty() || ending.set_aside) return;
  average_into(candidate, kept);
  save_snapshot(folder / RunFolder::kAverage, {config, setup.data->vocabulary, learner.model, candidate});
  consider("average");
}

}  // namespace

Json describe_model(const Transformer& model) {
  const ModelConfig& config = model.config();
  Json json{{"scheme", config.scheme},
            {"encoder_layers", config.encoder_layers},
            {"decoder_layers", config.decoder_layers},
            {"dim", config.dim},
            {"ffn_dim", config.ffn_dim},
            {"heads", config.heads},
            {"vocab_size", config.vocab_size},
            {"parameters", model.layout()->parameter_count()}};
  for (const Stack stack : model.stacks()) {
    json["alpha"][name_of(stack)] = model.plan(stack).alpha;
    json["beta"][name_of(stack)] = model.plan(stack).beta;
  }
  return json;
}

Json summarise(const Setup& setup, const Learner& learner, const Ending& ending) {
  const RunConfig& config = setup.config;
  const Dataset& data = *setup.data;
  Json summary{{"format_version", kSummaryVersion},
               {"save_dir", config.save_dir},
               {"model", describe_model(learner.model)},
               {"updates", setup.state.step},
               {"seconds", ending.seconds},
               {"shards", config.shards},
               {"recompute", setup.memory.recompute},
               {"memory_estimate_bytes", std::llround(setup.memory.bytes)},
               {"stopped_early", ending.stopped_early},
               {"blank_pairs", data.blank_pairs},
               {"long_pairs", data.long_pairs},
               {"unknown_share", data.unknown_share},
               {"data_fingerprint", data.fingerprint},
               {"last_snapshot_update", ending.last_step ? Json(*ending.last_step) : Json()},
               {"weights_set_aside", ending.set_aside},
               {"snapshot", ending.last_step ? Json("last") : Json()}};
  if (setup.state.best_merit) summary["best_step"] = setup.state.best_step;
  for (const Profile profile = learner.profile(); const Profile::Row& row : profile.rows()) {
    summary["profile"][std::string(row.op)] = {{"forward", row.seconds[0]}, {"backward", row.seconds[1]}};
  }
  Evidence evidence{config, digest_metrics(config.save_dir), read_telling_steps(config.save_dir),
                    ending.diverged_step, ending.first_bad_layer};
  summary["loss"] = evidence.metrics.recent("loss");
  summary["tokens_per_second"] = evidence.metrics.tokens / evidence.metrics.seconds;

  if (!ending.interrupted && !ending.diverged_step) {
    const Evaluation last = evaluate(config, data, learner.model, learner.weights, true);
    summary["valid"] = figures_of(data, last);
    summary["samples"] = samples_of(data, last);
    evidence.loss = last.metric(Metric::loss);
    const auto directions = static_cast<double>(data.validation.size());
    for (const ValidationSet& set : data.validation) {
      evidence.unigram_loss += unigram_entropy(set.pairs) / directions;
      if (config.data.text.is_language_model() || set.pairs.size() < 2) continue;
      const Batch shuffled = with_shuffled_sources(set.pairs, config.model.decoder_layers == 0);
      evidence.shuffled_loss =
          evidence.shuffled_loss.value_or(0) +
          mean_loss(learner.model, learner.weights, shuffled, config.engine.products) / directions;
    }
    if (!std::isfinite(evidence.loss)) evidence.diverged_step = setup.state.step;  // in its very last update
    if (!config.no_snapshots && !evidence.diverged_step && !RunFolder::is_replacing(config.save_dir))
      choose_snapshot(setup, learner, ending, last.merit(config.valid_metric), summary);
  }

  summary["status"] = "interrupted";
  if (!ending.interrupted) {
    summary["diagnosis"] = diagnose(evidence);
    const std::string verdict = summary["diagnosis"]["verdict"];
    summary["status"] = verdict == "ignores_source" ? "stalled" : verdict;
  }
  summary["peak_memory_bytes"] = std::llround(peak_memory());
  return summary;
}

}  // namespace deepnet::tools
