#include "tools/store/logs.hpp"

#include <cmath>

#include "tools/io/json.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

MetricsRow metrics_in(std::string line, const std::string& where) {
  // Python's json writes these bare. A row holds only names and numbers.
  for (const char* word : {"NaN", "-Infinity", "Infinity"}) line = replace_all(line, word, "null");
  const Json row = parse_json(line, where);
  const double step = number_at(row, "step");
  require(std::abs(step) < 0x1p53, "{} has no step", where);
  const auto if_there = [&](const char* key) {
    return row.contains(key) ? std::optional(number_at(row, key)) : std::nullopt;
  };
  const std::optional<double> loss = row.contains("loss") ? if_there("loss") : if_there("nll");
  return {.step = static_cast<Index>(step),
          .loss = loss.value_or(NAN),
          .nll = if_there("nll").value_or(loss.value_or(NAN)),
          .lr = number_at(row, "lr"),
          .tokens = if_there("tokens").value_or(1),
          .seconds = number_at(row, "seconds"),
          .elapsed = number_at(row, "elapsed"),
          .has_loss = loss.has_value(),
          .finite = std::isfinite(loss.value_or(0)) && std::isfinite(if_there("grad_norm").value_or(0)),
          .model_update = if_there("model_update"),
          .valid_loss = if_there("valid_loss"),
          .blind_loss = if_there("blind_loss"),
          .input_gain = if_there("input_gain")};
}

std::string_view unquoted(std::string_view field) {
  field.remove_prefix(std::min(field.find_first_not_of(" \""), field.size()));
  return field.substr(0, field.find_last_not_of(" \"") + 1);
}

/// Gathers the rows of layers.csv a step at a time.
class LayerLogReader {
 public:
  LayerLogReader(std::string_view header, const std::string& file) {
    for (const std::string_view name : split(header, ',')) names_.emplace_back(unquoted(name));
    const auto position = [&](const char* name) { return std::ranges::find(names_, name) - names_.begin(); };
    step_ = position("step");
    stack_ = position("stack");
    layer_ = position("layer");
    require(std::max(step_, layer_) < length(names_),
            "{} needs a header with commas, and the columns step and layer", file);
    for (Index i = 0; i < length(names_); ++i) {
      require(position(names_[i].c_str()) == i, "{} has the column '{:.40}' twice", file, names_[i]);
      if (i != step_ && i != stack_ && i != layer_) measured_.emplace_back(i, &log_.columns[names_[i]]);
    }
  }

  LayerLog read(const Path& folder, LineReader& lines, const std::function<bool(const LayerLog&)>& keep) && {
    for (std::string_view line; lines.next(line) && lines.line_was_ended();) {
      if (line.find_first_not_of(", ") == std::string_view::npos) continue;
      std::vector<std::string_view> fields = split(line, ',');
      std::ranges::transform(fields, fields.begin(), unquoted);
      const bool whole = fields.size() == names_.size();
      const std::optional<Index> step = whole ? parse_integer(fields[step_]) : std::nullopt;
      const std::optional<Index> layer = whole ? parse_integer(fields[layer_]) : std::nullopt;
      require(step && layer, "{}, line {}: not a row of the layer log", lines.name(), lines.count());
      if (*step != pending_step_ && !pending_.empty()) {
        const bool complete = finish_step(keep, true);
        require(complete, "{}, line {}: the step before it has other layers than the first", lines.name(),
                lines.count());
      }
      pending_step_ = *step;
      const bool in_encoder = stack_ < length(fields) && fields[stack_] == "encoder";
      add_row({in_encoder ? Stack::encoder : Stack::decoder, *layer}, fields);
    }
    if (pending_.empty()) return std::move(log_);
    // A short last step ran fewer loops, or is still being written. Its metrics come only after its layers.
    const bool is_whole = !log_.depths.empty() || length(pending_) >= log_.layers() ||
                          digest_metrics(folder).updates >= pending_step_;
    finish_step(keep, is_whole);
    return std::move(log_);
  }

 private:
  struct Row {
    Place place;
    std::size_t first_value = 0;
    bool bad_output = false, bad_gradient = false;
  };

  void add_row(Place place, const std::vector<std::string_view>& fields) {
    Row& row = pending_.emplace_back(Row{place, values_.size()});
    for (const auto& [i, column] : measured_) {
      const std::optional<double> value = parse_real(fields[i]);
      values_.push_back(!value ? kNotMeasured : std::isnan(*value) ? NAN : *value);
      if (std::isfinite(value.value_or(0))) continue;
      row.bad_output = row.bad_output || names_[i] == "output_rms";
      row.bad_gradient = row.bad_gradient || names_[i] == "grad_norm";
    }
  }

