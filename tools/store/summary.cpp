#include "tools/store/summary.hpp"

#include "tools/io/file_kind.hpp"
#include "tools/io/run_logs.hpp"

namespace deepnet::tools {
namespace {

Json to_json(const MetricValues& values) {
  Json json{{"perplexity", values.perplexity()}};
  for (const Metric metric : kAllMetrics) {
    if (!std::isnan(values[metric])) json[kMetrics[metric]] = values[metric];
  }
  return json;
}

Json to_json(const ValidationFigures& figures) {
  Json json = to_json(figures.mean);
  json.update({{"held_out", figures.held_out},
               {"tokens", figures.tokens},
               {"blank_pairs", figures.blank_pairs},
               {"long_pairs", figures.long_pairs},
               {"unknown_share", figures.unknown_share}});
  for (const auto& [direction, values] : figures.directions) json["directions"][direction] = to_json(values);
  return json;
}

Json to_json(const Diagnosis& diagnosis) {
  Json json{{"verdict", kVerdicts[diagnosis.verdict]},
            {"updates", diagnosis.updates},
            {"evidence", diagnosis.evidence},
            {"advice", diagnosis.advice},
            {"first_bad_step", or_null(diagnosis.first_bad_step)},
            {"first_bad_layer", nullptr},
            {"causes", Json::array()},
            {"command", nullptr}};
  for (const Cause cause : diagnosis.causes) json["causes"].push_back(kCauses[cause]);
  if (!diagnosis.command.empty()) {
    json["command"] = diagnosis.command;
    json["advice"].push_back(diagnosis.command);
  }
  if (const std::optional<Place>& place = diagnosis.first_bad_layer)
    json["first_bad_layer"] = {{"stack", name_of(place->stack)}, {"layer", place->layer}};
  if (const std::optional<Baselines>& losses = diagnosis.baselines) {
    json.update({{"unigram_loss", losses->unigram},
                 {"blind_loss", losses->blind},
                 {"shuffled_loss", or_null(losses->shuffled)}});
  }
  if (diagnosis.retry_lr) json["retry_lr"] = *diagnosis.retry_lr;
  return json;
}

/// A word that no release wrote is damage to the file, and no mistake in the command.
template <typename Enum>
Enum word_in(const Json& json, const char* key, const Names<Enum>& names, const std::string& origin) {
  try {
    return names.parse(key, json.at(key));
  } catch (const UsageError& error) {
    fail("{} is damaged: {}", origin, error.what());
  }
}

std::optional<Json> summary_in(const Path& folder) {
  if (kind_of(folder / kSummaryFile) != FileKind::summary) return std::nullopt;
  return read_json(folder / kSummaryFile);
}

}  // namespace

std::string text_of(const Place& place) {
  return fmt::format("{} layer {}", name_of(place.stack), place.layer);
}

double MetricValues::operator[](Metric metric) const {
  return std::array{loss, bleu, chrf, exact_match}.at(static_cast<std::size_t>(metric));
}

Json to_json(const Summary& summary) {
  Json json{{"format_version", kSummaryVersion},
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
            {"snapshot", summary.snapshot ? Json(kKept[*summary.snapshot]) : Json()}};
  if (summary.data_fingerprint) json["data_fingerprint"] = *summary.data_fingerprint;
  if (summary.best_step) json["best_step"] = *summary.best_step;
  if (summary.diagnosis) json["diagnosis"] = to_json(*summary.diagnosis);
  for (const OpTime& time : summary.profile)
    json["profile"][std::string(time.op)] = {{"forward", time.forward}, {"backward", time.backward}};
  if (!summary.valid) return json;

  json["valid"] = to_json(*summary.valid);
  for (const auto& [kept, figures] : summary.valid_others) json["valid_" + kKept[kept]] = to_json(figures);
  json["samples"] = Json::array();
  for (const Sample& sample : summary.samples)
    json["samples"].push_back(
        {{"source", sample.source}, {"reference", sample.reference}, {"output", sample.output}});
  return json;
}

Summary summary_from(const Json& json, const std::string& origin) {
  return reading_fields(origin, [&] {
    Summary summary;
    summary.status = word_in(json, "status", kStatuses, origin);
    if (summary.status == Status::interrupted) return summary;
    summary.updates = json.at("updates");
    summary.seconds = json.at("seconds");
    summary.loss = number_at(json, "loss");
    summary.weights_set_aside = json.value("weights_set_aside", summary.status == Status::diverged);
    summary.model.config.vocab_size = json.at("model").at("vocab_size");
    if (json.contains("data_fingerprint"))
      summary.data_fingerprint = json["data_fingerprint"].get<std::string>();
    if (json.contains("valid")) {
      const Json& valid = json["valid"];
      summary.valid.emplace().mean = {.loss = number_at(valid, "loss"),
                                      .bleu = number_at(valid, "bleu"),
                                      .chrf = number_at(valid, "chrf"),
                                      .exact_match = number_at(valid, "exact_match")};
      summary.valid->held_out = valid.value("held_out", true);
    }
    const Json& stored = json.at("diagnosis");
    Diagnosis& diagnosis = summary.diagnosis.emplace();
    diagnosis.verdict = word_in(stored, "verdict", kVerdicts, origin);
    if (!stored.at("first_bad_step").is_null())
      diagnosis.first_bad_step = stored["first_bad_step"].get<Index>();
    return summary;
  });
}

std::optional<Summary> finished_summary(const Path& folder) {
  const std::optional<Json> json = summary_in(folder);
  if (!json) return std::nullopt;
  Summary summary = summary_from(*json, "the summary in " + folder.string());
  if (summary.status == Status::interrupted) return std::nullopt;
  return summary;
}

std::optional<Kept> chosen_snapshot(const Path& folder) {
  const std::optional<Json> json = summary_in(folder);
  if (!json || !json->value("snapshot", Json()).is_string()) return std::nullopt;
  return word_in(*json, "snapshot", kKept, "the summary in " + folder.string());
}

}  // namespace deepnet::tools
