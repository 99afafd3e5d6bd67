#include "tools/studies/exhibit.hpp"

#include "tools/report/page.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/studies/headings.hpp"

namespace deepnet::tools {
namespace {

constexpr const char* kPageName = "report.html";
constexpr std::array kSchemes{"postnorm", "prenorm", "deepnorm", "prenorm-scaled"};

LawStudy on_all_schemes(LawStudy study) {
  study.schemes.clear();
  for (const char* name : kSchemes) study.schemes.push_back(find_scheme(name));
  return study;
}

std::vector<Cell> demo_cells(const RunConfig& base) {
  std::vector<Cell> all;
  for (const char* scheme : kSchemes) {
    RunConfig& config = all.emplace_back(Cell{scheme, base}).config;
    config.model.scheme = scheme;
    config.no_snapshots = false;
    config.log_interval = 10;
    config.shards = 1;
  }
  return all;
}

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

}  // namespace

ExhibitPlan demo_plan() {
  return {.name = "demo",
          .title = "Post-Norm, Pre-Norm and DeepNorm at depth",
          .defaults = {.depth = 50, .updates = 300},
          .cells = demo_cells,
          .study = on_all_schemes({.depths = {6, 12, 25, 50}, .seeds = 6})};
}

ExhibitPlan figures_plan() {
  return {.name = "figures",
          .title = "DeepNet's Figures 4 and 5, and Xiong et al.'s Figure 3, at width 64",
          .defaults = {.depth = 18, .updates = 30},
          .cells = figures_cells,
          .study = on_all_schemes({})};
}

Exhibit::Exhibit(const ExhibitPlan& plan, const ExhibitConfig& config)
    : title_(plan.title),
      study_(on_engine(plan.study, config.engine)),
      folder_(config.save_dir.empty() ? new_folder_.emplace(plan.name).path() : Path(config.save_dir)) {
  RunConfig base;
  base.engine = config.engine;
  base.max_update = config.updates;
  base.no_snapshots = true;
  base.overwrite = config.overwrite;
  require_within("max-update", config.updates, 1);
  set_depth(base.model, Architecture::encoder_decoder, config.depth);
  base.resolve();

  cells_ = plan.cells(base);
  for (Cell& cell : cells_) {
    cell.config.save_dir = folder_ / cell.name;
    require(config.overwrite || !RunFolder(cell.config).holds_run(),
            "{} already holds a run; add --overwrite to replace it", cell.config.save_dir);
  }
  Outputs outputs(Outputs::Overwrite::never);
  outputs.writes(folder_ / kLawsFile, FileKind::laws);
  outputs.writes(folder_ / kPageName, FileKind::page);
  data_ = load_dataset(base.data, base.key("data"));
  check_cells(cells_, *data_, alone_);
}

Summaries Exhibit::train(const std::atomic<bool>& stop, const CellCallback& on_cell) {
  return run_cells(cells_, *data_, stop, on_cell, alone_);
}

ExhibitResult Exhibit::finish(const Summaries& summaries,
                              const std::function<void(double)>& on_progress) const {
  ExhibitResult result{
      .runs = {}, .laws = measure_depth_laws(study_, on_progress), .page = folder_ / kPageName};
  std::vector<Path> shown;
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    result.runs.push_back(summaries[i].value());
    shown.emplace_back(cells_[i].config.save_dir);
  }
  write_file(shown.emplace_back(folder_ / kLawsFile), to_text(to_json(result.laws)) + "\n");
  write_page(gather_report(shown, recorded_setup), title_, result.page);
  return result;
}

Json to_json(const ExhibitResult& result) {
  Json json{{"holds", result.laws.hold()}, {"report", result.page.string()}};
  for (const Summary& summary : result.runs) json["runs"].push_back(to_json(summary));
  for (const Law& law : result.laws.laws) json["laws"].push_back(to_json(law));
  return json;
}

}  // namespace deepnet::tools
