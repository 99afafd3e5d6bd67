#include "tools/studies/sweep_table.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

SweepTable::Pooled pooled(std::span<const SweepTable::Row> seeds) {
  SweepTable::Pooled setting{seeds.front().point};
  for (const SweepTable::Row& row : seeds) {
    setting.trained += row.summary.status == Status::trained ? 1 : 0;
    setting.stalled += row.summary.status == Status::stalled ? 1 : 0;
    setting.diverged += row.summary.status == Status::diverged ? 1 : 0;
    const MetricValues values = row.summary.final_metrics();
    setting.valid_loss += values.loss;
    setting.exact_match += values.exact_match;
    setting.bleu += values.bleu;
    setting.valid_losses.push_back(values.loss);
  }
  for (double* sum : {&setting.valid_loss, &setting.exact_match, &setting.bleu})
    *sum /= static_cast<double>(seeds.size());
  return setting;
}

std::vector<SweepTable::Pooled> best_of(const std::vector<SweepTable::Pooled>& settings) {
  std::vector<SweepTable::Pooled> best;
  for (const SweepTable::Pooled& setting : settings) {
    const bool same_model = !best.empty() && best.back().point.scheme == setting.point.scheme &&
                            best.back().point.depth == setting.point.depth;
    if (!same_model) best.push_back(setting);
    const double to_beat = best.back().valid_loss;
    if (setting.valid_loss < to_beat || (std::isnan(to_beat) && !std::isnan(setting.valid_loss)))
      best.back() = setting;
  }
  return best;
}

Json to_json(const GridPoint& point) {
  return {{"scheme", point.scheme}, {"depth", point.depth}, {"lr", point.lr}, {"warmup", point.warmup}};
}

Json to_json(const SweepTable::Row& row) {
  const Summary& summary = row.summary;
  const Diagnosis& diagnosis = summary.diagnosis.value();
  const MetricValues values = summary.final_metrics();
  Json json = to_json(row.point);
  json.update({{"name", row.name},
               {"seed", row.seed},
               {"status", kStatuses[summary.status]},
               {"verdict", kVerdicts[diagnosis.verdict]},
               {"first_bad_step", or_null(diagnosis.first_bad_step)},
               {"updates", summary.updates},
               {"seconds", summary.seconds},
               {"train_loss", summary.loss},
               {"valid_loss", values.loss},
               {"exact_match", values.exact_match},
               {"bleu", values.bleu},
               {"chrf", values.chrf}});
  return json;
}

Json to_json(const SweepTable::Pooled& setting) {
  Json json = to_json(setting.point);
  json.update({{"seeds", setting.seeds()},
               {"trained", setting.trained},
               {"stalled", setting.stalled},
               {"diverged", setting.diverged},
               {"valid_loss", setting.valid_loss},
               {"exact_match", setting.exact_match},
               {"bleu", setting.bleu},
               {"valid_losses", setting.valid_losses}});
  return json;
}

template <typename Item>
Json json_list(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(to_json(item));
  return list;
}

}  // namespace

GridPoint GridPoint::of(const RunConfig& config) {
  const Index depth = std::max(config.model.encoder_layers, config.model.decoder_layers);
  return {.scheme = config.model.scheme, .depth = depth, .lr = config.lr, .warmup = config.warmup_updates};
}

SweepTable tabulate(const std::vector<Cell>& cells, const Summaries& summaries, const std::string& save_dir) {
  std::vector<SweepTable::Row> rows;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const RunConfig& config = cells[i].config;
    if (summaries[i])
      rows.push_back({cells[i].name, GridPoint::of(config), config.engine.seed, *summaries[i]});
  }
  std::vector<SweepTable::Pooled> settings;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last = std::find_if(first, rows.end(),
                                   [&](const SweepTable::Row& row) { return row.point != first->point; });
    settings.push_back(pooled({first, last}));
    first = last;
  }
  return {.save_dir = save_dir,
          .planned = length(cells),
          .cells = std::move(rows),
          .settings = settings,
          .best = best_of(settings)};
}

Json to_json(const SweepTable& table) {
  return {{"kind", "sweep"},
          {"format_version", 1},
          {"save_dir", table.save_dir},
          {"planned", table.planned},
          {"cells", json_list(table.cells)},
          {"settings", json_list(table.settings)},
          {"best", json_list(table.best)}};
}

std::string to_csv(const SweepTable& table) {
  constexpr std::array kColumns{
      "scheme",     "depth",      "lr",          "warmup", "seed", "status",         "verdict", "updates",
      "train_loss", "valid_loss", "exact_match", "bleu",   "chrf", "first_bad_step", "seconds", "name"};
  std::string text = join(kColumns, ",") + "\n";
  for (const Json& row : json_list(table.cells)) {
    std::vector<std::string> fields;
    for (const char* column : kColumns) {
      // The strings are scheme names and our own words, which need no quoting.
      const std::string field =
          row[column].is_string() ? row[column].get<std::string>() : to_text(row[column]);
      fields.push_back(field == "null" ? "" : field);
    }
    text += join(fields, ",") + "\n";
  }
  return text;
}

}  // namespace deepnet::tools