  /// Whether this step and the earlier ones are an encoder alone that ran for different numbers of loops.
  bool differs_in_loops() const {
    for (Index i = 0; i < length(pending_); ++i) {
      if (pending_[i].place.stack != Stack::encoder || pending_[i].place.layer != i) return false;
    }
    return log_.encoder_layers() == log_.layers() && log_.places.back().layer + 1 == log_.layers();
  }

  /// Gives every step so far room for this many layers.
  void widen(Index layers) {
    for (auto& [name, column] : log_.columns) {
      std::vector<double> wider(length(log_.steps) * layers, NAN);
      for (Index s = 0; s < length(log_.steps); ++s) std::ranges::copy(log_.row(name, s), &wider[s * layers]);
      column = std::move(wider);
    }
    while (log_.layers() < layers) log_.places.push_back({Stack::encoder, log_.layers()});
  }

  /// False if the step lacks layers, as the last one of a growing log may unless it `is_whole`.
  bool finish_step(const std::function<bool(const LayerLog&)>& keep, bool is_whole) {
    // Hooks on a backward pass meet the last layer first.
    std::ranges::sort(pending_, {},
                      [](const Row& row) { return std::pair(row.place.stack, row.place.layer); });
    if (log_.steps.empty()) std::ranges::transform(pending_, std::back_inserter(log_.places), &Row::place);
    if (length(pending_) != log_.layers()) {
      if (!differs_in_loops() || (!is_whole && length(pending_) < log_.layers())) return false;
      log_.depths.resize(log_.steps.size(), log_.layers());
      if (length(pending_) > log_.layers()) widen(length(pending_));
    }
    if (!last_is_kept_) log_.steps.pop_back();
    if (!log_.depths.empty()) {
      log_.depths.resize(log_.steps.size());
      log_.depths.push_back(length(pending_));
    }
    for (std::size_t c = 0; c < measured_.size(); ++c) {
      std::vector<double>& column = *measured_[c].second;
      column.resize(length(log_.steps) * log_.layers());
      for (const Row& row : pending_) column.push_back(values_[row.first_value + c]);
      column.resize((length(log_.steps) + 1) * log_.layers(), NAN);
    }
    log_.not_finite.reset();
    for (const Row& row : pending_) {
      if (row.bad_output || row.bad_gradient) log_.not_finite = row.place;
      if (row.bad_output) break;
    }
    log_.steps.push_back(pending_step_);
    pending_.clear();
    values_.clear();
    last_is_kept_ = keep(log_);
    return true;
  }

  LayerLog log_;
  std::vector<std::string> names_;
  Index step_, stack_, layer_;  // among the names
  std::vector<std::pair<Index, std::vector<double>*>> measured_;
  Index pending_step_ = 0;
  std::vector<Row> pending_;
  std::vector<double> values_;
  bool last_is_kept_ = true;
};

}  // namespace

void read_metrics(const Path& folder, const std::function<void(const MetricsRow&)>& visit) {
  if (!std::filesystem::exists(folder / kMetricsFile)) return;
  LineReader reader(folder / kMetricsFile);
  for (std::string_view line; reader.next(line) && reader.line_was_ended();) {
    if (!is_blank(line)) visit(metrics_in(std::string(line), reader.place()));
  }
}

MetricsDigest digest_metrics(const Path& folder) {
  MetricsDigest digest;
  read_metrics(folder, [&](const MetricsRow& row) {
    digest.updates = row.step;
    if (!row.has_loss) return;
    digest.not_finite_from =
        row.finite ? std::nullopt : std::optional(digest.not_finite_from.value_or(row.step));
    if (++digest.rows <= MetricsDigest::kRows) digest.first.push_back(row);
    if (length(digest.last) == MetricsDigest::kRows) digest.last.erase(digest.last.begin());
    digest.last.push_back(row);
    if (row.input_gain && row.blind_loss > 0) {
      digest.best_gain_share = std::fmax(digest.best_gain_share, row.gain_share());
      if (digest.last_gains.size() == 2) digest.last_gains.erase(digest.last_gains.begin());
      digest.last_gains.push_back(row);
    }
    digest.tokens += row.tokens;
    digest.seconds += row.seconds;
  });
  return digest;
}

LayerLog read_layers(const Path& folder, const std::function<bool(const LayerLog&)>& keep) {
  if (!std::filesystem::exists(folder / kLayersFile)) return {};
  LineReader lines(folder / kLayersFile);
  std::string_view header;
  if (!lines.next(header) || !lines.line_was_ended()) return {};
  return LayerLogReader(header, lines.name()).read(folder, lines, keep);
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
