#include <cmath>
#include <set>

#include "tools/report/table.hpp"
#include "tools/report/terminal.hpp"

namespace deepnet::tools {
namespace {

bool all_trained(const Json& setting) { return setting["trained"] == setting["seeds"]; }

std::string fixed(const Json& row, const char* key, int digits) {
  return std::isnan(number_at(row, key)) ? "-" : fmt::format("{:.{}f}", number_at(row, key), digits);
}

/// How deep, at what rate, and with what warm-up every seed of a scheme trained.
std::vector<std::string> limits_of(const std::string& scheme, const Json& settings) {
  double deepest = 0;
  for (const Json& setting : settings) {
    if (setting["scheme"] == scheme && all_trained(setting))
      deepest = std::max(deepest, number_at(setting, "depth"));
  }
  if (deepest == 0) return {scheme, "none", "-", "-"};
  double highest = 0;
  double shortest = HUGE_VAL;
  bool tried_none = false;
  for (const Json& setting : settings) {
    if (setting["scheme"] != scheme || number_at(setting, "depth") != deepest) continue;
    tried_none = tried_none || setting["warmup"] == 0;
    if (!all_trained(setting)) continue;
    highest = std::max(highest, number_at(setting, "lr"));
    shortest = std::min(shortest, number_at(setting, "warmup"));
  }
  const std::string needed =
      tried_none ? fmt::format("yes, {} updates", shortest) : "not tried without; add --warmups 0,...";
  return {scheme, fmt::format("{}", deepest), fmt::format("{:g}", highest), shortest == 0 ? "no" : needed};
}

}  // namespace

std::string sweep_text(const Json& sweep) {
  Table best("lrrrrrrr",
             {"scheme", "depth", "lr", "warm-up", "trained", "valid loss", "exact match", "BLEU"});
  Table limits("lrrl", {"scheme", "deepest", "highest rate there", "warm-up needed there"});
  std::set<std::string> seen;
  for (const Json& row : sweep["best"]) {
    best.add({row["scheme"], to_text(row["depth"]), fmt::format("{:g}", number_at(row, "lr")),
              to_text(row["warmup"]), to_text(row["trained"]) + "/" + to_text(row["seeds"]),
              fixed(row, "valid_loss", 3), fixed(row, "exact_match", 3), fixed(row, "bleu", 2)});
    if (seen.insert(row["scheme"].get<std::string>()).second)
      limits.add(limits_of(row["scheme"], sweep["settings"]));
  }
  return fmt::format(
      "Each scheme at its own best setting, as a mean over the seeds:\n{}\nWithin this grid, where every "
      "seed trained:\n{}\n"
      "{} of {} cells are in {}/sweep.csv\n",
      best.text("  "), limits.text("  "), sweep["cells"].size(), to_text(sweep["planned"]),
      sweep["save_dir"].get<std::string>());
}

}  // namespace deepnet::tools
