#include "tools/studies/sweep_table.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

constexpr std::array kColumns{
    "scheme",     "depth",      "lr",          "warmup", "seed", "status",         "verdict", "updates",
    "train_loss", "valid_loss", "exact_match", "bleu",   "chrf", "first_bad_step", "seconds", "name"};

Json row_of(const Cell& cell, const Json& summary) {
  const RunConfig& config = cell.config;
  const Json valid = summary.value("valid", Json::object());
  return {{"name", cell.name},
          {"scheme", config.model.scheme},
          {"depth", std::max(config.model.encoder_layers, config.model.decoder_layers)},
          {"lr", config.lr},
          {"warmup", config.warmup_updates},
          {"seed", config.engine.seed},
          {"status", summary.at("status")},
          {"verdict", summary.at("diagnosis").at("verdict")},
          {"first_bad_step", summary.at("diagnosis").at("first_bad_step")},
          {"updates", summary.at("updates")},
          {"seconds", summary.at("seconds")},
          {"train_loss", number_at(summary, "loss")},
          {"valid_loss", number_at(valid, "loss")},
          {"exact_match", number_at(valid, "exact_match")},
          {"bleu", number_at(valid, "bleu")},
          {"chrf", number_at(valid, "chrf")}};
}

bool agree(const Json& a, const Json& b, std::initializer_list<const char*> keys) {
  return std::ranges::all_of(keys, [&](const char* key) { return a[key] == b[key]; });
}

/// The means over some seeds. One diverged seed makes them NaN, so that its setting is never the best.
Json pooled(const std::vector<Json>& seeds) {
  Json setting{{"seeds", seeds.size()}};
  for (const char* key : {"scheme", "depth", "lr", "warmup"}) setting[key] = seeds.front()[key];
  for (const char* status : {"trained", "stalled", "diverged"}) {
    setting[status] = std::ranges::count_if(seeds, [&](const Json& row) { return row["status"] == status; });
  }
  for (const char* key : {"valid_loss", "exact_match", "bleu"}) {
    double sum = 0;
    for (const Json& row : seeds) sum += number_at(row, key);
    setting[key] = sum / static_cast<double>(seeds.size());
  }
  for (const Json& row : seeds) setting["valid_losses"].push_back(row["valid_loss"]);
  return setting;
}

}  // namespace

Json tabulate(const std::vector<Cell>& cells, const std::vector<Json>& summaries) {
  std::vector<Json> rows;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (!summaries[i].is_null()) rows.push_back(row_of(cells[i], summaries[i]));
  }
  std::vector<Json> settings;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last = std::find_if(first, rows.end(), [&](const Json& row) {
      return !agree(row, *first, {"scheme", "depth", "lr", "warmup"});
    });
    settings.push_back(pooled({first, last}));
    first = last;
  }
  std::vector<Json> best;
  for (const Json& setting : settings) {
    if (best.empty() || !agree(setting, best.back(), {"scheme", "depth"})) best.push_back(setting);
    const double to_beat = number_at(best.back(), "valid_loss");
    if (std::isnan(to_beat) ? !std::isnan(number_at(setting, "valid_loss"))
                            : number_at(setting, "valid_loss") < to_beat)
      best.back() = setting;
  }
  return {{"kind", "sweep"}, {"format_version", 1},  {"planned", cells.size()},
          {"cells", rows},   {"settings", settings}, {"best", best}};
}

std::string sweep_csv(const Json& table) {
  std::string text = join(kColumns, ",") + "\n";
  for (const Json& row : table["cells"]) {
    std::vector<std::string> fields;
    for (const char* column :
         kColumns) {  // the strings are scheme names and our own words, which need no quoting
      const std::string field =
          row[column].is_string() ? row[column].get<std::string>() : to_text(row[column]);
      fields.push_back(field == "null" ? "" : field);
    }
    text += join(fields, ",") + "\n";
  }
  return text;
}

}  // namespace deepnet::tools
