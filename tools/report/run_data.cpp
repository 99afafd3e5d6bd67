#include "tools/report/run_data.hpp"

#include <cmath>

#include "models/measure/measurements.hpp"
#include "tools/store/logs.hpp"

namespace deepnet::tools {
namespace {

constexpr Index kMostCurvePoints = 1500;
constexpr Index kCellBudget = 400'000;  // letters in one column, over all runs

/// At most `most` positions below `count`: all the first third of them, and the rest spread evenly.
std::vector<Index> thinned(Index count, Index most) {
  const Index kept = std::min(count, most);
  const Index dense = count <= most ? count : most / 3;
  std::vector<Index> positions(kept);
  for (Index i = 0; i < kept; ++i)
    positions[i] = i < dense ? i : dense - 1 + (count - dense) * (i + 1 - dense) / (kept - dense);
  return positions;
}

/// Appends three letters, of 6 bits each: 0 for NaN, 1 for zero, 2 for infinity, 3 for none, else a logarithm
/// in steps of 0.1%.
void append_code(std::string& text, double value, bool measured) {
  auto code = static_cast<Index>(
      std::clamp(std::isnan(value) ? 0 : std::round(std::log10(value) * 2500) + 131072, 4.0, 262143.0));
  if (!(value > 0) || std::isinf(value)) code = Index{value == 0} + 2 * Index{std::isinf(value)};
  if (!measured) code = 3;
  for (const int shift : {12, 6, 0}) {
    const auto letter = static_cast<char>('?' + (code >> shift & 63));
    text += letter == '\\' ? '0' : letter;  // which JSON need not escape
  }
}

Json gather_layers(const Path& folder, Index budget) {
  // Once to count the steps, and once to hold those that are drawn.
  Index logged = 0;
  const Index layers = read_layers(folder, [&](const LayerLog& /*log*/) { return ++logged == 1; }).layers();
  const std::vector<Index> kept =
      thinned(logged, std::clamp<Index>(budget / 3 / std::max<Index>(layers, 1), 6, 400));
  Index position = 0;
  LayerLog log = read_layers(
      folder, [&](const LayerLog& /*log*/) { return std::ranges::binary_search(kept, position++); });
  Json json{{"count", log.layers()},
            {"encoder", log.encoder_layers()},
            {"logged", std::max(logged, position)},
            {"steps", log.steps},
            {"columns", Json::object()}};
  if (!log.depths.empty()) json["depths"] = log.depths;
  if (log.columns.contains("update_norm") && log.columns.contains("weight_norm")) {
    std::vector<double>& ratios = log.columns["update_ratio"] = log.columns["update_norm"];
    std::ranges::transform(ratios, log.columns["weight_norm"], ratios.begin(), std::divides());
  }
  for (const LayerColumn& column : kLayerColumns) {
    if (column.label == nullptr || !log.columns.contains(column.name)) continue;
    std::string text;
    // Up to 1, a value goes as 1 − it, which is not negative, and exact near 1.
    for (const double value : log.columns[column.name])
      append_code(text, column.scale == LayerColumn::Scale::unit ? 1 - value : value, is_measured(value));
    json["columns"][column.name] = text;
  }
  return json;
}

using Point = std::pair<Index, double>;

Json rounded(double value) {
  return std::isfinite(value) ? Json::parse(fmt::format("{:.4e}", value)) : Json();
}

Json sampled_curve(const std::vector<Point>& points) {
  Json curve = Json::array();
  for (const Index i : thinned(length(points), kMostCurvePoints))
    curve.push_back({points[i].first, rounded(points[i].second)});
  return curve;
}

/// Each point is the mean since the one before.
Json averaged_curve(const std::vector<Point>& points) {
  Json curve = Json::array();
  Index done = 0;
  for (const Index last : thinned(length(points), kMostCurvePoints)) {
    double sum = 0;
    for (Index i = done; i <= last; ++i) sum += points[i].second;
    curve.push_back({points[last].first, rounded(sum / static_cast<double>(last + 1 - done))});
    done = last + 1;
  }
  return curve;
}

Json gather_curves(const Path& folder) {
  std::vector<Point> losses, valid_losses, model_updates;
  read_metrics(folder, [&](const MetricsRow& row) {
    if (row.has_loss) losses.emplace_back(row.step, row.loss);
    if (row.valid_loss) valid_losses.emplace_back(row.step, *row.valid_loss);
    if (row.model_update) model_updates.emplace_back(row.step, *row.model_update);
  });
  return {{"loss", averaged_curve(losses)},
          {"valid_loss", sampled_curve(valid_losses)},
          {"model_update", sampled_curve(model_updates)}};
}

}  // namespace

Json gather_logs(const Path& folder, Index runs) {
  return {{"curves", gather_curves(folder)}, {"layers", gather_layers(folder, kCellBudget / runs)}};
}

}  // namespace deepnet::tools
