#include "tools/io/console.hpp"
#include "tools/io/table.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/train/summary.hpp"

namespace deepnet::tools {
namespace {

std::string validation_line(const std::string& label, const MetricValues& values) {
  std::string line =
      fmt::format("{}: loss {:.3f}, perplexity {:.2f}", label, values.loss, values.perplexity());
  if (values.accuracy) {
    line += fmt::format(", accuracy {:.3f}, exact match {:.3f}", *values.accuracy, values.exact_match);
    return line + (values.reach ? fmt::format(", follows {} swaps\n", *values.reach) : "\n");
  }
  if (values.decoded())
    line += fmt::format(", exact match {:.3f}, BLEU {:.2f}, chrF {:.2f}", values.exact_match, values.bleu,
                        values.chrf);
  return line + "\n";
}

std::string validation_text(const std::string& label, const ValidationMetrics& metrics) {
  std::string text = validation_line(label, metrics.mean);
  for (const auto& [direction, values] : metrics.directions)
    text += validation_line("  " + direction, values);
  return text;
}

/// What the validation loss does not show.
std::string caveats_text(const ValidationMetrics& metrics) {
  std::string text;
  if (metrics.blank_pairs + metrics.long_pairs > 0)
    text += fmt::format("  the loss leaves out {} blank and {} long pairs\n", metrics.blank_pairs,
                        metrics.long_pairs);
  if (metrics.unknown_share > 0) {
    text +=
        fmt::format("  {:.3g}% of the target tokens are unknown to the vocabulary, which flatters the loss\n",
                    100 * metrics.unknown_share);
  }
  return text;
}

/// Where unhealthy weights went.
std::string set_aside_text(const Summary& summary) {
  const Path folder = summary.save_dir;
  const std::optional<Index>& last = summary.last_snapshot_update;
  std::string text = fmt::format(
      "The final weights are unhealthy, so they were set aside. See them with: deepnet probe {}\n",
      shell_quoted(SnapshotList(folder).path_of(RunFolder::kDiverged).string()));
  text += last ? fmt::format("last.safetensors still holds update {}.\n", *last)
               : "This run saved no healthy last.safetensors, so --resume starts it again.\n";
  return text;
}

std::string profile_text(std::vector<OpTime> times) {
  const auto seconds = [](const OpTime& time) { return time.forward + time.backward; };
  std::ranges::sort(times, std::greater(), seconds);
  double total = 0;
  for (const OpTime& time : times) total += seconds(time);
  Table table("lrrr", {"op", "forward ms", "backward ms", "share"});
  for (const OpTime& time : times) {
    table.add({std::string(time.op == "parameter" ? "sum of shards" : time.op),
               fmt::format("{:.2f}", 1000 * time.forward), fmt::format("{:.2f}", 1000 * time.backward),
               fmt::format("{:.1f}%", 100 * seconds(time) / total)});
  }
  return "time in an update, as one thread sees it:\n" + table.text("  ");
}

}  // namespace

std::string verdict_text(const Summary& summary) {
  return summary.partly_learned ? "partly learned" : kVerdicts[summary.diagnosis.value().verdict];
}

std::string summary_text(const Summary& summary) {
  std::string text = fmt::format(
      "{} after {} updates in {:.1f} s{}; the run is in {}\n", kStatuses[summary.status], summary.updates,
      summary.seconds, summary.partly_learned ? ", but only in part" : "", one_line(summary.save_dir));
  if (summary.status == Status::interrupted) text += "go on with: " + summary.resume_command + "\n";
  if (summary.stopped_early) text += "stopped early: validation had ceased to improve\n";
  if (const std::optional<ValidationMetrics>& valid = summary.valid)
    text +=
        validation_text(valid->held_out ? "validation" : "on training data", *valid) + caveats_text(*valid);
  for (const auto& [kind, metrics] : summary.valid_others) {
    const std::string label = (kind == SnapshotKind::best ? "best earlier snapshot" : "average snapshot") +
                              std::string(metrics.held_out ? "" : " on training data");
    text +=
        validation_text(label + (summary.snapshot == kind ? ", which is now the run's model" : ""), metrics);
  }
  for (const Sample& sample : std::span(summary.samples).first(std::min<Index>(3, length(summary.samples))))
    text += fmt::format("  {:.200}\n  → {:.200}\n", one_line(sample.source), sample.output);
  if (summary.weights_set_aside) text += set_aside_text(summary);
  if (!summary.profile.empty()) text += profile_text(summary.profile);
  if (summary.diagnosis) text += diagnosis_text(*summary.diagnosis, summary.partly_learned);
  return text;
}

}  // namespace deepnet::tools
