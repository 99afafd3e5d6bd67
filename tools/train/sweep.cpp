#include "tools/train/sweep.hpp"

#include <mutex>
#include <numeric>

#include "tools/config/toml.hpp"
#include "tools/diagnostics/laws.hpp"
#include "tools/io/text.hpp"
#include "tools/train/sweep_table.hpp"
#include "tools/train/trainer.hpp"

namespace deepnet::tools {
namespace {

double cost_of(const Cell& cell) {
  const RunConfig& config = cell.config;
  return static_cast<double>((config.model.encoder_layers + config.model.decoder_layers) *
                             (config.max_update + 1));
}

/// So that the workers end together.
void sort_largest_first(const std::vector<Cell>& cells, std::vector<Index>& order) {
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return cost_of(cells[a]) > cost_of(cells[b]); });
}

/// The summary of a cell that has run to its end, or null.
Json finished_summary(const Cell& cell) {
  const Path folder = cell.config.save_dir;
  if (!cell.config.resume || !std::filesystem::exists(folder / "summary.json")) return {};
  Json summary = read_json(folder / "summary.json");
  if (summary["status"] == "interrupted") return {};
  RunConfig before;
  before.follow_format(apply_toml_file(before.settings(), folder / "config.toml"));
  const std::string changes = describe_changes(before, cell.config, Role::adjustable);
  require(changes.empty(), "cannot resume the sweep at {}: {}", cell.config.save_dir, changes);
  return summary;
}

Json train_cell(const Cell& cell, const std::atomic<bool>& stop) {
  RunConfig config = cell.config;
  config.resume = config.resume && std::filesystem::exists(Path(config.save_dir) / "last.safetensors");
  config.overwrite = !config.resume;
  Setup setup(config);
  const Json summary = Trainer(setup).run(stop);
  return summary["status"] == "interrupted" ? Json() : summary;
}

/// As many cells at once as there are threads, if that many of the largest fit in memory.
Index cells_at_once(const Cell& largest) {
  const auto parameters = static_cast<double>(Transformer(largest.config.model).layout()->parameter_count());
  return std::clamp<Index>(static_cast<Index>(available_memory() / (parameters * 32 + 0x1p28)), 1,
                           thread_count());
}

/// Deals the cells out to the ranks, the largest first, and returns all ranks' summaries.
std::vector<Json> run_share(const std::vector<Cell>& cells, const std::atomic<bool>& stop,
                            const CellCallback& on_cell, Cluster& cluster) {
  std::vector<Index> order(cells.size());
  std::iota(order.begin(), order.end(), 0);
  sort_largest_first(cells, order);
  std::vector<Cell> own;
  for (Index turn = cluster.rank(); turn < length(cells); turn += cluster.size())
    own.push_back(cells[order[turn]]);
  const std::string own_summaries = to_text(run_cells(own, stop, on_cell));

  std::vector<Json> summaries(cells.size());
  for (int rank = 0; rank < cluster.size(); ++rank) {
    std::string text = own_summaries;
    cluster.broadcast(rank, text);
    const Json theirs = parse_json(text, "a rank's results");
    for (Index i = 0; i < length(theirs); ++i) summaries[order[rank + i * cluster.size()]] = theirs[i];
  }
  return summaries;
}

}  // namespace

std::vector<Json> run_cells(const std::vector<Cell>& cells, const std::atomic<bool>& stop,
                            const CellCallback& on_cell) {
  std::vector<Json> summaries;
  std::vector<Index> waiting;
  double total = 0;
  for (const Cell& cell : cells) {
    if (!summaries.emplace_back(finished_summary(cell)).is_null()) continue;
    waiting.push_back(length(summaries) - 1);
    total += cost_of(cell);
  }
  if (waiting.empty()) return summaries;
  sort_largest_first(cells, waiting);

  const Index workers = std::min(cells_at_once(cells[waiting.front()]), length(waiting));
  const int threads_each = std::max(1, thread_count() / static_cast<int>(workers));
  std::mutex reporting;
  double done = 0;
  std::atomic<Index> next{0};
  parallel_for(workers, [&](Index /*worker*/) {
    try {
      for (Index turn = next++; turn < length(waiting) && !stop; turn = next++) {
        const Index i = waiting[turn];
        with_threads(threads_each, [&] { summaries[i] = train_cell(cells[i], stop); });
        const std::lock_guard lock(reporting);
        done += cost_of(cells[i]);
        if (on_cell && !summaries[i].is_null()) on_cell(cells[i], summaries[i], done / total);
      }
    } catch (...) {
      next = length(waiting);  // a bad file or a full disk would fail the other cells too
      throw;
    }
  });
  return summaries;
}

