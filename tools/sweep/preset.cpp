#include "tools/sweep/preset.hpp"

#include "tools/io/progress.hpp"
#include "tools/report/page.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/verify/laws.hpp"

namespace deepnet::tools {
namespace {

constexpr const char* kPageName = "report.html";

class PresetCommand final : public Command {
 public:
  explicit PresetCommand(Preset preset) : preset_(std::move(preset)) {}

 private:
  About about() const override { return preset_.about; }

  Settings settings() override {
    const Settings own{
        {"layers", &preset_.depth, "Layers in each stack of the runs"},
        {"depth", &preset_.depth, "The same as layers"},
        {"max-update", &preset_.updates, "Updates in each run"},
        {"save-dir", &folder_, "Where the runs and the page go; a new folder under runs/ by default"},
        {"overwrite", &base_.overwrite, "Replace what save-dir holds"},
        json_switch()};
    return concat({own, base_.engine.settings()});
  }

  Outcome run(const Flags& /*flags*/, Caller& caller) override {
    base_.engine.validate();
    std::optional<NewFolder> new_folder;
    if (folder_.empty()) folder_ = new_folder.emplace(preset_.about.name).path();
    Outcome outcome{.kind = Outcome::Kind::interrupted};
    with_threads(static_cast<int>(base_.engine.threads), [&] {
      const std::vector<Cell> cells = checked_cells();
      if (const std::optional<std::vector<Summary>> runs = train(cells, caller))
        outcome = draw(cells, *runs, caller);
    });
    return outcome;
  }

  std::vector<Cell> checked_cells() {
    require_within("max-update", preset_.updates, 1);
    base_.max_update = preset_.updates;
    base_.no_snapshots = true;
    set_depth(base_.model, Architecture::encoder_decoder, preset_.depth);
    base_.resolve();
    std::vector<Cell> cells = preset_.cells(base_);
    for (Cell& cell : cells) {
      cell.config.save_dir = path(cell.name);
      require(base_.overwrite || !RunFolder(cell.config).holds_run(),
              "{} already holds a run; add --overwrite to replace it", cell.config.save_dir);
    }
    Outputs outputs(Outputs::Overwrite::never);
    outputs.writes(path(kLawsFile), FileKind::laws);
    outputs.writes(path(kPageName), FileKind::page);
    return cells;
  }

  /// Nothing if it was interrupted. Only training has work to save, so only here is an interrupt caught.
  std::optional<std::vector<Summary>> train(const std::vector<Cell>& cells, Caller& caller) const {
    const std::unique_ptr<Dataset> data = load_dataset(base_.data, base_.key("data"));
    Cluster alone;
    check_cells(cells, *data, alone);
    note(fmt::format("training {0} models of {1}+{1} layers to reverse 7 symbols, for {2} updates each",
                     cells.size(), preset_.depth, preset_.updates));
    const std::atomic<bool>& interrupted = caller.defer_interrupts();
    const auto on_cell = [](const Cell& cell, const Summary& /*summary*/, double /*done*/) {
      note("  " + cell.name + " has finished");
    };
    const Summaries summaries = run_cells(cells, *data, interrupted, on_cell, alone);
    if (interrupted) {
      note("interrupted; the runs so far are in " + one_line(folder_));
      return std::nullopt;
    }
    caller.resume_interrupts();
    std::vector<Summary> runs;
    for (const std::optional<Summary>& summary : summaries) runs.push_back(summary.value());
    return runs;
  }

  /// Measures the laws, and writes them and the page.
  Outcome draw(const std::vector<Cell>& cells, const std::vector<Summary>& runs, Caller& caller) const {
    note("measuring the depth laws");
    Progress progress(caller);
    LawStudy study = on_engine(preset_.study, base_.engine);
    study.schemes.clear();
    for (const char* name : kPresetSchemes) study.schemes.push_back(find_scheme(name));
    const DepthLaws laws = measure_depth_laws(study, [&](double done) { progress.stage("measuring", done); });

    std::vector<ReportInput> shown;
    shown.reserve(cells.size() + 1);
    for (const Cell& cell : cells) shown.push_back({cell.config.save_dir});
    shown.push_back({path(kLawsFile)});
    write_file(path(kLawsFile), to_text(laws_json(laws)) + "\n");
    write_file(path(kPageName), page_of(gather_report(shown), preset_.title));

    Json json{{"holds", laws.hold()}, {"report", path(kPageName)}};
    for (const Summary& summary : runs) json["runs"].push_back(to_json(summary));
    for (const Law& law : laws.laws) json["laws"].push_back(law_json(law));
    return {json,
            fmt::format("\n{}\n{}\nOpen {} in a browser to see it all drawn.\n", preset_.text(cells, runs),
                        predictions_text(laws), one_line(path(kPageName))),
            Outcome::faulted_unless(laws.hold())};
  }

  std::string path(const std::string& name) const { return Path(folder_) / name; }

  Preset preset_;
  RunConfig base_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> preset_command(Preset preset) {
  return std::make_unique<PresetCommand>(std::move(preset));
}

}  // namespace deepnet::tools
