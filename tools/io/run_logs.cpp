#include "tools/io/run_logs.hpp"

#include <cmath>

#include "tools/io/json.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

MetricsRow metrics_in(const Json& row, const std::string& where) {
  const double step = number_at(row, "step");
  require(std::abs(step) < 0x1p53, "{} has no step", where);
  const auto if_there = [&](const char* key) {
    return row.contains(key) ? std::optional(number_at(row, key)) : std::nullopt;
  };
  return {.step = static_cast<Index>(step),
          .loss = number_at(row, "loss"),
          .nll = number_at(row, "nll"),
          .tokens = number_at(row, "tokens"),
          .seconds = number_at(row, "seconds"),
          .elapsed = number_at(row, "elapsed"),
          .model_update = if_there("model_update"),
          .valid_loss = if_there("valid_loss")};
}

}  // namespace

void read_metrics(const Path& folder, const std::function<void(const MetricsRow&)>& visit) {
  LineReader reader(folder / kMetricsFile);
  for (std::string_view line; reader.next(line) && reader.line_was_ended();) {
    const std::string where = reader.place();
    visit(metrics_in(parse_json(line, where), where));
  }
}

double MetricsDigest::recent(double MetricsRow::*figure) const {
  double sum = 0;
  for (const MetricsRow& row : last) sum += row.*figure;
  return sum / static_cast<double>(last.size());
}

MetricsDigest digest_metrics(const Path& folder) {
  MetricsDigest digest;
  read_metrics(folder, [&](const MetricsRow& row) {
    if (++digest.updates <= MetricsDigest::kRows) digest.first.push_back(row);
    if (length(digest.last) == MetricsDigest::kRows) digest.last.erase(digest.last.begin());
    digest.last.push_back(row);
    digest.tokens += row.tokens;
    digest.seconds += row.seconds;
  });
  return digest;
}

LayerLog read_layers(const Path& folder, const std::function<bool(const LayerLog&)>& keep) {
  constexpr Index kKeys = 3;  // step, stack, layer
  LineReader reader(folder / kLayersFile);
  LayerLog log;
  std::string_view line;
  if (!reader.next(line) || !reader.line_was_ended()) return log;
  require(line.starts_with("step,stack,layer,grad_norm,weight_norm,update_norm,output_rms,norm_input_rms"),
          "{} does not start with the header of a layer log", reader.name());
  std::vector<std::vector<double>*> columns;
  const std::vector<std::string_view> names = split(line, ',');
  for (Index i = kKeys; i < length(names); ++i) columns.push_back(&log.columns[std::string(names[i])]);
  require(columns.size() == log.columns.size(), "{} has a column twice", reader.name());

  Index step = 0;
  std::vector<std::vector<double>> pending(columns.size());  // the rows of `step`
  bool last_is_kept = true;
  const auto finish_step = [&] {
    if (log.steps.empty()) log.layers = length(pending.front());
    if (length(pending.front()) != log.layers) return false;
    if (!last_is_kept) log.steps.pop_back();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      columns[i]->resize(length(log.steps) * log.layers);
      columns[i]->insert(columns[i]->end(), pending[i].begin(), pending[i].end());
      pending[i].clear();
    }
    log.steps.push_back(step);
    last_is_kept = keep(log);
    return true;
  };
  while (reader.next(line) && reader.line_was_ended()) {
    const std::vector<std::string_view> fields = split(line, ',');
    const std::optional<Index> own_step = parse_integer(fields[0]);
    require(own_step && length(fields) == kKeys + length(columns), "{}, line {}: not a row of the layer log",
            reader.name(), reader.count());
    if (*own_step != step && !pending.front().empty()) {
      const bool whole = finish_step();
      require(whole, "{}, line {}: the step before it lacks layers", reader.name(), reader.count());
    }
    step = *own_step;
    if (log.steps.empty() && fields[1] == "encoder") ++log.encoder_layers;
    for (Index i = 0; i < length(columns); ++i)
      pending[i].push_back(parse_real(fields[kKeys + i]).value_or(std::nan("")));
  }
  if (!pending.front().empty()) finish_step();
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

void erase_metrics(const Path& folder, Index step, std::string_view prefix) {
  const Path log = folder / kMetricsFile;
  if (!std::filesystem::exists(log)) return;
  std::string row;
  LineReader reader(log);
  for (std::string_view line; reader.next(line);) row = line;
  if (!row.starts_with(fmt::format(R"({{"step":{},)", step))) return;

  std::vector<std::string_view> fields = split(row, ',');  // a row holds only names and numbers
  const std::string start = fmt::format("\"{}", prefix);
  if (std::erase_if(fields, [&](std::string_view field) { return field.starts_with(start); }) == 0) return;
  truncate_log(log, step - 1);
  File(log, File::Mode::append).write(join(fields, ",") + "\n");
}

}  // namespace deepnet::tools
