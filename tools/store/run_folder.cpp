#include "tools/store/run_folder.hpp"

#include "tools/config/toml.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/toml_table.hpp"
#include "tools/store/migrate.hpp"
#include "tools/store/record.hpp"
#include "tools/store/tensorboard.hpp"
#include "tools/store/watch_record.hpp"

namespace deepnet::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::array kLogNames{kMetricsFile, kLayersFile, kSublayersFile, kTensorsFile};
constexpr const char* kConfigName = "config.toml";
/// There until a run saves last.safetensors. It is empty unless an earlier run's snapshots wait.
constexpr const char* kAwaitingName = ".no-snapshot-yet";

}  // namespace

RunFolder::RunFolder(const RunConfig& config)
    : path_(config.save_dir), lock_(path_), summary_permissions_(permissions_of(path_ / kSummaryFile)) {
  for (const Path& input : config.inputs()) outputs_.reads(input);
  require(!fs::exists(path_) || fs::is_directory(path_), "{} is a file, not a folder", path_.string());
  for (const Path& snapshot : named_as_snapshots()) outputs_.writes(snapshot, FileKind::snapshot);
  outputs_.writes(path_ / SnapshotList::kFileName, FileKind::snapshot_list);
  for (const std::string_view name : kLogNames)
    outputs_.writes(path_ / name, name.ends_with(".csv") ? FileKind::layer_log : FileKind::metrics);
  outputs_.writes(path_ / kSummaryFile, FileKind::summary);
  check_place_for_record(path_ / kConfigName, FileKind::run_config);
}

std::optional<Path> RunFolder::recorded_config(const Path& folder) {
  return find_record(folder / kConfigName, FileKind::run_config);
}

void RunFolder::check_config(const Path& folder) {
  const Path path = folder / kConfigName;
  if (fs::is_regular_file(path)) parse_toml(tools::read_config(path), path.string());
}

RunConfig RunFolder::read_config(const Path& folder) {
  RunConfig config;
  read_record(config, recorded_config(folder).value_or(folder / kConfigName));
  return config;
}

std::optional<Json> RunFolder::read_summary(const Path& folder) {
  if (kind_of(folder / kSummaryFile) != FileKind::summary) return std::nullopt;
  return upgraded_result(read_json(folder / kSummaryFile));
}

bool RunFolder::awaits_snapshot(const Path& folder) { return fs::exists(folder / kAwaitingName); }

bool RunFolder::is_replacing(const Path& folder) {
  return awaits_snapshot(folder) && !fs::is_empty(folder / kAwaitingName);
}

bool RunFolder::holds_results() const {
  const auto present = [&](const char* name) { return kind_of(path_ / name) != FileKind::nothing; };
  return !named_as_snapshots().empty() || present(kSummaryFile) || std::ranges::any_of(kLogNames, present);
}

bool RunFolder::holds_run() const {
  const std::optional<Path> record = recorded_config(path_);
  return holds_results() || (record && !outputs_.is_input(*record));
}

bool RunFolder::holds_snapshot() const {
  const SnapshotList own = snapshots();
  const auto is_healthy = [](const SnapshotList::Entry& entry) { return entry.name != kDiverged; };
  return fs::exists(last_in(path_)) || std::ranges::any_of(own.entries(), is_healthy);
}

std::vector<Index> RunFolder::kept_steps(const SnapshotList& own) {
  std::vector<Index> steps;
  for (const SnapshotList::Entry& entry : own.entries()) {
    if (const std::optional<Index> step = kept_step(entry.name)) steps.push_back(*step);
  }
  std::sort(steps.begin(), steps.end());
  return steps;
}

std::vector<Path> RunFolder::named_as_snapshots() const {
  std::vector<Path> files;
  if (!fs::exists(path_)) return files;
  for (const auto& entry : fs::directory_iterator(path_)) {
    if (is_named_as_snapshot(entry.path())) files.push_back(entry.path());
  }
  return files;
}

