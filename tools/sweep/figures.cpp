#include "tools/io/table.hpp"
#include "tools/store/logs.hpp"
#include "tools/sweep/preset.hpp"

namespace deepnet::tools {
namespace {

std::vector<Cell> figures_cells(const RunConfig& base) {
  std::vector<Cell> all;
  const auto add = [&](const char* name, const char* scheme, Index warmup) {
    RunConfig& config = all.emplace_back(Cell{name, base}).config;
    config.model.scheme = scheme;
    config.warmup_updates = warmup;
    config.lr = 1e-3;
    config.log_first = base.max_update;
    config.model_update_interval = 1;
    config.shards = 1;
  };
  add("postnorm", "postnorm", 0);
  add("postnorm-warmup", "postnorm", 1000);
  add("deepnorm", "deepnorm", 0);
  add("postnorm-init", "postnorm-init", 0);
  add("prenorm-scaled", "prenorm-scaled", 0);
  return all;
}

std::string figures_text(const std::vector<Cell>& cells, const std::vector<Summary>& summaries) {
  Table table("lrrrrr", {"run", "warm-up", "first model update", "norm input / α", "smallest gradient",
                         "token similarity"});
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Cell& cell = cells[i];
    const LayerLog log = read_layer_ends(cell.config.save_dir);
    const Index last = length(log.steps) - 1;
    const std::span<const double> inputs = log.row("norm_input_rms", last);
    const auto largest_in = [&](Stack stack, std::span<const double> layers) {
      return std::ranges::max(layers) / summaries[i].model.plans.at(stack).alpha;
    };
    const double norm_input = std::max(largest_in(Stack::encoder, inputs.first(log.encoder_layers())),
                                       largest_in(Stack::decoder, inputs.subspan(log.encoder_layers())));
    table.add(
        {cell.name, std::to_string(cell.config.warmup_updates),
         fmt::format("{:.3f}", digest_metrics(cell.config.save_dir).first.front().model_update.value_or(NAN)),
         fmt::format("{:.2f}", norm_input), norm_text(std::ranges::min(log.row("grad_norm", last))),
         fmt::format("{:.4f}", std::ranges::max(log.row("token_similarity", last)))});
  }
  const RunConfig& config = cells.front().config;
  return wrapped(fmt::format("{0}+{0} layers on the reverse task, under Adam at {1:g}. The last three "
                             "columns are the worst layer's, at update {2}.",
                             config.model.encoder_layers, config.lr, config.max_update)) +
         table.text("  ");
}

}  // namespace

std::unique_ptr<Command> figures_command() {
  return preset_command(
      {.about = {"figures", "Redraw DeepNet's Figures 4 and 5 and Xiong et al.'s Figure 3 at our scale",
                 "deepnet figures --save-dir runs/figures"},
       .title = "DeepNet's Figures 4 and 5, and Xiong et al.'s Figure 3, at width 64",
       .depth = 18,
       .updates = 30,
       .cells = figures_cells,
       .text = figures_text,
       .study = {}});
}

}  // namespace deepnet::tools
