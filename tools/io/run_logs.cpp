#include "tools/io/run_logs.hpp"

#include <cmath>

#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

std::vector<Json> read_metrics(const Path& folder) {
  std::vector<Json> rows;
  LineReader reader(folder / "metrics.jsonl");
  for (std::string_view line; reader.next(line) && reader.line_was_ended();) {
    const std::string where = fmt::format("{}, line {}", reader.name(), reader.count());
    rows.push_back(parse_json(line, where));
    require(std::isfinite(number_at(rows.back(), "step")), "{} has no step", where);
  }
  return rows;
}

LayerLog read_layers(const Path& folder) {
  constexpr Index kKeys = 3;  // step, stack, layer
  LineReader reader(folder / "layers.csv");
  LayerLog log;
  std::string_view line;
  if (!reader.next(line) || !reader.line_was_ended()) return log;
  require(line.starts_with("step,stack,layer,grad_norm,weight_norm,update_norm,output_rms,norm_input_rms"),
          "{} does not start with the header of a layer log", reader.name());
  std::vector<std::vector<double>*> columns;
  const std::vector<std::string_view> names = split(line, ',');
  for (Index i = kKeys; i < length(names); ++i) columns.push_back(&log.columns[std::string(names[i])]);
  require(columns.size() == log.columns.size(), "{} has a column twice", reader.name());

  Index rows_in_step = 0;
  while (reader.next(line) && reader.line_was_ended()) {
    const std::vector<std::string_view> fields = split(line, ',');
    const std::optional<Index> step = parse_integer(fields[0]);
    require(step && length(fields) == kKeys + length(columns), "{}, line {}: not a row of the layer log",
            reader.name(), reader.count());
    if (log.steps.empty() || *step != log.steps.back()) {
      require(rows_in_step == log.layers, "{}, line {}: the step before it lacks layers", reader.name(),
              reader.count());
      log.steps.push_back(*step);
      rows_in_step = 0;
    }
    ++rows_in_step;
    if (log.steps.size() == 1) {
      log.layers = rows_in_step;
      log.encoder_layers += fields[1] == "encoder" ? 1 : 0;
    }
    for (Index i = 0; i < length(columns); ++i)
      columns[i]->push_back(parse_real(fields[kKeys + i]).value_or(std::nan("")));
  }
  if (rows_in_step != log.layers) log.steps.pop_back();
  return log;
}

void truncate_log(const Path& log, Index step) {
  if (!std::filesystem::exists(log)) return;
  constexpr std::string_view kJsonStart = R"({"step":)";
  Index kept = 0;
  File file(log, File::Mode::read);
  std::string text;
  std::string chunk(1 << 20, '\0');
  for (bool within = true; within;) {
    const Index count = file.read_some(chunk.data(), length(chunk));
    if (count == 0) break;
    text.append(chunk, 0, count);
    std::size_t start = 0;
    for (std::size_t end = 0; within && (end = text.find('\n', start)) != std::string::npos;
         start = end + 1) {
      std::string_view row = std::string_view(text).substr(start, end - start);
      if (row.starts_with(kJsonStart)) row.remove_prefix(kJsonStart.size());
      const Index header_or_damage = kept == 0 ? 0 : step + 1;
      within = parse_integer(row.substr(0, row.find(','))).value_or(header_or_damage) <= step;
      if (within) kept += static_cast<Index>(end + 1 - start);
    }
    text.erase(0, start);
  }
  std::filesystem::resize_file(log, kept);
}

}  // namespace deepnet::tools
