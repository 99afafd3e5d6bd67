#include "tools/io/table.hpp"
#include "tools/io/text.hpp"
#include "tools/store/logs.hpp"
#include "tools/sweep/preset.hpp"

namespace deepnet::tools {
namespace {

std::vector<Cell> demo_cells(const RunConfig& base) {
  std::vector<Cell> all;
  for (const char* scheme : kPresetSchemes) {
    RunConfig& config = all.emplace_back(Cell{scheme, base}).config;
    config.model.scheme = scheme;
    config.no_snapshots = false;
    config.log_interval = 10;
    config.shards = 1;
  }
  return all;
}

/// A column of layers.csv at the first update, for a few layers of each run.
std::string fresh_layers(const std::vector<Cell>& cells, const char* column, std::string (*text_of)(double)) {
  std::vector<std::string> header{"layer"};
  std::vector<LayerLog> logs;
  for (const Cell& cell : cells) {
    header.push_back(cell.name);
    logs.push_back(read_layer_ends(cell.config.save_dir));
  }
  Table table("l" + std::string(cells.size(), 'r'), header);
  const Index depth = logs.front().encoder_layers();
  for (const Stack stack : {Stack::encoder, Stack::decoder}) {
    for (Index part = 0, parts = std::min<Index>(depth, 4); part < parts; ++part) {
      const Index layer = (depth - 1) * part / std::max<Index>(parts - 1, 1);
      std::vector<std::string> row{fmt::format("{} {}", name_of(stack), layer)};
      for (const LayerLog& log : logs)
        row.push_back(text_of(log.row(column, 0)[(stack == Stack::decoder ? depth : 0) + layer]));
      table.add(row);
    }
  }
  return table.text("  ");
}

std::string results_text(const std::vector<Cell>& cells, const std::vector<Summary>& summaries) {
  Table table("llrr", {"scheme", "verdict", "validation loss", "exact match"});
  std::string failures;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const MetricValues valid = summaries[i].final_metrics();
    const Diagnosis& diagnosis = summaries[i].diagnosis.value();
    table.add({cells[i].name, verdict_text(summaries[i]), fmt::format("{:.3f}", valid.loss),
               fmt::format("{:.2f}", valid.exact_match)});
    if (diagnosis.verdict != Verdict::trained)
      failures += fmt::format("\nWhat {}'s own logs show:\n{}", cells[i].name,
                              wrapped(join(diagnosis.evidence, " "), "  "));
  }
  return fmt::format(
      "At one rate for all, {:g}, tuned for none:\n{}"
      "  prenorm has plain Xavier weights. prenorm-scaled starts its branches small, as GPT-2 does,\n"
      "  and is the fair baseline for deepnorm.\n{}",
      cells.front().config.lr, table.text("  "), failures);
}

std::string samples_text(const std::vector<Cell>& cells, const std::vector<Summary>& summaries) {
  std::vector<std::vector<std::string>> rows(cells.size() + 1, {"source"});
  for (std::size_t i = 0; i < cells.size(); ++i) {
    rows[i + 1] = {cells[i].name};
    const std::vector<Sample>& samples = summaries[i].samples;
    for (std::size_t k = 0; k < std::min<std::size_t>(3, samples.size()); ++k) {
      const std::string& output = samples[k].output;
      rows[i + 1].push_back(output.empty() ? "(nothing)" : output);
      if (rows[0].size() < k + 2) rows[0].push_back(samples[k].source);
    }
  }
  Table samples("llll", rows[0]);
  for (std::size_t i = 1; i < rows.size(); ++i) samples.add(rows[i]);
  return samples.text("  ");
}

std::string demo_text(const std::vector<Cell>& cells, const std::vector<Summary>& summaries) {
  return fmt::format(
      "{}\nReversing held-out sequences:\n{}\n"
      "How alike a sentence's tokens are before the first update (at 1 they are one vector):\n{}\n"
      "Gradient norms at the first update:\n{}",
      results_text(cells, summaries), samples_text(cells, summaries),
      fresh_layers(cells, "token_similarity", [](double value) { return fmt::format("{:.4f}", value); }),
      fresh_layers(cells, "grad_norm", norm_text));
}

}  // namespace

std::unique_ptr<Command> demo_command() {
  return preset_command(
      {.about = {"demo",
                 "Train Post-Norm, two Pre-Norms and DeepNorm side by side, check the laws, and draw it all",
                 "deepnet demo"},
       .title = "Post-Norm, Pre-Norm and DeepNorm at depth",
       .depth = 50,
       .updates = 300,
       .cells = demo_cells,
       .text = demo_text,
       .study = {.depths = {6, 12, 25, 50}, .seeds = 6}});
}

}  // namespace deepnet::tools
