#include "tools/train/run_log.hpp"

#include "tools/store/logs.hpp"

namespace deepnet::tools {
namespace {

/// Calls visit(name, value) for each figure of a step, in the order they are written.
template <typename Visit>
void for_each_metric(const StepRecord& record, Visit visit) {
  visit("loss", record.result.loss());
  visit("nll", record.result.nll());
  visit("accuracy",
        static_cast<double>(record.result.totals.correct) / static_cast<double>(record.result.totals.tokens));
  visit("lr", record.result.rate);
  visit("grad_norm", record.result.grad_norm);
  if (record.model_update) visit("model_update", *record.model_update);
  if (record.validation == nullptr) return;
  if (!record.held_out) visit("valid_on_training_pairs", 1);
  const std::vector<Evaluation::Direction>& directions = record.validation->directions;
  const MetricValues mean = record.validation->mean();
  for (const Metric metric : kAllMetrics) {
    if (metric != Metric::loss && !directions.front().values.decoded()) break;
    const std::string name = "valid_" + kMetrics[metric];
    visit(name, mean[metric]);
    if (directions.size() == 1) continue;
    for (const Evaluation::Direction& direction : directions)
      visit(name + "/" + direction.name, direction.values[metric]);
  }
}

}  // namespace

RunLog::RunLog(const Path& folder, const RunConfig& config, const Transformer& model, Index last_step)
    : metrics_(folder / kMetricsFile, File::Mode::append),
      layers_(folder, model.layout(), config.dump == Dump::tensors) {
  if (config.tensorboard) events_.emplace(folder, last_step);
}

void RunLog::write_layers(Index step, const LayerStatistics& statistics) {
  layers_.write(step, statistics);
  if (events_) add_layer_scalars(statistics.layers);
}

/// A deep model has too many layers for a chart each: the first, the last and a few between stand for them.
void RunLog::add_layer_scalars(const std::vector<LayerStats>& layers) {
  const Index encoder_layers =
      std::ranges::count(layers, Stack::encoder, [](const LayerStats& layer) { return layer.place.stack; });
  for (const LayerStats& layer : layers) {
    const Index last =
        (layer.place.stack == Stack::encoder ? encoder_layers : length(layers) - encoder_layers) - 1;
    if (layer.place.layer != last && layer.place.layer % std::max<Index>(1, (last + 3) / 4) != 0) continue;
    const std::string where = fmt::format("{}.{}", name_of(layer.place.stack), layer.place.layer);
    for (const LayerColumn& column : kLayerColumns) {
      if (column.has(LayerColumn::kTensorBoard) && column.of(layer))
        scalars_.emplace_back(fmt::format("layer_{}/{}", column.name, where), *column.of(layer));
    }
  }
  const auto [least, most] =
      std::minmax_element(layers.begin(), layers.end(),
                          [](const LayerStats& a, const LayerStats& b) { return a.grad_norm < b.grad_norm; });
  scalars_.emplace_back("layer_grad_norm/smallest", least->grad_norm);
  scalars_.emplace_back("layer_grad_norm/largest", most->grad_norm);
}

void append_metrics_row(std::string& text, const StepRecord& record) {
  fmt::format_to(std::back_inserter(text), R"({{"step":{})", record.step);
  for_each_metric(record, [&](std::string_view name, double value) { append_metric(text, name, value); });
  fmt::format_to(std::back_inserter(text), R"(,"tokens":{},"epoch":{},"seconds":{:.6f},"elapsed":{:.6f}}})",
                 record.result.totals.tokens, record.epoch, record.seconds, record.elapsed);
  text += '\n';
}

void RunLog::write_step(const StepRecord& record) {
  text_.clear();
  append_metrics_row(text_, record);
  metrics_.write(text_);
  if (events_) write_events(record);
}

void RunLog::write_events(const StepRecord& record) {
  for_each_metric(record, [&](std::string_view name, double value) { scalars_.emplace_back(name, value); });
  events_->write(record.step, scalars_);
  scalars_.clear();
}

void RunLog::sync() {
  metrics_.sync();
  layers_.sync();
}

}  // namespace deepnet::tools
