#include <cmath>
#include <set>

#include "tools/cli/terminal.hpp"
#include "tools/report/table.hpp"

namespace deepnet::tools {
namespace {

using Pooled = SweepTable::Pooled;

bool all_trained(const Pooled& setting) { return setting.trained == setting.seeds(); }

std::string fixed(double value, int digits) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, digits);
}

/// How deep, at what rate, and with what warm-up every seed of a scheme trained.
std::vector<std::string> limits_of(const std::string& scheme, const std::vector<Pooled>& settings) {
  Index deepest = 0;
  for (const Pooled& setting : settings) {
    if (setting.point.scheme == scheme && all_trained(setting))
      deepest = std::max(deepest, setting.point.depth);
  }
  if (deepest == 0) return {scheme, "none", "-", "-"};
  double highest = 0;
  Index shortest = std::numeric_limits<Index>::max();
  bool tried_none = false;
  for (const Pooled& setting : settings) {
    const GridPoint& point = setting.point;
    if (point.scheme != scheme || point.depth != deepest) continue;
    tried_none = tried_none || point.warmup == 0;
    if (!all_trained(setting)) continue;
    highest = std::max(highest, point.lr);
    shortest = std::min(shortest, point.warmup);
  }
  const std::string needed =
      tried_none ? fmt::format("yes, {} updates", shortest) : "not tried without; add --warmups 0,...";
  return {scheme, fmt::format("{}", deepest), fmt::format("{:g}", highest), shortest == 0 ? "no" : needed};
}

}  // namespace

std::string sweep_text(const SweepTable& sweep) {
  Table best("lrrrrrrr",
             {"scheme", "depth", "lr", "warm-up", "trained", "valid loss", "exact match", "BLEU"});
  Table limits("lrrl", {"scheme", "deepest", "highest rate there", "warm-up needed there"});
  std::set<std::string> seen;
  for (const Pooled& row : sweep.best) {
    const GridPoint& point = row.point;
    best.add({point.scheme, std::to_string(point.depth), fmt::format("{:g}", point.lr),
              std::to_string(point.warmup), fmt::format("{}/{}", row.trained, row.seeds()),
              fixed(row.valid_loss, 3), fixed(row.exact_match, 3), fixed(row.bleu, 2)});
    if (seen.insert(point.scheme).second) limits.add(limits_of(point.scheme, sweep.settings));
  }
  return fmt::format(
      "Each scheme at its own best setting, as a mean over the seeds:\n{}\nWithin this grid, where every "
      "seed trained:\n{}\n"
      "{} of {} cells are in {}/sweep.csv\n",
      best.text("  "), limits.text("  "), sweep.cells.size(), sweep.planned, sweep.save_dir);
}

}  // namespace deepnet::tools
