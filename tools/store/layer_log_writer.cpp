#include "tools/store/layer_log_writer.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/division.hpp"
#include "engine/threads.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"
#include "tools/store/logs.hpp"

namespace deepnet::tools {
namespace {

std::string header_of_log(bool of_sublayers) {
  std::multimap<int, const char*> names;
  for (const LayerColumn& column : kLayerColumns) {
    if (of_sublayers ? column.sublayer_log > 0 : column.has(LayerColumn::kLog))
      names.emplace(of_sublayers ? column.sublayer_log : 0, column.name);
  }
  std::string header = of_sublayers ? "step,stack,layer,sublayer" : "step,stack,layer";
  for (const auto& [place, name] : names) header.append(",").append(name);
  return header + "\n";
}

}  // namespace

/// A float's digits are enough, and much quicker to find, where a float can hold the value.
void append_field(std::string& text, std::optional<double> value) {
  text += ',';
  if (!value) return;
  const double size = std::abs(*value);
  if (std::isnan(size)) {
    text += "nan";
  } else if (size > 1e-37 && size < 1e38) {
    append_digits(text, static_cast<float>(*value));
  } else {
    append_digits(text, *value);
  }
}

void append_metric(std::string& text, std::string_view name, double value) {
  text.append(",\"").append(name).append("\":");
  if (std::isfinite(value)) {
    append_digits(text, value);
  } else {
    text += "null";
  }
}

LayerLogWriter::Log::Log(const Path& path, bool of_sublayers)
    : file(path, File::Mode::append), of_sublayers(of_sublayers) {
  if (file.size() == 0) file.write(header_of_log(of_sublayers));
  LineReader reader(path);
  std::string_view header;
  reader.next(header);
  const std::vector<std::string_view> names = split(header, ',');
  for (std::size_t i = of_sublayers ? 4 : 3; i < names.size(); ++i) {
    const LayerColumn*& known = columns.emplace_back(nullptr);
    for (const LayerColumn& column : kLayerColumns) {
      if (column.name == names[i]) known = &column;
    }
  }
}

LayerLogWriter::LayerLogWriter(const Path& folder, std::shared_ptr<const Layout> layout, bool with_tensors)
    : layout_(std::move(layout)),
      layers_(folder / kLayersFile, false),
      sublayers_(folder / kSublayersFile, true) {
  if (with_tensors && tensors_.emplace(folder / kTensorsFile, File::Mode::append).size() == 0)
    tensors_->write("step,tensor,zero_by_construction,grad_norm,weight_norm,update_norm\n");
}

void LayerLogWriter::write_rows(Log& log, Index step, std::span<const LayerStats> rows) {
  // Finding the digits takes as long as a twentieth of a narrow model's step, so all threads do it.
  constexpr Index kRows = 128;
  const Index parts = divided_up(length(rows), kRows);
  parts_.resize(std::max(parts, length(parts_)));
  parallel_for(parts, [&](Index part) {
    std::string& text = parts_[part];
    text.clear();
    for (const LayerStats& row : rows.subspan(part * kRows, std::min(kRows, length(rows) - part * kRows))) {
      append_digits(text, step);
      text.append(",").append(name_of(row.place.stack)) += ',';
      append_digits(text, row.place.layer);
      if (log.of_sublayers) text.append(",").append(name_of(row.place.block));
      for (const LayerColumn* column : log.columns)
        append_field(text, column != nullptr ? column->of(row) : std::nullopt);
      text += '\n';
    }
  });
  text_.clear();
  for (Index part = 0; part < parts; ++part) text_ += parts_[part];
  log.file.write(text_);
}

void LayerLogWriter::write(Index step, const LayerStatistics& statistics) {
  write_rows(layers_, step, statistics.layers);
  write_rows(sublayers_, step, statistics.sublayers);
  if (!tensors_) return;
  text_.clear();
  const std::vector<TensorInfo>& tensors = layout_->tensors();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const TensorStats& stats = statistics.tensors[i];
    fmt::format_to(std::back_inserter(text_), "{},{},{:d}", step, tensors[i].name, tensors[i].inert);
    for (const double value : {stats.grad_norm, stats.weight_norm, stats.update_norm})
      append_field(text_, value);
    text_ += '\n';
  }
  tensors_->write(text_);
}

void LayerLogWriter::sync() {
  layers_.file.sync();
  sublayers_.file.sync();
  if (tensors_) tensors_->sync();
}

}  // namespace deepnet::tools
