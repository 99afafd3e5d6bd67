#include "tools/train/run_log.hpp"

#include <charconv>

#include "tools/io/lines.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

constexpr const char* kLayerColumns =
    "stack,layer,grad_norm,weight_norm,update_norm,output_rms,norm_input_rms,output_grad_norm,branch_ratio,"
    "token_similarity";

/// A log that was begun without the last column goes on without it.
bool has_similarity_column(const Path& path) {
  LineReader reader(path);
  std::string_view header;
  return reader.next(header) && header.ends_with(",token_similarity");
}

File open_table(const Path& path, const std::string& columns) {
  File file(path, File::Mode::append);
  if (file.size() == 0) file.write("step," + columns + "\n");
  return file;
}

template <typename Number>
void append_digits(std::string& text, Number value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

/// A float's digits are enough, and much quicker to find, where a float can hold the value.
void append_number(std::string& text, double value) {
  const double size = std::abs(value);
  if (std::isnan(value)) {
    text += "nan";
  } else if (size > 1e-37 && size < 1e38) {
    append_digits(text, static_cast<float>(value));
  } else {
    append_digits(text, value);
  }
}

void append_fields(std::string& text, std::initializer_list<std::optional<double>> values) {
  for (const std::optional<double>& value : values) {
    text += ',';
    if (value) append_number(text, *value);
  }
}

void append_place(std::string& text, const Place& place) {
  text.append(name_of(place.stack)) += ',';
  append_digits(text, place.layer);
}

/// Calls visit(name, value) for each figure of a step, in the order they are written.
template <typename Visit>
void for_each_figure(const StepRecord& record, Visit visit) {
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

RunLog::RunLog(const Path& folder, const RunConfig& config, Transformer model, Index last_step)
    : model_(std::move(model)),
      metrics_(folder / kMetricsFile, File::Mode::append),
      layers_(open_table(folder / kLayersFile, kLayerColumns)),
      sublayers_(open_table(folder / RunFolder::kSublayers,
                            "stack,layer,sublayer,norm_input_rms,branch_ratio,grad_norm,update_ratio")),
      logs_similarity_(has_similarity_column(folder / kLayersFile)) {
  if (config.dump == Dump::tensors) {
    tensors_.emplace(open_table(folder / RunFolder::kTensors,
                                "tensor,zero_by_construction,grad_norm,weight_norm,update_norm"));
  }
  if (config.tensorboard) events_.emplace(folder, last_step);
}

void RunLog::flush(File& file) {
  file.write(text_);
  text_.clear();
}

void RunLog::write_layers(Index step, const LayerStatistics& statistics) {
  const auto start_row = [&] {
    append_digits(text_, step);
    text_ += ',';
  };
  for (const LayerFigures& layer : statistics.layers) {
    start_row();
    append_place(text_, layer.place);
    append_fields(text_, {layer.grad_norm, layer.weight_norm, layer.update_norm, layer.output_rms,
                          layer.norm_input_rms, layer.output_grad_norm, layer.branch_ratio});
    if (logs_similarity_) append_fields(text_, {layer.token_similarity});
    text_ += '\n';
  }
  flush(layers_);
  for (const LayerFigures& part : statistics.sublayers) {
    start_row();
    append_place(text_, part.place);
    text_.append(",").append(name_of(part.place.block));
    append_fields(
        text_, {part.norm_input_rms, part.branch_ratio, part.grad_norm, part.update_norm / part.weight_norm});
    text_ += '\n';
  }
  flush(sublayers_);
  if (tensors_) write_tensors(step, statistics);
  if (events_) add_layer_scalars(statistics.layers);
}

/// A deep model has too many layers for a chart each: the first, the last and a few between stand for them.
void RunLog::add_layer_scalars(const std::vector<LayerFigures>& layers) {
  const ModelConfig& model = model_.config();
  for (const LayerFigures& layer : layers) {
    const Index last =
        (layer.place.stack == Stack::encoder ? model.encoder_layers : model.decoder_layers) - 1;
    if (layer.place.layer != last && layer.place.layer % std::max<Index>(1, (last + 3) / 4) != 0) continue;
    const std::string where = fmt::format("{}.{}", name_of(layer.place.stack), layer.place.layer);
    scalars_.emplace_back("layer_grad_norm/" + where, layer.grad_norm);
    scalars_.emplace_back("layer_output_rms/" + where, layer.output_rms);
    if (layer.token_similarity)
      scalars_.emplace_back("layer_token_similarity/" + where, *layer.token_similarity);
  }
  const auto [least, most] = std::minmax_element(
      layers.begin(), layers.end(),
      [](const LayerFigures& a, const LayerFigures& b) { return a.grad_norm < b.grad_norm; });
  scalars_.emplace_back("layer_grad_norm/smallest", least->grad_norm);
  scalars_.emplace_back("layer_grad_norm/largest", most->grad_norm);
}

void RunLog::write_tensors(Index step, const LayerStatistics& statistics) {
  const std::vector<TensorInfo>& tensors = model_.layout()->tensors();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const TensorFigures& figures = statistics.tensors[i];
    fmt::format_to(std::back_inserter(text_), "{},{},{:d}", step, tensors[i].name, tensors[i].inert);
    append_fields(text_, {figures.grad_norm, figures.weight_norm, figures.update_norm});
    text_ += '\n';
  }
  flush(*tensors_);
}

void append_metrics_row(std::string& text, const StepRecord& record) {
  fmt::format_to(std::back_inserter(text), R"({{"step":{})", record.step);
  for_each_figure(record, [&](std::string_view name, double value) {
    text.append(",\"").append(name).append("\":");
    if (std::isfinite(value)) {
      append_digits(text, value);
    } else {
      text += "null";
    }
  });
  fmt::format_to(std::back_inserter(text), R"(,"tokens":{},"epoch":{},"seconds":{:.6f},"elapsed":{:.6f}}})",
                 record.result.totals.tokens, record.epoch, record.seconds, record.elapsed);
  text += '\n';
}

void RunLog::write_step(const StepRecord& record) {
  text_.clear();  // of what a failed write left
  append_metrics_row(text_, record);
  flush(metrics_);
  if (events_) write_events(record);
}

void RunLog::write_events(const StepRecord& record) {
  for_each_figure(record, [&](std::string_view name, double value) { scalars_.emplace_back(name, value); });
  events_->write(record.step, scalars_);
  scalars_.clear();
}

void RunLog::sync() {
  for (File* file : {&metrics_, &layers_, &sublayers_}) file->sync();
  if (tensors_) tensors_->sync();
}

}  // namespace deepnet::tools
