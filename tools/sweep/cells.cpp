#include "tools/sweep/cells.hpp"

#include <mutex>
#include <numeric>

#include "engine/system_memory.hpp"
#include "tools/store/migrate.hpp"
#include "tools/train/run.hpp"

namespace deepnet::tools {
namespace {

/// In proportion to the parameters of its layers.
double layer_size_of(const Cell& cell) {
  const ModelConfig& model = cell.config.model;
  return static_cast<double>(model.encoder_layers + model.decoder_layers) *
         static_cast<double>(model.dim * (3 * model.dim + model.ffn_dim));
}

double cost_of(const Cell& cell) {
  return layer_size_of(cell) * static_cast<double>(cell.config.model.loops * cell.config.update_freq *
                                                   (cell.config.max_update + 1));
}

/// So that the workers end together.
void sort_largest_first(const std::vector<Cell>& cells, std::vector<Index>& order) {
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return cost_of(cells[a]) > cost_of(cells[b]); });
}

Host host_of_a_cell(const Cluster& cluster) {
  Host host = cluster.host();
  host.ranks = 1;
  return host;
}

std::optional<Summary> summary_to_keep(const Cell& cell) {
  return cell.config.resume ? finished_summary(cell.config.save_dir) : std::nullopt;
}

/// A cell goes on from its snapshot if it has one, and otherwise starts again.
RunConfig config_to_train(const Cell& cell) {
  RunConfig config = cell.config;
  if (config.resume && !RunFolder::can_resume(config.save_dir)) {
    config.resume = false;
    config.overwrite = true;
  }
  if (config.resume) config.no_snapshots = false;
  return config;
}

void check_finished(const Cell& cell, const Summary& summary, const Dataset& data) {
  const std::string where = "the sweep at " + cell.config.save_dir;
  const RunConfig before = RunFolder::read_config(cell.config.save_dir);
  const std::string changes = describe_changes(before, cell.config, Persistence::adjustable);
  require(changes.empty(), "cannot resume {}: {}", where, changes);
  require_same_start(before, cell.config, where);
  require(summary.model.config.vocab_size == data.vocabulary.size(),
          "cannot resume {}: its data has changed, and with it the vocabulary", where);
  if (before.scheme_fingerprint && cell.config.schemes.has_own(before.model.scheme)) {
    RunConfig now = cell.config;
    now.model.vocab_size = data.vocabulary.size();
    require_same_function(before.model.scheme, before.scheme_fingerprint, now.transformer(),
                          cell.config.save_dir);
  }
  if (summary.data_fingerprint) return require_same_data(*summary.data_fingerprint, data, where);
  require(has_same_batches(cell.config, data), "cannot resume {}: its training data has changed", where);
}

std::optional<Summary> train_cell(const Cell& cell, const Dataset& data, const Host& host,
                                  const std::atomic<bool>& stop) {
  Setup setup(config_to_train(cell), host, &data);
  Cluster alone;
  Summary summary = run_training(setup, alone, stop);
  if (summary.status == Status::interrupted) return std::nullopt;
  return summary;
}

/// As many cells at once as there are threads, if that many of the largest fit in the host's memory.
Index cells_at_once(const std::vector<Cell>& cells, const std::vector<Index>& waiting, const Dataset& data,
                    const Host& host) {
  std::vector<double> needs;
  const Cell* planned = nullptr;
  for (const Index i : waiting) {
    // Neighbours in a grid mostly differ in their rates and seeds alone.
    const bool is_alike = planned != nullptr && planned->variant == cells[i].variant &&
                          planned->config.model == cells[i].config.model;
    needs.push_back(is_alike ? needs.back() : Setup(config_to_train(cells[i]), host, &data).memory.bytes);
    planned = &cells[i];
  }
  std::ranges::sort(needs, std::greater());
  Index count = 1;
  for (double total = needs.front(); count < std::min<Index>(thread_count(), length(needs)); ++count) {
    total += needs[count];
    if (total > 0.9 * host.memory.value()) break;
  }
  return count;
}

Summaries run_here(const std::vector<Cell>& cells, const Dataset& data, Host host,
                   const std::atomic<bool>& stop, const CellCallback& on_cell) {
  Summaries summaries;
  std::vector<Index> waiting;
  double total = 0;
  for (const Cell& cell : cells) {
    if (summaries.emplace_back(summary_to_keep(cell))) continue;
    waiting.push_back(length(summaries) - 1);
    total += cost_of(cell);
  }
  if (waiting.empty()) return summaries;
  sort_largest_first(cells, waiting);

  // Fixed now, so that each cell makes the plan that was counted on, whatever the others have taken by then.
  host.memory = available_memory() / static_cast<double>(host.neighbours);
  const Index workers = cells_at_once(cells, waiting, data, host);
  const int threads_each = std::max(1, thread_count() / static_cast<int>(workers));
  std::mutex reporting;
  double done = 0;
  work_queue(length(waiting), workers, [&](Index turn, Index /*worker*/) {
    if (stop) return;
    const Index i = waiting[turn];
    with_threads(threads_each, [&] { summaries[i] = train_cell(cells[i], data, host, stop); });
    const std::lock_guard lock(reporting);
    done += cost_of(cells[i]);
    if (on_cell && summaries[i]) on_cell(cells[i], *summaries[i], done / total);
  });
  return summaries;
}

/// Deals the cells out to the ranks, the largest first, and returns all ranks' summaries.
Summaries run_share(const std::vector<Cell>& cells, const Dataset& data, const std::atomic<bool>& stop,
                    const CellCallback& on_cell, Cluster& cluster) {
  std::vector<Index> order(cells.size());
  std::iota(order.begin(), order.end(), 0);
  sort_largest_first(cells, order);
  std::vector<Cell> own;
  for (Index turn = cluster.rank(); turn < length(cells); turn += cluster.size())
    own.push_back(cells[order[turn]]);
  Json own_summaries = Json::array();
  for (const std::optional<Summary>& summary : run_here(own, data, host_of_a_cell(cluster), stop, on_cell))
    own_summaries.push_back(summary ? to_json(*summary) : Json());
  const std::string own_text = to_text(own_summaries);

  Summaries summaries(cells.size());
  for (int rank = 0; rank < cluster.size(); ++rank) {
    std::string text = own_text;
    cluster.broadcast(rank, text);
    const Json theirs = parse_json(text, "a rank's results");
    for (Index i = 0; i < length(theirs); ++i) {
      if (!theirs[i].is_null())
        summaries[order[rank + i * cluster.size()]] = summary_from(theirs[i], "a rank's results");
    }
  }
  return summaries;
}

}  // namespace

void in_variant(const std::string& variant, const std::function<void()>& action) {
  try {
    action();
  } catch (const UsageError& error) {
    if (variant.empty()) throw;
    fail<UsageError>("in the variant {}: {}", variant, error.what());
  }
}

void check_cells(const std::vector<Cell>& cells, const Dataset& data, const Cluster& cluster) {
  for (const Cell& cell : cells) {
    if (const std::optional<Summary> summary = summary_to_keep(cell)) {
      check_finished(cell, *summary, data);
    } else {
      in_variant(cell.variant,
                 [&] { const Setup checked(config_to_train(cell), host_of_a_cell(cluster), &data); });
    }
  }
}

Summaries run_cells(const std::vector<Cell>& cells, const Dataset& data, const std::atomic<bool>& stop,
                    const CellCallback& on_cell, Cluster& cluster) {
  if (cluster.size() > 1) return run_share(cells, data, stop, on_cell, cluster);
  return run_here(cells, data, {}, stop, on_cell);
}

}  // namespace deepnet::tools
