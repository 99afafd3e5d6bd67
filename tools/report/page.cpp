#include "tools/report/page.hpp"

#include <cmath>

#include "tools/io/run_logs.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

#include "page_assets.inc"  // kPageStyle and kPageScript, which the build makes from web/

constexpr Index kMostCurvePoints = 1500;
constexpr Index kCellBudget = 400'000;  // of one column, over all runs: about 3 MB for the five columns

/// At most `most` positions below `count`: all the first third of them, and the rest spread evenly.
std::vector<Index> thinned(Index count, Index most) {
  const Index kept = std::min(count, most);
  const Index dense = count <= most ? count : most / 3;
  std::vector<Index> positions(kept);
  for (Index i = 0; i < kept; ++i)
    positions[i] = i < dense ? i : dense - 1 + (count - dense) * (i + 1 - dense) / (kept - dense);
  return positions;
}

/// Appends three letters, of 6 bits each: 0 for NaN or none, 1 for zero, 2 for infinity, else a logarithm in
/// steps of 0.1%.
void append_code(std::string& text, double value) {
  auto code = static_cast<Index>(
      std::clamp(std::isnan(value) ? 0 : std::round(std::log10(value) * 2500) + 131072, 3.0, 262143.0));
  if (!(value > 0) || std::isinf(value)) code = Index{value == 0} + 2 * Index{std::isinf(value)};
  for (const int shift : {12, 6, 0}) {
    const auto letter = static_cast<char>('?' + (code >> shift & 63));
    text += letter == '\\' ? '0' : letter;  // which JSON need not escape
  }
}

Json gather_layers(const Path& folder, Index budget) {
  // Once to count the steps, and once to hold those that are drawn.
  Index logged = 0;
  const Index layers = read_layers(folder, [&](const LayerLog& /*log*/) { return ++logged == 1; }).layers;
  const std::vector<Index> kept =
      thinned(logged, std::clamp<Index>(budget / 3 / std::max<Index>(layers, 1), 6, 400));
  Index position = 0;
  const LayerLog log = read_layers(
      folder, [&](const LayerLog& /*log*/) { return std::ranges::binary_search(kept, position++); });
  Json json{{"count", log.layers},
            {"encoder", log.encoder_layers},
            {"logged", std::max(logged, position)},
            {"steps", Json::array()}};
  std::map<std::string, std::string> coded;
  for (Index s = 0; s < length(log.steps); ++s) {
    json["steps"].push_back(log.steps[s]);
    for (const char* column : {"grad_norm", "norm_input_rms", "output_rms", "branch_ratio"}) {
      if (!log.columns.contains(column)) continue;
      std::string& text = coded[column];
      for (const double value : log.row(column, s)) append_code(text, value);
    }
    std::string& ratios = coded["update_ratio"];
    const std::span<const double> weights = log.row("weight_norm", s);
    const std::span<const double> updates = log.row("update_norm", s);
    for (Index layer = 0; layer < log.layers; ++layer) append_code(ratios, updates[layer] / weights[layer]);
  }
  json["columns"] = coded;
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
    losses.emplace_back(row.step, row.loss);
    if (row.valid_loss) valid_losses.emplace_back(row.step, *row.valid_loss);
    if (row.model_update) model_updates.emplace_back(row.step, *row.model_update);
  });
  return {{"loss", averaged_curve(losses)},
          {"valid_loss", sampled_curve(valid_losses)},
          {"model_update", sampled_curve(model_updates)}};
}

Index version_of(const Json& object) {
  const Json version = object.value("format_version", Json());
  return version.is_number_integer() ? version.get<Index>() : 0;
}

/// A path whose filename() is the folder's own name, even for "." or "runs/a/".
Path with_own_name(const Path& folder) {
  const Path named = std::filesystem::absolute(folder).lexically_normal();
  return named.has_filename() ? named : named.parent_path();
}

Json gather_run(const Path& folder, Index budget) {
  const Path named = with_own_name(folder);
  Json run{{"name", named.filename().string()},
           {"parent", named.parent_path().filename().string()},
           {"curves", gather_curves(folder)},
           {"layers", gather_layers(folder, budget)}};
  if (std::filesystem::exists(folder / kSummaryFile)) {
    run["summary"] = read_json(folder / kSummaryFile);
    require(run["summary"].is_object(), "{} is not a run's summary", (folder / kSummaryFile).string());
    require_version(version_of(run["summary"]), 1, (folder / kSummaryFile).string());
    run["summary"].erase("save_dir");  // pages get passed around
  }
  return run;
}

}  // namespace

Json gather_report(const std::vector<Path>& inputs) {
  Json data{{"runs", Json::array()}, {"studies", Json::array()}, {"sweeps", Json::array()}};
  const auto is_run = [](const Path& path) { return std::filesystem::exists(path / kMetricsFile); };
  const Index runs = std::ranges::count_if(inputs, is_run);
  for (Path input : inputs) {
    if (is_run(input)) {
      data["runs"].push_back(gather_run(input, kCellBudget / runs));
      continue;
    }
    if (std::filesystem::is_directory(input)) {
      require(std::filesystem::exists(input / kSweepResultsFile),
              "{} holds neither a run nor the results of a sweep", input.string());
      input /= kSweepResultsFile;
    }
    Json json = read_json(input);
    const bool is_study = json.is_object() && json["kind"] == "verify" && json["laws"].is_array();
    require(is_study || (json.is_object() && json["kind"] == "sweep" && json["settings"].is_array()),
            "{} is not the output of verify or of sweep", input.string());
    require_version(version_of(json), 1, input.string());
    json.erase("save_dir");
    json.erase("cells");
    const bool in_own_folder = input.filename() == kSweepResultsFile;
    json["name"] = (in_own_folder ? with_own_name(input).parent_path().filename() : input.stem()).string();
    data[is_study ? "studies" : "sweeps"].push_back(json);
  }
  return data;
}

void write_report(const std::vector<Path>& inputs, const std::string& title, const Path& output) {
  Json data = gather_report(inputs);
  data["title"] = title;
  // With no '<' in it, the data cannot end its element. The scripts put it on the page only as text.
  const std::string escaped = replace_all(to_text(data), "<", "\\u003c");
  write_file(output, fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>deepnet report</title><link rel="icon" href="data:,"><style>{}</style></head>
<body><main></main><noscript>This page draws its figures with JavaScript.</noscript>
<script id="data" type="application/json">{}</script>
<script>{}</script></body></html>
)",
                                 kPageStyle, escaped, kPageScript));
}

}  // namespace deepnet::tools
