#include "tools/cli/exhibit.hpp"
#include "tools/io/run_logs.hpp"
#include "tools/report/table.hpp"

namespace deepnet::tools {
namespace {

std::string gradient_profiles(const std::vector<Cell>& cells) {
  std::vector<std::string> header{"layer"};
  std::vector<LayerLog> logs;
  for (const Cell& cell : cells) {
    header.push_back(cell.name);
    logs.push_back(read_layer_ends(cell.config.save_dir));
  }
  Table table("l" + std::string(cells.size(), 'r'), header);
  const Index depth = logs.front().encoder_layers;
  for (const Stack stack : {Stack::encoder, Stack::decoder}) {
    for (Index part = 0, parts = std::min<Index>(depth, 4); part < parts; ++part) {
      const Index layer = (depth - 1) * part / std::max<Index>(parts - 1, 1);
      std::vector<std::string> row{fmt::format("{} {}", name_of(stack), layer)};
      for (const LayerLog& log : logs)
        row.push_back(norm_text(log.row("grad_norm", 0)[(stack == Stack::decoder ? depth : 0) + layer]));
      table.add(row);
    }
  }
  return "Gradient norms at the first update:\n" + table.text("  ");
}

std::string demo_text(const std::vector<Cell>& cells, const std::vector<Summary>& summaries) {
  Table results("llrr", {"scheme", "status", "validation loss", "exact match"});
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const MetricValues valid = summaries[i].final_metrics();
    results.add({cells[i].name, kStatuses[summaries[i].status], fmt::format("{:.3f}", valid.loss),
                 fmt::format("{:.2f}", valid.exact_match)});
  }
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
  return fmt::format(
      "At one rate for all, tuned for none (a loss of 3.0 means nothing was learned):\n{}"
      "  prenorm has plain Xavier weights. prenorm-scaled starts its branches small, as GPT-2 does,\n"
      "  and is the fair rival to deepnorm.\n\nReversing "
      "held-out sequences:\n{}\n{}",
      results.text("  "), samples.text("  "), gradient_profiles(cells));
}

}  // namespace

std::unique_ptr<Command> demo_command() {
  const Command::About about{
      "demo", "Train Post-Norm, Pre-Norm and DeepNorm side by side, check the depth laws, and draw it all",
      "deepnet demo"};
  return exhibit_command(about, demo_plan(), demo_text);
}

}  // namespace deepnet::tools
