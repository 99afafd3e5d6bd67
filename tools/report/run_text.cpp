#include "tools/io/console.hpp"
#include "tools/io/text.hpp"
#include "tools/report/table.hpp"
#include "tools/report/terminal.hpp"

namespace deepnet::tools {
namespace {

std::string validation_line(const std::string& label, const Json& figures) {
  std::string line = fmt::format("{}: loss {:.3f}, perplexity {:.2f}", label, number_at(figures, "loss"),
                                 number_at(figures, "perplexity"));
  if (figures.contains("bleu")) {
    line += fmt::format(", exact match {:.3f}, BLEU {:.2f}, chrF {:.2f}", number_at(figures, "exact_match"),
                        number_at(figures, "bleu"), number_at(figures, "chrf"));
  }
  return line + "\n";
}

std::string validation_text(const std::string& label, const Json& figures) {
  std::string text = validation_line(label, figures);
  const Json directions = figures.value("directions", Json::object());
  for (const auto& [direction, own] : directions.items()) text += validation_line("  " + direction, own);
  return text;
}

/// What the validation loss does not show.
std::string caveats_text(const Json& figures) {
  std::string text;
  const Index blank = figures["blank_pairs"];
  const Index too_long = figures["long_pairs"];
  if (blank + too_long > 0)
    text += fmt::format("  the loss leaves out {} blank and {} long pairs\n", blank, too_long);
  if (const double share = number_at(figures, "unknown_share"); share > 0)
    text +=
        fmt::format("  {:.3g}% of the target tokens are unknown to the vocabulary, which flatters the loss\n",
                    100 * share);
  return text;
}

std::string diagnosis_text(const Json& diagnosis) {
  std::string verdict = diagnosis["verdict"];
  if (verdict == "ignores_source") verdict = "fluent, but ignoring its source";
  std::string text =
      fmt::format("diagnosis, from {} updates: {}", diagnosis["updates"].get<Index>(), verdict);
  if (!diagnosis["first_bad_step"].is_null())
    text += fmt::format("; first bad update {}", diagnosis["first_bad_step"].get<Index>());
  if (const Json& layer = diagnosis["first_bad_layer"]; !layer.is_null()) {
    text += fmt::format("; first bad layer {} {}", layer["stack"].get<std::string>(),
                        layer["layer"].get<Index>());
  }
  text += "\n";
  for (const Json& line : diagnosis["evidence"]) text += wrapped(line, "  ");
  for (const Json& line : diagnosis["advice"]) text += wrapped("Try: " + line.get<std::string>(), "  ");
  return text;
}

/// Where unhealthy weights went, and how to go on from the healthy ones.
std::string set_aside_text(const Json& summary) {
  const Path folder = summary["save_dir"].get<std::string>();
  const Json& last = summary["last_snapshot_update"];
  std::string text = fmt::format(
      "The final weights are unhealthy, so they were set aside. See them with: deepnet probe {}\n",
      shell_quoted((folder / "diverged.safetensors").string()));
  text += last.is_null() ? "This run saved no healthy last.safetensors, so --resume starts it again.\n"
                         : fmt::format("last.safetensors still holds update {}.\n", last.get<Index>());
  if (summary["status"] != "diverged") return text;
  return text + fmt::format("Go on at a lower rate with: deepnet train --resume --save-dir {} --lr {:g}\n",
                            shell_quoted(folder.string()), number_at(summary["diagnosis"], "retry_lr"));
}

std::string profile_text(const Json& profile) {
  std::multimap<double, std::string, std::greater<>> by_time;
  double total = 0;
  for (const auto& [op, row] : profile.items())
    total += by_time.emplace(number_at(row, "forward") + number_at(row, "backward"), op)->first;
  Table table("lrrr", {"op", "forward ms", "backward ms", "share"});
  const auto in_ms = [&](const Json& row, const char* side) {
    return fmt::format("{:.2f}", 1000 * number_at(row, side));
  };
  for (const auto& [seconds, op] : by_time) {
    table.add({op == "parameter" ? "sum of shards" : op, in_ms(profile[op], "forward"),
               in_ms(profile[op], "backward"), fmt::format("{:.1f}%", 100 * seconds / total)});
  }
  return "time in an update, as one thread sees it:\n" + table.text("  ");
}

}  // namespace

std::string model_text(const Json& model) {
  const auto count = [&](const char* key) { return model[key].get<Index>(); };
  std::string text = fmt::format("{}, {}+{} layers, {}-{}-{}, {} token ids: {} parameters\n",
                                 model["scheme"].get<std::string>(), count("encoder_layers"),
                                 count("decoder_layers"), count("dim"), count("ffn_dim"), count("heads"),
                                 count("vocab_size"), with_commas(count("parameters")));
  for (const char* stack : {"encoder", "decoder"}) {
    if (!model["alpha"].contains(stack)) continue;
    text += fmt::format("{}: α = {:.4f}, β = {:.4f}\n", stack, number_at(model["alpha"], stack),
                        number_at(model["beta"], stack));
  }
  return text;
}

std::string summary_text(const Json& summary) {
  const std::string folder = summary["save_dir"];
  std::string text =
      fmt::format("{} after {} updates in {:.1f} s; the run is in {}\n", summary["status"].get<std::string>(),
                  summary["updates"].get<Index>(), number_at(summary, "seconds"), folder);
  if (summary["status"] == "interrupted")
    text += fmt::format("go on with: deepnet train --resume --save-dir {}\n", shell_quoted(folder));
  if (summary["stopped_early"] == true) text += "stopped early: validation had ceased to improve\n";
  if (summary.contains("valid"))
    text += validation_text(summary["valid"]["held_out"] == true ? "validation" : "on training data",
                            summary["valid"]) +
            caveats_text(summary["valid"]);
  for (const std::string name : {"best", "average"}) {
    if (!summary.contains("valid_" + name)) continue;
    const std::string label = name == "best" ? "best earlier snapshot" : "average snapshot";
    text += validation_text(label + (summary["snapshot"] == name ? ", which translate will use" : ""),
                            summary["valid_" + name]);
  }
  const Json samples = summary.value("samples", Json::array());
  for (std::size_t i = 0; i < std::min<std::size_t>(3, samples.size()); ++i) {
    text += fmt::format("  {:.200}\n  → {:.200}\n", samples[i]["source"].get<std::string>(),
                        samples[i]["output"].get<std::string>());
  }
  if (summary.contains("diagnosis")) text += diagnosis_text(summary["diagnosis"]);
  if (summary["weights_set_aside"] == true) text += set_aside_text(summary);
  if (summary.contains("profile")) text += profile_text(summary["profile"]);
  return text;
}

}  // namespace deepnet::tools
