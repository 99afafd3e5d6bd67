#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "tools/io/console.hpp"
#include "tools/io/table.hpp"
#include "tools/io/text.hpp"
#include "tools/sweep/table.hpp"

namespace deepnet::tools {
namespace {

using Pooled = SweepTable::Pooled;

bool all_trained(const Pooled& setting) { return setting.trained == setting.seeds(); }

/// A figure that was not measured is NaN.
std::optional<double> if_measured(double value) {
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

/// How deep, at what rate, and with what warm-up every seed of a scheme trained.
std::vector<std::string> limits_of(const std::string& scheme, const std::vector<Pooled>& settings) {
  Index deepest = 0;
  for (const Pooled& setting : settings) {
    if (setting.point.label() == scheme && all_trained(setting))
      deepest = std::max(deepest, setting.point.depth);
  }
  if (deepest == 0) return {scheme, "none", "-", "-"};
  double highest = 0;
  Index shortest = std::numeric_limits<Index>::max();
  bool tried_none = false;
  for (const Pooled& setting : settings) {
    const GridPoint& point = setting.point;
    if (point.label() != scheme || point.depth != deepest) continue;
    tried_none = tried_none || point.warmup == 0;
    if (!all_trained(setting)) continue;
    highest = std::max(highest, point.lr);
    shortest = std::min(shortest, point.warmup);
  }
  const std::string needed =
      tried_none ? fmt::format("yes, {} updates", shortest) : "not tried without; add --warmups 0,...";
  return {scheme, fmt::format("{}", deepest), fmt::format("{:g}", highest), shortest == 0 ? "no" : needed};
}

/// From the best seed's loss to the worst's.
std::string range_of(const Pooled& setting) {
  if (setting.seeds() == 1 || std::isnan(setting.valid_loss)) return "-";
  const auto [low, high] = std::ranges::minmax(setting.valid_losses);
  return fmt::format("{:.3f} to {:.3f}", low, high);
}

constexpr std::array kEdgeMarks{" ", "<", ">", "*"};
constexpr std::array kEdgeNotes{"", "  < The lowest rate tried: a lower one may do better.\n",
                                "  > The highest rate tried: a higher one may do better.\n",
                                "  * The only rate tried, so it is not tuned.\n"};

}  // namespace

std::string sweep_text(const SweepTable& sweep) {
  const bool on_cups =
      std::ranges::any_of(sweep.settings, [](const Pooled& row) { return !row.reaches.empty(); });
  Table best("lrrrrrrrrr",
             {"scheme", "depth", "lr  ", "warm-up", "trained", sweep.held_out() ? "valid loss" : "train loss",
              "over seeds", "exact match", on_cups ? "reach of each seed" : "BLEU", "seconds"});
  Table limits("lrrl", {"scheme", "deepest", "highest rate there", "warm-up needed there"});
  std::set<std::string> seen;
  std::set<std::string> edge_notes;
  for (const auto& [row, edge] : sweep.best) {
    const GridPoint& point = row.point;
    const auto mark = static_cast<std::size_t>(edge);
    best.add({point.label(), std::to_string(point.depth),
              fmt::format("{:g} {}", point.lr, kEdgeMarks.at(mark)), std::to_string(point.warmup),
              fmt::format("{}/{}", row.trained, row.seeds()), fixed(if_measured(row.valid_loss), 3),
              range_of(row), fixed(if_measured(row.exact_match), 3),
              on_cups ? fmt::format("{}", fmt::join(row.reaches, ", ")) : fixed(if_measured(row.bleu), 2),
              fixed(row.seconds, 1)});
    edge_notes.insert(kEdgeNotes.at(mark));
    if (seen.insert(point.label()).second) limits.add(limits_of(point.label(), sweep.settings));
  }
  std::string text = "Each scheme at its own best setting, as a mean over the seeds:\n" + best.text("  ");
  if (!sweep.held_out())
    text += "No pairs were held out, so these figures are of training pairs, and favour memorising.\n";
  if (edge_notes.erase(""); !edge_notes.empty())
    text += "At the edge of the grid, which --resume with more --lrs widens:\n" + join(edge_notes, "");
  return text + fmt::format(
                    "\nWithin this grid, where every seed trained:\n{}\n{} of {} cells are in {}/sweep.csv\n",
                    limits.text("  "), sweep.cells.size(), sweep.planned, one_line(sweep.save_dir));
}

}  // namespace deepnet::tools
