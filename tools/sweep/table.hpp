#pragma once

#include "tools/sweep/cells.hpp"

namespace deepnet::tools {

/// A place in a sweep's grid, which has a cell for each seed.
struct GridPoint {
  std::string scheme;
  std::string variant;  ///< empty for a plain scheme
  Index depth = 0;
  double lr = 0;
  Index warmup = 0;

  static GridPoint of(const Cell& cell);
  /// What the tables call it.
  const std::string& label() const { return variant.empty() ? scheme : variant; }
  bool operator==(const GridPoint&) const = default;
};

struct SweepTable {
  /// A cell that has finished.
  struct Row {
    std::string name;
    GridPoint point;
    Index seed = 0;
    Summary summary;

    bool held_out() const { return !summary.valid || summary.valid->held_out; }
  };
  /// The means over a point's seeds. One diverged seed makes them NaN, so that its point is never the best.
  struct Pooled {
    GridPoint point;
    Index trained = 0;
    Index stalled = 0;
    Index diverged = 0;
    double valid_loss = 0;
    double exact_match = 0;
    double bleu = 0;
    double seconds = 0;
    std::vector<double> valid_losses{};  ///< for each seed
    std::vector<double> reaches{};       ///< likewise, on cups; 0 for one that diverged

    Index seeds() const { return length(valid_losses); }
  };
  /// Where a best rate lies among those tried. At an edge, a better one may lie beyond.
  enum class Edge { none, lowest, highest, only };
  struct Best {
    Pooled setting;
    Edge edge = Edge::none;
  };

  std::string save_dir;
  Index planned = 0;  ///< cells, finished or not
  std::vector<Row> cells;
  std::vector<Pooled> settings;
  std::vector<Best>
      best;  ///< for each scheme or variant and depth, the setting with the lowest validation loss
  Json setups = Json::object();  ///< for each scheme or variant, that of its first cell

  /// False if the cells were scored on training pairs.
  bool held_out() const { return std::ranges::all_of(cells, &Row::held_out); }
};

inline const Names<SweepTable::Edge> kEdges{"none", "lowest", "highest", "only"};

/// The cells are in the order of the grid, with the seeds innermost.
SweepTable tabulate(const std::vector<Cell>& cells, const Summaries& summaries, const std::string& save_dir);

Json to_json(const SweepTable& table);
std::string to_csv(const SweepTable& table);

std::string sweep_text(const SweepTable& sweep);

}  // namespace deepnet::tools
