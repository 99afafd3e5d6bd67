#include "tools/probe/report.hpp"

namespace deepnet::tools {
namespace {

Json to_json(const LayerStats& stats, LayerColumn::Use use) {
  Json json{{"stack", name_of(stats.place.stack)}, {"layer", stats.place.layer}};
  if (use == LayerColumn::kSublayers) json["sublayer"] = name_of(stats.place.block);
  for (const LayerColumn& column : kLayerColumns) {
    if (column.has(use)) json[column.name] = or_null(column.of(stats));
  }
  return json;
}

}  // namespace

Json to_json(const ProbeReport& report) {
  const ProbeResult& result = report.result;
  Json json{{"kind", "probe"},
            {"format_version", 1},
            {"model", to_json(report.model)},
            {"weights", report.weights},
            {"data", report.data},
            {"precision", kPrecisions[report.precision]},
            {"peak_memory_bytes", std::llround(report.peak_memory_bytes)},
            {"loss", result.loss},
            {"grad_norm", result.grad_norm}};
  for (const LayerStats& layer : result.statistics.layers)
    json["layers"].push_back(to_json(layer, LayerColumn::kProbe));
  for (const LayerStats& sublayer : result.statistics.sublayers)
    json["sublayers"].push_back(to_json(sublayer, LayerColumn::kSublayers));
  for (const SkippedBlock& block : result.skipped) {
    json["skipped"].push_back({{"stack", name_of(block.stack)},
                               {"first_layer", block.layers.first},
                               {"last_layer", block.layers.last - 1},
                               {"loss", block.loss},
                               {"loss_increase", block.loss_increase}});
  }
  for (const TokenView& view : result.tokens) {
    json["tokens"].push_back({{"stack", name_of(view.place.stack)},
                              {"layer", view.place.layer},
                              {"points", view.points},
                              {"cosines", view.cosines},
                              {"attention", view.attention}});
  }
  return json;
}

std::string probe_csv(const std::vector<ProbeReport>& reports) {
  const bool several = reports.size() > 1;
  std::string text = several ? "scheme,stack,layer" : "stack,layer";
  for (const LayerColumn& column : kLayerColumns) {
    if (column.has(LayerColumn::kProbe)) text.append(",").append(column.name);
  }
  for (const ProbeReport& report : reports) {
    for (const LayerStats& layer : report.result.statistics.layers) {
      text += fmt::format("\n{}{},{}", several ? report.model.config.scheme + "," : "",
                          name_of(layer.place.stack), layer.place.layer);
      for (const LayerColumn& column : kLayerColumns) {
        if (column.has(LayerColumn::kProbe))
          text += column.of(layer) ? fmt::format(",{}", *column.of(layer)) : ",";
      }
    }
  }
  return text + "\n";
}

}  // namespace deepnet::tools
