#include "tools/cli/exhibit.hpp"

#include "tools/cli/interrupts.hpp"
#include "tools/cli/progress.hpp"
#include "tools/report/page.hpp"
#include "tools/report/terminal.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {

Settings Exhibit::settings() {
  return with_group(
      {{"depth", &depth_, "Layers in each stack of the runs"},
       {"max-update", &updates_, "Updates in each run"},
       {"save-dir", &save_dir_, "Where the runs and the page go; a new folder under runs/ by default"},
       {"overwrite", &overwrite_, "Replace what save-dir holds"},
       json_switch(json_)},
      "", engine_.settings());
}

int Exhibit::run(const Flags& /*flags*/) {
  RunConfig base;
  base.engine = engine_;
  base.max_update = updates_;
  base.no_snapshots = true;
  base.overwrite = overwrite_;
  require_within("max-update", updates_, 1);
  set_depth(base.model, "encoder-decoder", depth_);
  base.resolve();
  const Path folder = save_dir_.empty() ? RunFolder::unused(name_) : Path(save_dir_);
  std::vector<Cell> runs = cells(base);
  std::vector<Path> shown;
  for (Cell& cell : runs) {
    cell.config.save_dir = shown.emplace_back(folder / cell.name);
    require(overwrite_ || !RunFolder(cell.config).holds_run(),
            "{} already holds a run; add --overwrite to replace it", cell.config.save_dir);
  }
  const Path page = folder / "report.html";
  Outputs outputs(Outputs::Overwrite::never);
  outputs.writes(shown.emplace_back(folder / "verify.json"), FileKind::laws);
  outputs.writes(page, FileKind::page);

  std::vector<Json> summaries;
  Json laws;
  with_threads(static_cast<int>(engine_.threads), [&] {
    const std::unique_ptr<Dataset> data = load_dataset(base.data, base.key("data"));
    check_cells(runs, *data, nullptr);
    note(fmt::format("training {} models of {}+{} layers to reverse 7 symbols, for {} updates each",
                     runs.size(), depth_, depth_, updates_));
    {
      const Interrupts interrupts;
      const auto on_cell = [](const Cell& cell, const Json& /*summary*/, double /*done*/) {
        note("  " + cell.name + " has finished");
      };
      summaries = run_cells(runs, *data, Interrupts::flag(), on_cell, nullptr);
    }
    if (Interrupts::flag()) return;
    note("measuring the depth laws");
    LawStudy wanted = study();
    wanted.engine = engine_;
    Progress measuring;
    laws = study_laws(wanted, [&](double done) { measuring.show_share("measuring", done); });
  });
  if (Interrupts::flag()) {
    note("interrupted; the runs so far are in " + folder.string());
    return Interrupts::status();
  }
  write_file(shown.back(), to_text(laws) + "\n");
  write_report(shown, title(), page);

  if (json_) {
    print(to_text({{"runs", summaries},
                   {"laws", laws["laws"]},
                   {"holds", laws["holds"]},
                   {"report", page.string()}}) +
          "\n");
  } else {
    print(fmt::format("\n{}\n{}\nOpen {} in a browser to see it all drawn.\n", runs_text(runs, summaries),
                      predictions_text(laws), page.string()));
  }
  return laws["holds"] == true ? kDone : kDivergedOrLawBroken;
}

}  // namespace deepnet::tools
