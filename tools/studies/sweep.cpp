#include "tools/studies/sweep.hpp"

#include <set>

#include "tools/config/toml.hpp"
#include "tools/io/console.hpp"
#include "tools/train/setup.hpp"

namespace deepnet::tools {
namespace {

constexpr const char* kSweepConfigName = "sweep.toml";
constexpr const char* kSweepTableName = "sweep.csv";

Cell cell_like(const Sweep& sweep, const RunConfig& config) {
  return sweep.cell(GridPoint::of(config), config.engine.seed);
}

RunFolder folder_of_cell(const Sweep& sweep, const Path& path) {
  RunConfig config = sweep.base;
  config.save_dir = path;
  return RunFolder(config);
}

}  // namespace

Settings Sweep::settings() {
  const Settings grid{
      {"schemes", &schemes, "Schemes, with commas between them, or all"},
      {"depths", &depths, "Layers in a stack"},
      {"lrs", &lrs, "Peak learning rates"},
      {"warmups", &warmups, "Updates of warm-up"},
      {"seeds", &seeds, "Runs of each combination, with seeds counted up from --seed"},
      {"architecture", choice(architecture, kArchitectures), "encoder-decoder, encoder-only or decoder-only"},
      {"keep-snapshots", &keep_snapshots, "Keep each cell's weights too"}};
  return with_group(with_group({}, "Grid", grid), "",
                    without(base.settings(), {"scheme", "encoder-layers", "decoder-layers", "lr",
                                              "warmup-updates", "no-snapshots", "profile"}));
}

std::optional<Path> Sweep::recorded_config(const Path& folder) {
  return find_record(folder / kSweepConfigName, FileKind::sweep_config);
}

Cell Sweep::cell(const GridPoint& point, Index seed) const {
  Cell cell{
      fmt::format("{}-{}-lr{}-warmup{}-seed{}", point.scheme, point.depth, point.lr, point.warmup, seed),
      base};
  RunConfig& config = cell.config;
  config.model = detail::under_scheme(base.model, find_scheme(point.scheme));
  set_depth(config.model, architecture, point.depth);
  config.lr = point.lr;
  config.warmup_updates = point.warmup;
  config.engine.seed = seed;
  config.no_snapshots = !keep_snapshots;
  if (config.shards == 0) config.shards = 1;
  config.save_dir = Path(base.save_dir) / "cells" / cell.name;
  config.resolve();
  return cell;
}

std::vector<Cell> Sweep::cells() const {
  constexpr Index kMostCells = 100'000;
  require_within("seeds", seeds, 1, 1000);
  require_within("seed", base.engine.seed, 0, std::numeric_limits<Index>::max() - seeds + 1);
  const std::vector<double> rates = real_list("lrs", lrs);
  std::vector<Cell> grid;
  for (const Scheme& scheme : scheme_list(schemes)) {
    for (const Index depth : integer_list("depths", depths)) {
      for (const double rate : rates) {
        for (const Index warmup : integer_list("warmups", warmups)) {
          require<UsageError>(length(grid) + seeds <= kMostCells, "a sweep has at most {} cells", kMostCells);
          for (Index i = 0; i < seeds; ++i)
            grid.push_back(cell({scheme.name, depth, rate, warmup}, base.engine.seed + i));
        }
      }
    }
  }
  return grid;
}

SweepSetup::SweepSetup(Sweep sweep, Cluster& cluster) : sweep_(std::move(sweep)), cluster_(cluster) {
  RunConfig& base = sweep_.base;
  require<UsageError>(!base.resume || !base.save_dir.empty(), "resume needs the save-dir of the sweep");
  if (base.save_dir.empty()) base.save_dir = RunFolder::unused("sweep");
  cluster_.broadcast(0, base.save_dir);
  cells_ = sweep_.cells();
  if (cluster_.leads()) check_folder();
  if (base.resume) add_finished_cells();

  std::vector<Scheme> schemes;
  for (const Cell& cell : cells_) {
    if (schemes.empty() || schemes.back().name != cell.config.model.scheme)
      schemes.push_back(find_scheme(cell.config.model.scheme));
  }
  detail::validate_for(base.model, schemes);
  if (cluster_.leads()) cells_.front().config.warn_of_unused();
  data_ = load_data(first_config());
  if (cluster_.leads()) check_cells(cells_, *data_, cluster_);
}

void SweepSetup::check_folder() {
  const RunConfig& base = sweep_.base;
  const Path folder = base.save_dir;
  lock_.emplace(folder);
  const bool exists = Sweep::recorded_config(folder).has_value();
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
  const std::optional<Path> record = Sweep::recorded_config(sweep_.base.save_dir);
  if (!record) return;
  Sweep recorded;
  recorded.base.follow_format(apply_toml_file(recorded.settings(), *record));

  std::map<std::string, std::size_t> scheme_order;
  std::set<std::string> in_grid;
  for (const Cell& cell : cells_) {
    scheme_order.try_emplace(cell.config.model.scheme, scheme_order.size());
    in_grid.insert(cell.name);
  }
  for (const Path& folder : cell_folders()) {
    if (in_grid.contains(folder.filename()) || !finished_summary(folder)) continue;
    const RunConfig before = finished_config(folder);
    const Cell expected = cell_like(recorded, before);
    if (expected.name != folder.filename() ||
        !describe_changes(before, expected.config, Persistence::adjustable).empty()) {
      warn(fmt::format("{} is not of this sweep, and is left out of its table", folder.string()));
      continue;
    }
    cells_.push_back(cell_like(sweep_, before));
  }
  if (cells_.size() == in_grid.size()) return;

  const auto place = [&](const Cell& cell) {
    const GridPoint point = GridPoint::of(cell.config);
    const auto known = scheme_order.find(point.scheme);
    const std::size_t position = known != scheme_order.end() ? known->second : scheme_order.size();
    return std::tuple(position, point.scheme, point.depth, point.lr, point.warmup, cell.config.engine.seed);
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
    const std::string toml = to_toml(sweep_.settings());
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
