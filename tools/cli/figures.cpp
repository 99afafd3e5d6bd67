#include "tools/cli/exhibit.hpp"
#include "tools/io/run_logs.hpp"
#include "tools/report/table.hpp"

namespace deepnet::tools {
namespace {

class FiguresCommand final : public Exhibit {
 public:
  FiguresCommand() : Exhibit("figures", 18, 30) {}

 private:
  About about() const override {
    return {"figures", "Redraw DeepNet's Figures 4 and 5 and Xiong et al.'s Figure 3 at our scale",
            "deepnet figures --save-dir runs/figures"};
  }
  std::string title() const override {
    return "DeepNet's Figures 4 and 5, and Xiong et al.'s Figure 3, at width 64";
  }
  LawStudy study() const override { return {}; }

  std::vector<Cell> cells(const RunConfig& base) const override {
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
    add("deepnorm", "deepnorm", 0);  // third, as in the laws, so that it keeps its colour
    add("postnorm-init", "postnorm-init", 0);
    return all;
  }

  std::string runs_text(const std::vector<Cell>& cells,
                        const std::vector<Json>& /*summaries*/) const override {
    Table table("lrrr", {"run", "first model update", "largest norm input at the end",
                         "smallest gradient at the end"});
    for (const Cell& cell : cells) {
      const LayerLog log = read_layer_ends(cell.config.save_dir);
      const Index last = length(log.steps) - 1;
      table.add({cell.name,
                 fmt::format("{:.3f}",
                             number_at(digest_metrics(cell.config.save_dir).first.front(), "model_update")),
                 fmt::format("{:.2f}", std::ranges::max(log.row("norm_input_rms", last))),
                 norm_text(std::ranges::min(log.row("grad_norm", last)))});
    }
    return table.text();
  }
};

}  // namespace

std::unique_ptr<Command> figures_command() { return std::make_unique<FiguresCommand>(); }

}  // namespace deepnet::tools
