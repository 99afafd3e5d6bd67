#include "tools/train/summary.hpp"

#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

Json to_json(const MetricValues& values) {
  Json json{{"perplexity", values.perplexity()}};
  for (const Metric metric : kAllMetrics) {
    if (!std::isnan(values[metric])) json[kMetrics[metric]] = values[metric];
  }
  if (values.accuracy) json["accuracy"] = *values.accuracy;
  if (values.reach) json["reach"] = *values.reach;
  return json;
}

Json to_json(const ValidationMetrics& metrics) {
  Json json = to_json(metrics.mean);
  json.update({{"held_out", metrics.held_out},
               {"tokens", metrics.tokens},
               {"blank_pairs", metrics.blank_pairs},
               {"long_pairs", metrics.long_pairs},
               {"unknown_share", metrics.unknown_share}});
  for (const auto& [direction, values] : metrics.directions) json["directions"][direction] = to_json(values);
  return json;
}

}  // namespace

double MetricValues::operator[](Metric metric) const {
  return std::array{loss, bleu, chrf, exact_match}.at(static_cast<std::size_t>(metric));
}

Json to_json(const Summary& summary) {
  Json json{{"kind", "summary"},
            {"format_version", kSummaryVersion},
            {"status", kStatuses[summary.status]},
            {"save_dir", summary.save_dir},
            {"model", to_json(summary.model)},
            {"updates", summary.updates},
            {"seconds", summary.seconds},
            {"loss", summary.loss},
            {"tokens_per_second", summary.tokens_per_second},
            {"stopped_early", summary.stopped_early},
            {"shards", summary.shards},
            {"recompute", summary.recompute},
            {"memory_estimate_bytes", std::llround(summary.memory_estimate_bytes)},
            {"peak_memory_bytes", std::llround(summary.peak_memory_bytes)},
            {"partly_learned", summary.partly_learned},
            {"training_tokens", summary.training_tokens},
            {"blank_pairs", summary.blank_pairs},
            {"long_pairs", summary.long_pairs},
            {"unknown_share", summary.unknown_share},
            {"last_snapshot_update", or_null(summary.last_snapshot_update)},
            {"weights_set_aside", summary.weights_set_aside},
            {"snapshot", summary.snapshot ? Json(kSnapshotKinds[*summary.snapshot]) : Json()}};
  if (summary.data_fingerprint) json["data_fingerprint"] = *summary.data_fingerprint;
  if (summary.best_step) json["best_step"] = *summary.best_step;
  if (summary.diagnosis) json["diagnosis"] = to_json(*summary.diagnosis);
  for (const OpTime& time : summary.profile)
    json["profile"][std::string(time.op)] = {{"forward", time.forward}, {"backward", time.backward}};
  if (!summary.valid) return json;

  json["valid"] = to_json(*summary.valid);
  for (const auto& [kind, metrics] : summary.valid_others)
    json["valid_" + kSnapshotKinds[kind]] = to_json(metrics);
  json["samples"] = Json::array();
  for (const Sample& sample : summary.samples)
    json["samples"].push_back(
        {{"source", sample.source}, {"reference", sample.reference}, {"output", sample.output}});
  return json;
}

Summary summary_from(const Json& json, const std::string& origin) {
  return reading_fields(origin, [&] {
    Summary summary;
    summary.status = kStatuses.parse_stored(origin, "status", json.at("status"));
    if (summary.status == Status::interrupted) return summary;
    summary.updates = json.at("updates");
    summary.seconds = json.at("seconds");
    summary.loss = number_at(json, "loss");

    summary.model.config.vocab_size = json.at("model").at("vocab_size");
    if (json.contains("data_fingerprint"))
      summary.data_fingerprint = json["data_fingerprint"].get<std::string>();
    if (json.contains("valid")) {
      const Json& valid = json["valid"];
      summary.valid.emplace().mean = {.loss = number_at(valid, "loss"),
                                      .bleu = number_at(valid, "bleu"),
                                      .chrf = number_at(valid, "chrf"),
                                      .exact_match = number_at(valid, "exact_match")};
      if (valid.contains("reach")) summary.valid->mean.reach = number_at(valid, "reach");
      summary.valid->held_out = valid.at("held_out");
    }
    summary.diagnosis = diagnosis_from(json.at("diagnosis"), origin);
    return summary;
  });
}

std::optional<Summary> finished_summary(const Path& folder) {
  const std::optional<Json> json = RunFolder::read_summary(folder);
  if (!json) return std::nullopt;
  Summary summary = summary_from(*json, "the summary in " + folder.string());
  if (summary.status == Status::interrupted) return std::nullopt;
  return summary;
}

}  // namespace deepnet::tools
