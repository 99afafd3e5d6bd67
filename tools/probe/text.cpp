#include <fmt/ranges.h>

#include <cmath>

#include "tools/io/table.hpp"
#include "tools/probe/report.hpp"

namespace deepnet::tools {
namespace {

/// The ends of a stack, where things change fastest, and a few layers between.
bool is_shown(const ProbeReport& report, const Place& place) {
  const Index layer = place.layer;
  const auto layers = static_cast<Index>(Depth{report.model.config, place.stack}.layers());
  constexpr Index kMostRows = 16;
  return layers <= kMostRows || layer < 3 || layer >= layers - 3 || layer % ((layers + 9) / 10) == 0;
}

bool is_an_end(const ProbeReport& report, const Place& place) {
  return place.layer == 0 ||
         place.layer + 1 == static_cast<Index>(Depth{report.model.config, place.stack}.layers());
}

/// Bars on a log scale of at least two decades, so that an even profile looks even.
class LogBars {
 public:
  explicit LogBars(const std::vector<LayerStats>& layers) {
    for (const LayerStats& layer : layers) {
      const double size = std::log10(layer.grad_norm);
      if (!std::isfinite(size)) continue;
      low_ = std::min(low_, size);
      high_ = std::max(high_, size);
    }
    low_ = std::min(low_, high_ - 2);
  }
  std::string operator()(double norm) const {
    std::string bar;
    for (int i = 0; i < 20 && (std::log10(norm) - low_) / (high_ - low_) * 19 + 0.5 >= i; ++i) bar += "█";
    return bar;
  }