Settings Sweep::settings() {
  const Settings grid{{"schemes", &schemes, "Schemes, with commas between them, or all"},
                      {"depths", &depths, "Layers in a stack"},
                      {"lrs", &lrs, "Peak learning rates"},
                      {"warmups", &warmups, "Updates of warm-up"},
                      {"seeds", &seeds, "Runs of each combination, with seeds counted up from --seed"},
                      {"architecture", &architecture, "encoder-decoder, encoder-only or decoder-only"},
                      {"keep-snapshots", &keep_snapshots, "Keep each cell's weights too"}};
  return with_group(with_group({}, "Grid", grid), "",
                    without(base.settings(), {"scheme", "encoder-layers", "decoder-layers", "lr",
                                              "warmup-updates", "no-snapshots", "profile"}));
}

std::vector<Cell> Sweep::cells() const {
  constexpr Index kMostCells = 100'000;
  require_within("seeds", seeds, 1, 1000);
  const std::vector<std::string> names = scheme_list(schemes);
  check_scheme_settings(base.model, names);
  std::vector<Cell> grid;
  RunConfig config = base;
  config.no_snapshots = !keep_snapshots;
  if (config.shards == 0) config.shards = 1;
  const auto add_seeds = [&](Index depth) {
    for (Index seed = base.engine.seed; seed - base.engine.seed < seeds; ++seed) {
      const std::string name = fmt::format("{}-{}-lr{}-warmup{}-seed{}", config.model.scheme, depth,
                                           config.lr, config.warmup_updates, seed);
      require<UsageError>(length(grid) < kMostCells, "a sweep has at most {} cells", kMostCells);
      RunConfig& own = grid.emplace_back(Cell{name, config}).config;
      own.engine.seed = seed;
      own.save_dir = Path(base.save_dir) / "cells" / name;
      own.resolve();
    }
  };
  std::vector<double> rates;
  for (const std::string& text : split_list("lrs", lrs)) {
    Setting{"lrs", &rates.emplace_back(), ""}.assign({text});
    require<UsageError>(std::count(rates.begin(), rates.end(), rates.back()) == 1, "lrs lists {} twice",
                        text);
  }
  for (const std::string& scheme : names) {
    config.model = under_scheme(base.model, scheme);
    for (const Index depth : integer_list("depths", depths)) {
      set_depth(config.model, architecture, depth);
      for (const double rate : rates) {
        for (const Index warmup : integer_list("warmups", warmups)) {
          config.lr = rate;
          config.warmup_updates = warmup;
          add_seeds(depth);
        }
      }
    }
  }
  return grid;
}

Json Sweep::run(const std::atomic<bool>& stop, const CellCallback& on_cell, Cluster* cluster) {
  if (cluster != nullptr && cluster->rank() > 0) {
    cluster->broadcast(0, base.save_dir);
    const std::vector<Cell> grid = cells();
    return tabulate(grid, run_share(grid, stop, on_cell, *cluster));
  }
  require<UsageError>(!base.resume || !base.save_dir.empty(), "resume needs the save-dir of the sweep");
  if (base.save_dir.empty()) base.save_dir = RunFolder::unused("sweep");
  const std::vector<Cell> grid = cells();
  const bool exists = std::filesystem::exists(Path(base.save_dir) / "sweep.toml");
  require(exists || !base.resume, "there is no sweep to resume in {}", base.save_dir);
  require(!exists || base.resume || base.overwrite,
          "{} already holds a sweep; add --resume to go on with it, or --overwrite to replace it",
          base.save_dir);
  const RunFolder folder(base.save_dir);
  for (const Cell& cell : grid) {
    finished_summary(cell);  // refuses a changed setting before anything is written
    if (base.overwrite && std::filesystem::exists(cell.config.save_dir))
      RunFolder(cell.config.save_dir).clear();
  }
  write_file(folder / "sweep.toml", to_toml(settings()));

  if (cluster != nullptr)
    cluster->broadcast(0, base.save_dir);  // which also tells the others that the folder is ready
  Json result = tabulate(
      grid, cluster != nullptr ? run_share(grid, stop, on_cell, *cluster) : run_cells(grid, stop, on_cell));
  result["save_dir"] = base.save_dir;
  write_file(folder / "sweep.csv", sweep_csv(result));
  write_file(folder / "sweep.json", to_text(result, 1) + "\n");
  return result;
}

}  // namespace deepnet::tools
