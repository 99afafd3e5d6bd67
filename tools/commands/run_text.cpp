#include "tools/commands/table.hpp"
#include "tools/commands/terminal.hpp"
#include "tools/io/console.hpp"
#include "tools/io/text.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

std::string validation_line(const std::string& label, const MetricValues& values) {
  std::string line =
      fmt::format("{}: loss {:.3f}, perplexity {:.2f}", label, values.loss, values.perplexity());
  if (values.decoded())
    line += fmt::format(", exact match {:.3f}, BLEU {:.2f}, chrF {:.2f}", values.exact_match, values.bleu,
                        values.chrf);
  return line + "\n";
}

std::string validation_text(const std::string& label, const ValidationFigures& figures) {
  std::string text = validation_line(label, figures.mean);
  for (const auto& [direction, values] : figures.directions)
    text += validation_line("  " + direction, values);
  return text;
}

/// What the validation loss does not show.
std::string caveats_text(const ValidationFigures& figures) {
  std::string text;
  if (figures.blank_pairs + figures.long_pairs > 0)
    text += fmt::format("  the loss leaves out {} blank and {} long pairs\n", figures.blank_pairs,
                        figures.long_pairs);
  if (figures.unknown_share > 0) {
    text +=
        fmt::format("  {:.3g}% of the target tokens are unknown to the vocabulary, which flatters the loss\n",
                    100 * figures.unknown_share);
  }
  return text;
}

std::string diagnosis_text(const Summary& summary) {
  const Diagnosis& diagnosis = summary.diagnosis.value();
  const std::string verdict = diagnosis.verdict == Verdict::ignores_source ? "fluent, but ignoring its source"
                                                                           : verdict_text(summary);
  std::string text = fmt::format("diagnosis, from {} updates: {}", diagnosis.updates, verdict);
  if (diagnosis.first_bad_step) text += fmt::format("; first bad update {}", *diagnosis.first_bad_step);
  if (const std::optional<Place>& place = diagnosis.first_bad_layer)
    text += fmt::format("; first bad layer {} {}", name_of(place->stack), place->layer);
  text += "\n";
  for (const std::string& line : diagnosis.evidence) text += wrapped(line, "  ");
  if (!diagnosis.advice.empty()) text += wrapped("What to change: " + join(diagnosis.advice, " "), "  ");
  if (!diagnosis.command.empty()) text += "  Try: " + diagnosis.command + "\n";  // on one line, to be copied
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

std::string constants_text(Stack stack, const StackPlan& plan) {
  std::string text = fmt::format("{}: α = {:.4f}, β = {:.4f}", name_of(stack), plan.alpha, plan.beta);
  if (plan.rate_factor != 1) text += fmt::format(", the layers' rate × {:.3g}", plan.rate_factor);
  if (plan.norm_rate_factor != 1) text += fmt::format(", the norms' rate × {:.3g}", plan.norm_rate_factor);
  if (plan.epsilon_factor != 1) text += fmt::format(", epsilon × {:.3g}", plan.epsilon_factor);
  return text + "\n";
}

std::string model_text(const ModelDescription& model) {
  const ModelConfig& config = model.config;
  std::string text =
      fmt::format("{}, {}+{} layers, {}, {} token ids: {} parameters\n", config.scheme, config.encoder_layers,
                  config.decoder_layers, size_text(config), config.vocab_size, with_commas(model.parameters));
  if (const std::string block = block_text(config); !block.empty()) text += "block: " + block + "\n";
  for (const auto& [stack, plan] : model.plans) text += constants_text(stack, plan);
  return text;
}

std::string verdict_text(const Summary& summary) {
  return summary.partly_learned ? "partly learned" : kVerdicts[summary.diagnosis.value().verdict];
}

std::string summary_text(const Summary& summary) {
  std::string text = fmt::format(
      "{} after {} updates in {:.1f} s{}; the run is in {}\n", kStatuses[summary.status], summary.updates,
      summary.seconds, summary.partly_learned ? ", but only in part" : "", one_line(summary.save_dir));
  if (summary.status == Status::interrupted) text += "go on with: " + summary.resume_command + "\n";
  if (summary.stopped_early) text += "stopped early: validation had ceased to improve\n";
  if (const std::optional<ValidationFigures>& valid = summary.valid)
    text +=
        validation_text(valid->held_out ? "validation" : "on training data", *valid) + caveats_text(*valid);
  for (const auto& [kept, figures] : summary.valid_others) {
    const std::string label = (kept == Kept::best ? "best earlier snapshot" : "average snapshot") +
                              std::string(figures.held_out ? "" : " on training data");
    text += validation_text(label + (summary.snapshot == kept ? ", which translate will use" : ""), figures);
  }
  for (const Sample& sample : std::span(summary.samples).first(std::min<Index>(3, length(summary.samples))))
    text += fmt::format("  {:.200}\n  → {:.200}\n", one_line(sample.source), sample.output);
  if (summary.weights_set_aside) text += set_aside_text(summary);
  if (!summary.profile.empty()) text += profile_text(summary.profile);
  if (summary.diagnosis) text += diagnosis_text(summary);
  return text;
}

}  // namespace deepnet::tools