 private:
  double low_ = HUGE_VAL, high_ = -HUGE_VAL;
};

std::string cell_text(const ProbeReport& report, const LayerColumn& column, const LayerStats& layer) {
  const std::optional<double> value = column.of(layer);
  if (!value) return "-";
  const std::string_view name = column.name;
  if (name.ends_with("grad_norm")) return norm_text(*value);
  const double unit = name == "norm_input_rms" ? report.model.plans.at(layer.place.stack).alpha : 1;
  return fmt::format(fmt::runtime(column.format), *value / unit);
}

/// A column of a printed table.
struct PrintedColumn {
  std::string heading;
  std::function<std::string(std::size_t layer)> cell;
  char alignment = 'r';
};

std::vector<PrintedColumn> columns_of(const ProbeReport& report, LayerColumn::Use table) {
  std::vector<PrintedColumn> columns;
  for (const LayerColumn& column : kLayerColumns) {
    if (column.has(table))
      columns.push_back({column.heading, [&](std::size_t i) {
                           return cell_text(report, column, report.result.statistics.layers[i]);
                         }});
  }
  return columns;
}

/// A row for each of the report's layers that is shown.
std::string layers_text(const ProbeReport& report, bool all, std::span<const PrintedColumn> columns,
                        decltype(&is_shown) shows = is_shown) {
  std::string alignment = "lr";
  std::vector<std::string> header{"stack", "layer"};
  for (const PrintedColumn& column : columns) {
    alignment += column.alignment;
    header.push_back(column.heading);
  }
  Table table(alignment, header);
  const std::vector<LayerStats>& layers = report.result.statistics.layers;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Place& place = layers[i].place;
    if (!all && !shows(report, place)) continue;
    std::vector<std::string> row{name_of(place.stack), std::to_string(place.layer)};
    for (const PrintedColumn& column : columns) row.push_back(column.cell(i));
    table.add(row);
  }
  return table.text();
}

std::string contents_text(const ProbeReport& report, bool all) {
  std::vector<std::optional<double>> cross_entropies;
  for (const LayerStats& sublayer : report.result.statistics.sublayers) {
    if (sublayer.place.block == Block::self_attention) cross_entropies.emplace_back();
    if (sublayer.place.block == Block::cross_attention) cross_entropies.back() = sublayer.attention_entropy;
  }
  std::vector<PrintedColumn> columns = columns_of(report, LayerColumn::kContentTable);
  columns.insert(std::ranges::find(columns, "self-attention entropy", &PrintedColumn::heading) + 1,
                 {"cross-attention entropy", [&](std::size_t i) { return fixed(cross_entropies[i], 3); }});
  return "\nWhat the layers hold. A similarity of 1: a sentence's tokens are all alike. An entropy of 1: "
         "even attention.\n" +
         layers_text(report, all, columns);
}

std::string parts_text(const ProbeReport& report, bool all) {
  return "\nThe gradient norms of self-attention's matrices and of the FFN's. Tokens that are alike starve Q "
         "and K.\n" +
         layers_text(report, all, columns_of(report, LayerColumn::kPartsTable), is_an_end);
}

/// Of each stack's first and last layer, unless `all`.
std::string tokens_text(const ProbeReport& report, bool all) {
  std::string text;
  for (const TokenView& view : report.result.tokens) {
    if (!all && !is_an_end(report, view.place)) continue;
    for (const auto& [name, rows] :
         {std::pair("cosines", &view.cosines), std::pair("attention", &view.attention)}) {
      text += fmt::format("\n{}, {} layer {}: the first sentence's {}\n", report.model.config.scheme,
                          name_of(view.place.stack), view.place.layer, name);
      for (const std::vector<double>& row : *rows) text += fmt::format("{:5.2f}\n", fmt::join(row, " "));
    }
  }
  return text;
}

std::string streams_text(const std::vector<LayerStats>& layers) {
  const std::optional<double> gain = std::ranges::max(layers, {}, &LayerStats::stream_gain).stream_gain;
  if (!gain) return "";
  return fmt::format(
      "The largest stream_gain is {:.3f}. At 1 the mixing of the streams, over any number of layers, "
      "amplifies nothing.\n",
      *gain);
}

std::string skipped_text(const std::vector<SkippedBlock>& blocks) {
  if (blocks.empty()) return "";
  Table table("lrrr", {"without", "layers", "loss", "increase"});
  for (const SkippedBlock& block : blocks) {
    table.add({name_of(block.stack), fmt::format("{}-{}", block.layers.first, block.layers.last - 1),
               fmt::format("{:.3f}", block.loss), fmt::format("{:+.3f}", block.loss_increase)});
  }
  return "\nAre the layers used? If skipping a block does not raise the loss, the model is not using it.\n" +
         table.text();
}

/// What a table of layers leaves unsaid.
std::string footnotes(const ProbeReport& report, bool all, Index underflows) {
  std::string text;
  const Index hidden = std::ranges::count_if(report.result.statistics.layers, [&](const LayerStats& layer) {
    return !all && !is_shown(report, layer.place);
  });
  if (hidden > 0)
    text += fmt::format("{} layers are not shown; --all, --csv and --json give every one.\n", hidden);
  if (underflows > 0) {
    text +=
        fmt::format("In {} layers the gradient is zero in {}{}.\n", underflows, kPrecisions[report.precision],
                    report.precision != Precision::f64 ? "; --precision f64 shows how small it is" : "");
  }
  return text;
}

Index underflows_in(const ProbeReport& report) {
  return std::ranges::count(report.result.statistics.layers, 0.0, &LayerStats::grad_norm);
}

std::string heading_text(const ProbeReport& report) {
  return model_text(report.model) + fmt::format("loss {:.4f}, gradient norm {}\n\n", report.result.loss,
                                                norm_text(report.result.grad_norm));
}

std::string comparison_text(const std::vector<ProbeReport>& reports, bool all) {
  constexpr std::size_t kSideBySide = 5;
  std::string text;
  Index underflows = 0;
  for (const ProbeReport& report : reports) {
    text += heading_text(report);
    underflows += underflows_in(report);
  }
  for (const std::string_view name : {"grad_norm", "token_similarity"}) {
    const LayerColumn& measured = *std::ranges::find(kLayerColumns, name, &LayerColumn::name);
    std::vector<PrintedColumn> columns;
    columns.reserve(reports.size());
    for (const ProbeReport& report : reports)
      columns.push_back({report.model.config.scheme, [&](std::size_t i) {
                           return cell_text(report, measured, report.result.statistics.layers[i]);
                         }});
    text += fmt::format("Each layer's {}:\n", measured.label);
    for (std::size_t i = 0; i < columns.size(); i += kSideBySide)
      text += layers_text(reports.front(), all,
                          std::span(columns).subspan(i, std::min(kSideBySide, columns.size() - i))) +
              "\n";
  }
  for (const ProbeReport& report : reports) text += tokens_text(report, all);
  return text + footnotes(reports.front(), all, underflows) +
         "--csv, --json and a probe of one scheme give the other measurements.\n";
}

}  // namespace

std::string probe_text(const std::vector<ProbeReport>& reports, bool all) {
  if (reports.size() > 1) return comparison_text(reports, all);
  const ProbeReport& report = reports.front();
  const std::vector<LayerStats>& layers = report.result.statistics.layers;
  const LogBars bar(layers);
  std::vector<PrintedColumn> flow = columns_of(report, LayerColumn::kFlowTable);
  flow.push_back({"gradient, log scale", [&](std::size_t i) { return bar(layers[i].grad_norm); }, 'l'});
  return heading_text(report) + layers_text(report, all, flow) + contents_text(report, all) +
         parts_text(report, all) + streams_text(layers) + footnotes(report, all, underflows_in(report)) +
         skipped_text(report.result.skipped) + tokens_text(report, all);
}

}  // namespace deepnet::tools
