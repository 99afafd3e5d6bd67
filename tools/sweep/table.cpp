#include "tools/sweep/table.hpp"

#include "tools/io/text.hpp"
#include "tools/report/headings.hpp"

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
    setting.seconds += row.summary.seconds;
    setting.valid_losses.push_back(values.loss);
    if (values.reach) setting.reaches.push_back(*values.reach);
  }
  if (!setting.reaches.empty()) setting.reaches.resize(seeds.size());
  for (double* sum : {&setting.valid_loss, &setting.exact_match, &setting.bleu, &setting.seconds})
    *sum /= static_cast<double>(seeds.size());
  return setting;
}

/// Among the settings of one scheme or variant at one depth.
SweepTable::Best best_of(std::span<const SweepTable::Pooled> settings) {
  const SweepTable::Pooled& best =
      *std::ranges::min_element(settings, {}, [](const SweepTable::Pooled& setting) {
        return std::isnan(setting.valid_loss) ? HUGE_VAL : setting.valid_loss;
      });
  bool has_lower = false;
  bool has_higher = false;
  for (const SweepTable::Pooled& setting : settings) {
    if (setting.point.warmup != best.point.warmup) continue;
    has_lower = has_lower || setting.point.lr < best.point.lr;
    has_higher = has_higher || setting.point.lr > best.point.lr;
  }
  using Edge = SweepTable::Edge;
  if (has_lower) return {best, has_higher ? Edge::none : Edge::highest};
  return {best, has_higher ? Edge::lowest : Edge::only};
}

/// What `reduce` makes of each run of neighbours whose points are the `same`.
template <typename Item, typename Same, typename Reduce>
auto reduce_runs(const std::vector<Item>& items, Same same, Reduce reduce) {
  std::vector<decltype(reduce(items))> results;
  for (auto first = items.begin(); first != items.end();) {
    const auto last =
        std::find_if(first, items.end(), [&](const Item& item) { return !same(item.point, first->point); });
    results.push_back(reduce({first, last}));
    first = last;
  }
  return results;
}

bool same_model(const GridPoint& a, const GridPoint& b) {
  return a.label() == b.label() && a.depth == b.depth;
}

Json to_json(const GridPoint& point) {
  return {{"scheme", point.scheme},
          {"variant", point.variant.empty() ? Json() : Json(point.variant)},
          {"depth", point.depth},
          {"lr", point.lr},
          {"warmup", point.warmup}};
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
               {"held_out", row.held_out()},
               {"exact_match", values.exact_match},
               {"bleu", values.bleu},
               {"chrf", values.chrf}});
  if (values.reach) json["reach"] = *values.reach;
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
  if (!setting.reaches.empty()) json["reaches"] = setting.reaches;
  return json;
}

Json to_json(const SweepTable::Best& best) {
  Json json = to_json(best.setting);
  json["edge"] = best.edge == SweepTable::Edge::none ? Json() : Json(kEdges[best.edge]);
  return json;
}

template <typename Item>
Json json_list(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(to_json(item));
  return list;
}

}  // namespace

GridPoint GridPoint::of(const Cell& cell) {
  const RunConfig& config = cell.config;
  const Index depth = std::max(config.model.encoder_layers, config.model.decoder_layers);
  return {.scheme = config.model.scheme,
          .variant = cell.variant,
          .depth = depth,
          .lr = config.lr,
          .warmup = config.warmup_updates};
}

SweepTable tabulate(const std::vector<Cell>& cells, const Summaries& summaries, const std::string& save_dir) {
  std::vector<SweepTable::Row> rows;
  Json setups = Json::object();
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const RunConfig& config = cells[i].config;
    setups.emplace(GridPoint::of(cells[i]).label(), setup_of(config));
    if (summaries[i])
      rows.push_back({cells[i].name, GridPoint::of(cells[i]), config.engine.seed, *summaries[i]});
  }
  const std::vector<SweepTable::Pooled> settings = reduce_runs(rows, std::equal_to(), pooled);
  return {.save_dir = save_dir,
          .planned = length(cells),
          .cells = std::move(rows),
          .settings = settings,
          .best = reduce_runs(settings, same_model, best_of),
          .setups = setups};
}

Json to_json(const SweepTable& table) {
  return {{"kind", "sweep"},
          {"format_version", 1},
          {"save_dir", table.save_dir},
          {"planned", table.planned},
          {"held_out", table.held_out()},
          {"cells", json_list(table.cells)},
          {"settings", json_list(table.settings)},
          {"setups", table.setups},
          {"best", json_list(table.best)}};
}

std::string to_csv(const SweepTable& table) {
  constexpr std::array kColumns{"scheme",      "depth",   "lr",       "warmup",         "seed",
                                "status",      "verdict", "updates",  "train_loss",     "valid_loss",
                                "exact_match", "bleu",    "chrf",     "first_bad_step", "seconds",
                                "name",        "variant", "held_out", "reach"};
  std::string text = join(kColumns, ",") + "\n";
  for (const Json& row : json_list(table.cells)) {
    std::vector<std::string> fields;
    for (const char* column : kColumns) {
      // The strings are the names of schemes and variants, and our own words, which need no quoting.
      const Json value = row.value(column, Json());
      const std::string field = value.is_string() ? value.get<std::string>() : to_text(value);
      fields.push_back(field == "null" ? "" : field);
    }
    text += join(fields, ",") + "\n";
  }
  return text;
}

}  // namespace deepnet::tools