void RunFolder::start_afresh(const std::string& toml) const {
  // In this order, a kill between any two leaves the earlier run whole or the new one ready to start again.
  fs::remove(path_ / kSummaryFile);
  record_config(toml);
  clear_logs();
  remove_abandoned_temporaries(path_);
}

void RunFolder::discard() const {
  fs::remove(path_ / kSummaryFile);
  clear_logs();
  if (holds_snapshot()) return;
  const std::optional<Path> record = recorded_config(path_);
  if (record && !outputs_.is_input(*record)) fs::remove(*record);
  snapshots().remove(kDiverged);
  for (const char* name : {SnapshotList::kFileName, kAwaitingName, FolderLock::kFileName})
    fs::remove(path_ / name);
  if (fs::is_empty(path_)) fs::remove(path_);
}

void RunFolder::clear_logs() const {
  write_file(path_ / kAwaitingName, holds_snapshot() ? "The snapshots here are an earlier run's.\n" : "");
  remove_logs();
}

void RunFolder::remove_logs() const {
  if (kind_of(path_ / kWatchFile) == FileKind::watch_record) fs::remove(path_ / kWatchFile);
  for (const char* name : kLogNames) fs::remove(path_ / name);
  EventWriter::clear(path_);
}

void RunFolder::rewind(Index step) const {
  fs::remove(path_ / kSummaryFile);
  truncate_logs(step, step);
  remove_abandoned_temporaries(path_);
  SnapshotList own = snapshots();
  own.write();
  for (const Index kept : kept_steps(own)) {
    if (kept > step) own.remove(kept_name(kept));
  }
}

void RunFolder::truncate_logs(Index step, Index layers_step) const {
  truncate_log(path_ / kMetricsFile, step);
  for (const char* name : {kLayersFile, kSublayersFile, kTensorsFile})
    truncate_log(path_ / name, layers_step);
}

void RunFolder::unlog_last_update(const RunConfig& config, Index step) const {
  if (!config.logs_layers_at(step)) truncate_logs(step, step - 1);
  if (!config.measures_model_update_at(step)) erase_metrics(path_, step, "model_update");
  if (!config.validates_at(step)) erase_metrics(path_, step, "valid_");
}

void RunFolder::record_config(const std::string& toml) const {
  write_file(place_for_record(path_ / kConfigName, FileKind::run_config, toml, outputs_), toml);
}

void RunFolder::write_summary(const Json& summary) const {
  write_file(path_ / kSummaryFile, to_text(summary, 2) + "\n", summary_permissions_);
}

void RunFolder::finish_without_snapshot() const {
  if (!is_replacing(path_)) fs::remove(path_ / kAwaitingName);
}

void RunFolder::saved_last(Index average_last) const {
  SnapshotList own = snapshots();
  const bool replacing = is_replacing(path_);
  for (const SnapshotList::Entry& entry : std::vector(own.entries())) {
    const bool stays = entry.name == kLast || (!replacing && (entry.name == kBest || kept_step(entry.name)));
    if (!stays) own.remove(entry.name);
  }
  fs::remove(path_ / kAwaitingName);
  if (average_last > 0) prune_kept(average_last, -1);
}

std::optional<SnapshotList::Entry> RunFolder::best() const {
  const SnapshotList own = snapshots();
  if (is_replacing(path_) || own.find(kBest) == nullptr) return std::nullopt;
  return *own.find(kBest);
}

std::vector<Path> RunFolder::newest_kept(Index count) const {
  const SnapshotList own = snapshots();
  const std::vector<Index> steps = kept_steps(own);
  std::vector<Path> files;
  for (Index i = std::max<Index>(0, length(steps) - count); i < length(steps); ++i)
    files.push_back(own.path_of(kept_name(steps[i])));
  return files;
}

void RunFolder::prune_kept(Index count, Index saved_step) const {
  SnapshotList own = snapshots();
  const std::vector<Index> steps = kept_steps(own);
  for (Index i = 0; i < length(steps) - count; ++i) {
    if (steps[i] > saved_step) own.remove(kept_name(steps[i]));
  }
}

}  // namespace deepnet::tools
