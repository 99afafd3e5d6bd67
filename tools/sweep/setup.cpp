#include "tools/sweep/setup.hpp"

#include <set>

#include "tools/config/toml.hpp"
#include "tools/io/console.hpp"
#include "tools/io/toml_table.hpp"
#include "tools/store/migrate.hpp"
#include "tools/store/record.hpp"
#include "tools/train/setup.hpp"

namespace deepnet::tools {
namespace {

constexpr const char* kSweepConfigName = "sweep.toml";
constexpr const char* kSweepTableName = "sweep.csv";

std::optional<Path> recorded_config(const Path& folder) {
  return find_record(folder / kSweepConfigName, FileKind::sweep_config);
}

RunFolder folder_of_cell(const Sweep& sweep, const Path& path) {
  RunConfig config = sweep.base;
  config.save_dir = path;
  return RunFolder(config);
}

}  // namespace

bool read_recorded_sweep(const Path& folder, Sweep& sweep) {
  const std::optional<Path> record = recorded_config(folder);
  if (record) upgrade_config(sweep.base, apply_toml_file(sweep.settings(), *record, sweep.variant_reader()));
  return record.has_value();
}

SweepSetup::SweepSetup(Sweep sweep, Cluster& cluster) : sweep_(std::move(sweep)), cluster_(cluster) {
  RunConfig& base = sweep_.base;
  require<UsageError>(!base.resume || !base.save_dir.empty(), "resume needs the save-dir of the sweep");
  if (base.save_dir.empty() && cluster_.leads()) base.save_dir = new_folder_.emplace("sweep").path();
  cluster_.broadcast(0, base.save_dir);
  cells_ = sweep_.cells();
  if (cluster_.leads()) check_folder();
  if (base.resume) add_finished_cells();

  std::vector<Scheme> schemes;
  for (const Cell& cell : cells_) {
    if (schemes.empty() || schemes.back().name != cell.config.model.scheme)
      schemes.push_back(base.schemes.find(cell.config.model.scheme));
  }
  validate_for(base.model, schemes);
  if (cluster_.leads()) warn_of_unused();
  data_ = load_data(first_config(), start_of(first_config()));
  if (!base.left_to_corpus.empty()) {
    sweep_.follow_corpus(data_->size);
    cells_ = sweep_.cells();
  }
  if (cluster_.leads()) check_cells(cells_, *data_, cluster_);
}

/// Variants may differ in what they have a use for, so a setting is unused only if it is so for all.
void SweepSetup::warn_of_unused() const {
  RunConfig config = first_config();
  for (const Cell& cell : cells_) {
    if (cell.config.optimizer != OptimizerConfig::Kind::sgd) config.optimizer = cell.config.optimizer;
    config.freeze_layers = config.freeze_layers && cell.config.freeze_layers;
  }
  config.warn_of_unused();
}

void SweepSetup::check_folder() {
  const RunConfig& base = sweep_.base;
  const Path folder = base.save_dir;
  lock_.emplace(folder);
  const bool exists = recorded_config(folder).has_value();
  if (const Path own = folder / kSweepConfigName;
      !exists && base.resume && std::filesystem::is_regular_file(own))
    parse_toml(read_config(own), own.string());  // it may be the sweep's own, with a slip in it
  require(exists || !base.resume, "there is no sweep to resume in {}", base.save_dir);
  require(!exists || base.resume || base.overwrite,
          "{} already holds a sweep; add --resume to go on with it, or --overwrite to replace it",
          base.save_dir);
  for (const Path& input : base.inputs()) outputs_.reads(input);
  outputs_.writes(folder / kSweepTableName, FileKind::sweep_table);
  outputs_.writes(folder / kSweepResultsFile, FileKind::sweep_results);
  check_place_for_record(folder / kSweepConfigName, FileKind::sweep_config);
  if (!base.overwrite) return;
  for (const Path& path : cell_folders()) folder_of_cell(sweep_, path);
}

std::vector<Path> SweepSetup::cell_folders() const {
  const Path parent = Path(sweep_.base.save_dir) / "cells";
  std::vector<Path> folders;
  if (!std::filesystem::is_directory(parent)) return folders;
  for (const auto& entry : std::filesystem::directory_iterator(parent)) {
    if (RunFolder::recorded_config(entry.path())) folders.push_back(entry.path());
  }
  return folders;
}

/// Cells that have finished stay in the table, even if the grid no longer has them.
void SweepSetup::add_finished_cells() {
  Sweep recorded;
  if (!read_recorded_sweep(sweep_.base.save_dir, recorded)) return;

  std::map<std::string, std::size_t> label_order;
  std::set<std::string> in_grid;
  for (const Cell& cell : cells_) {
    label_order.try_emplace(GridPoint::of(cell).label(), label_order.size());
    in_grid.insert(cell.name);
  }
  for (const Path& folder : cell_folders()) {
    if (in_grid.contains(folder.filename()) || !finished_summary(folder)) continue;
    const RunConfig before = RunFolder::read_config(folder);
    const Index seed = before.engine.seed;
    const std::optional<GridPoint> point = recorded.point_of(folder.filename(), before);
    if (!point ||
        !describe_changes(before, recorded.cell(*point, seed).config, Persistence::adjustable).empty()) {
      warn(fmt::format("{} is not of this sweep, and is left out of its table", folder.string()));
      continue;
    }
    cells_.push_back(sweep_.cell(sweep_.point_of(folder.filename(), before).value(), seed));
  }
  if (cells_.size() == in_grid.size()) return;

  const auto place = [&](const Cell& cell) {
    const GridPoint point = GridPoint::of(cell);
    const auto known = label_order.find(point.label());
    const std::size_t position = known != label_order.end() ? known->second : label_order.size();
    return std::tuple(position, point.label(), point.depth, point.lr, point.warmup, cell.config.engine.seed);
  };
  std::sort(cells_.begin(), cells_.end(), [&](const Cell& a, const Cell& b) { return place(a) < place(b); });
}

SweepTable SweepSetup::run(const std::atomic<bool>& stop, const CellCallback& on_cell) {
  const Path folder = sweep_.base.save_dir;
  if (cluster_.leads()) {
    lock_->take();
    if (sweep_.base.overwrite) {  // every cell, since a later --resume may widen the grid to any of them
      for (const Path& path : cell_folders()) folder_of_cell(sweep_, path).discard();
      for (const char* name : {kSweepTableName, kSweepResultsFile}) std::filesystem::remove(folder / name);
    }
    const std::string toml = sweep_.toml();
    write_file(place_for_record(folder / kSweepConfigName, FileKind::sweep_config, toml, outputs_), toml);
  }
  cluster_.wait_for_all();

  SweepTable table =
      tabulate(cells_, run_cells(cells_, *data_, stop, on_cell, cluster_), sweep_.base.save_dir);
  if (!cluster_.leads()) return table;
  write_file(folder / kSweepTableName, to_csv(table));
  write_file(folder / kSweepResultsFile, to_text(to_json(table), 1) + "\n");
  return table;
}

}  // namespace deepnet::tools
