#include "tools/store/run_folder.hpp"

#include "tools/io/tensorboard.hpp"
#include "tools/io/text.hpp"
#include "tools/store/record.hpp"

namespace deepnet::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::array kLogNames{kMetricsFile, kLayersFile, RunFolder::kSublayers, RunFolder::kTensors};
constexpr const char* kConfigName = "config.toml";
/// Not "best", since users name their own copies so.
constexpr const char* kSetAside = ".best-before-last";
/// There until a run saves last.safetensors. It is empty unless an earlier run's snapshots wait.
constexpr const char* kAwaitingName = ".no-snapshot-yet";

}  // namespace

RunFolder::RunFolder(const RunConfig& config) : path_(config.save_dir), lock_(path_) {
  for (const Path& input : config.inputs()) outputs_.reads(input);
  require(!fs::exists(path_) || fs::is_directory(path_), "{} is a file, not a folder", path_.string());
  for (const Path& snapshot : snapshots()) outputs_.writes(snapshot, FileKind::snapshot);
  outputs_.writes(path_ / kDiverged, FileKind::snapshot);
  for (const std::string_view name : kLogNames)
    outputs_.writes(path_ / name, name.ends_with(".csv") ? FileKind::layer_log : FileKind::metrics);
  outputs_.writes(path_ / kSummaryFile, FileKind::summary);
  check_place_for_record(path_ / kConfigName, FileKind::run_config);
}

Path RunFolder::unused(const std::string& name) {
  Path path = Path("runs") / name;
  for (Index number = 2; fs::exists(path); ++number) path = Path("runs") / fmt::format("{}-{}", name, number);
  return path;
}

std::optional<Path> RunFolder::recorded_config(const Path& folder) {
  return find_record(folder / kConfigName, FileKind::run_config);
}

RunConfig RunFolder::read_config(const Path& folder) {
  RunConfig config;
  config.read_record(recorded_config(folder).value_or(folder / kConfigName));
  return config;
}

bool RunFolder::awaits_snapshot(const Path& folder) { return fs::exists(folder / kAwaitingName); }

bool RunFolder::is_replacing(const Path& folder) {
  return awaits_snapshot(folder) && !fs::is_empty(folder / kAwaitingName);
}

bool RunFolder::holds_results() const {
  const auto present = [&](const char* name) { return kind_of(path_ / name) != FileKind::nothing; };
  return holds_snapshot() || present(kDiverged) || present(kSummaryFile) ||
         std::ranges::any_of(kLogNames, present);
}

bool RunFolder::holds_run() const {
  const std::optional<Path> record = recorded_config(path_);
  return holds_results() || (record && !outputs_.is_input(*record));
}

bool RunFolder::holds_snapshot() const { return !snapshots().empty(); }

std::vector<Index> RunFolder::steps_of(const char* name) const {
  std::vector<Index> steps;
  if (!fs::exists(path_)) return steps;
  for (const auto& entry : fs::directory_iterator(path_)) {
    const std::string stem = entry.path().stem().string();
    const std::optional<Index> step = parse_integer(stem.substr(stem.rfind('-') + 1));
    if (step && entry.path() == numbered(name, *step)) steps.push_back(*step);
  }
  std::sort(steps.begin(), steps.end());
  return steps;
}

std::vector<Path> RunFolder::snapshots() const {
  std::vector<Path> files;
  for (const char* name : {kLast, kBest, kAverage}) {
    if (fs::exists(path_ / name)) files.push_back(path_ / name);
  }
  for (const Index step : steps_of("update")) files.push_back(kept_weights(step));
  for (const Index step : steps_of(kSetAside)) files.push_back(numbered(kSetAside, step));
  return files;
}

void RunFolder::start_afresh(const std::string& toml) const {
  // In this order, a kill between any two leaves the earlier run whole or the new one ready to start again.
  fs::remove(path_ / kSummaryFile);
  record_config(toml);
  clear_logs();
}

void RunFolder::discard() const {
  fs::remove(path_ / kSummaryFile);
  clear_logs();
  if (holds_snapshot()) return;
  const std::optional<Path> record = recorded_config(path_);
  if (record && !outputs_.is_input(*record)) fs::remove(*record);
  for (const char* name : {kDiverged, kAwaitingName, FolderLock::kFileName}) fs::remove(path_ / name);
  if (fs::is_empty(path_)) fs::remove(path_);
}

void RunFolder::clear_logs() const {
  write_file(path_ / kAwaitingName, holds_snapshot() ? "The snapshots here are an earlier run's.\n" : "");
  for (const char* name : kLogNames) fs::remove(path_ / name);
  EventWriter::clear(path_);
}

void RunFolder::rewind(Index step, std::optional<Index> best_step) const {
  fs::remove(path_ / kSummaryFile);
  for (const char* name : kLogNames) truncate_log(path_ / name, step);
  for (const Index kept : steps_of("update")) {
    if (kept > step) fs::remove(kept_weights(kept));
  }
  for (const auto& entry : fs::directory_iterator(path_)) {  // a save that the kill cut short
    const bool partial = entry.path().string().ends_with(".safetensors.partial") && entry.is_regular_file();
    if (partial && outputs_.objection(entry.path(), FileKind::snapshot).empty()) fs::remove(entry.path());
  }
  if (!best_step) {
    fs::remove(path_ / kBest);
  } else if (fs::exists(numbered(kSetAside, *best_step))) {
    fs::rename(numbered(kSetAside, *best_step), path_ / kBest);
  }
}

void RunFolder::unlog_ending(const RunConfig& config, Index step) const {
  if (!config.logs_layers_at(step)) {
    for (const char* name : {kLayersFile, kSublayers, kTensors}) truncate_log(path_ / name, step - 1);
  }
  if (!config.measures_model_update_at(step)) erase_metrics(path_, step, "model_update");
  if (!config.validates_at(step)) erase_metrics(path_, step, "valid_");
}

void RunFolder::record_config(const std::string& toml) const {
  write_file(place_for_record(path_ / kConfigName, FileKind::run_config, toml, outputs_), toml);
}

void RunFolder::finish_without_snapshot() const {
  if (!is_replacing(path_)) fs::remove(path_ / kAwaitingName);
}

void RunFolder::saved_last(Index average_last) const {
  if (is_replacing(path_)) {
    for (const Path& earlier : snapshots()) {
      if (earlier != path_ / kLast) fs::remove(earlier);
    }
  }
  fs::remove(path_ / kAwaitingName);
  for (const char* name : {kAverage, kDiverged}) fs::remove(path_ / name);
  for (const Index step : steps_of(kSetAside)) fs::remove(numbered(kSetAside, step));
  if (average_last > 0) prune_kept(average_last, -1);
}

void RunFolder::set_best_aside(Index step) const {
  if (fs::exists(path_ / kBest)) fs::rename(path_ / kBest, numbered(kSetAside, step));
}

std::vector<Path> RunFolder::newest_kept(Index count) const {
  const std::vector<Index> steps = steps_of("update");
  std::vector<Path> files;
  for (Index i = std::max<Index>(0, length(steps) - count); i < length(steps); ++i)
    files.push_back(kept_weights(steps[i]));
  return files;
}

void RunFolder::prune_kept(Index count, Index saved_step) const {
  const std::vector<Index> steps = steps_of("update");
  for (Index i = 0; i < length(steps) - count; ++i) {
    if (steps[i] > saved_step) fs::remove(kept_weights(steps[i]));
  }
}

}  // namespace deepnet::tools
