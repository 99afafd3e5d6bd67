#include "tools/cli/exhibit.hpp"
#include "tools/io/run_logs.hpp"
#include "tools/report/table.hpp"

namespace deepnet::tools {
namespace {

std::string figures_text(const std::vector<Cell>& cells, const std::vector<Summary>& /*summaries*/) {
  Table table("lrrr",
              {"run", "first model update", "largest norm input at the end", "smallest gradient at the end"});
  for (const Cell& cell : cells) {
    const LayerLog log = read_layer_ends(cell.config.save_dir);
    const Index last = length(log.steps) - 1;
    table.add(
        {cell.name,
         fmt::format("{:.3f}", digest_metrics(cell.config.save_dir).first.front().model_update.value_or(NAN)),
         fmt::format("{:.2f}", std::ranges::max(log.row("norm_input_rms", last))),
         norm_text(std::ranges::min(log.row("grad_norm", last)))});
  }
  return table.text();
}

}  // namespace

std::unique_ptr<Command> figures_command() {
  const Command::About about{"figures",
                             "Redraw DeepNet's Figures 4 and 5 and Xiong et al.'s Figure 3 at our scale",
                             "deepnet figures --save-dir runs/figures"};
  return exhibit_command(about, figures_plan(), figures_text);
}

}  // namespace deepnet::tools
