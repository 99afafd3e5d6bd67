#include "tools/cli/exhibit.hpp"

#include "tools/cli/interrupts.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/terminal.hpp"

namespace deepnet::tools {
namespace {

/// Only training has work to save, so only there is an interrupt caught.
Summaries train_until_interrupted(Exhibit& exhibit) {
  const Interrupts interrupts;
  return exhibit.train(Interrupts::flag(), [](const Cell& cell, const Summary& /*summary*/, double /*done*/) {
    note("  " + cell.name + " has finished");
  });
}

ExhibitResult finish_with_progress(const Exhibit& exhibit, const Summaries& summaries) {
  note("measuring the depth laws");
  Progress progress;
  return exhibit.finish(summaries, [&](double done) { progress.stage("measuring", done); });
}

class ExhibitCommand final : public Command {
 public:
  ExhibitCommand(const About& about, ExhibitPlan plan, RunsText runs_text)
      : about_(about), plan_(std::move(plan)), runs_text_(runs_text) {}
  About about() const override { return about_; }
  Settings settings() override {
    return with_group({{"depth", &config_.depth, "Layers in each stack of the runs"},
                       {"max-update", &config_.updates, "Updates in each run"},
                       {"save-dir", &config_.save_dir,
                        "Where the runs and the page go; a new folder under runs/ by default"},
                       {"overwrite", &config_.overwrite, "Replace what save-dir holds"},
                       json_switch(json_)},
                      "", config_.engine.settings());
  }

  int run(const Flags& /*flags*/) override {
    config_.engine.validate();
    int status = kDone;
    with_threads(static_cast<int>(config_.engine.threads), [&] { status = show_exhibit(); });
    return status;
  }

 private:
  int show_exhibit() {
    Exhibit exhibit(plan_, config_);
    note(fmt::format("training {0} models of {1}+{1} layers to reverse 7 symbols, for {2} updates each",
                     exhibit.cells().size(), config_.depth, config_.updates));
    const Summaries summaries = train_until_interrupted(exhibit);
    if (Interrupts::flag()) {
      note("interrupted; the runs so far are in " + exhibit.folder().string());
      return Interrupts::status();
    }
    const ExhibitResult result = finish_with_progress(exhibit, summaries);
    if (json_) {
      print(to_text(to_json(result)) + "\n");
    } else {
      print(fmt::format("\n{}\n{}\nOpen {} in a browser to see it all drawn.\n",
                        runs_text_(exhibit.cells(), result.runs), predictions_text(result.laws),
                        result.page.string()));
    }
    return result.laws.hold() ? kDone : kDivergedOrLawBroken;
  }

  About about_;
  ExhibitPlan plan_;
  RunsText runs_text_;
  ExhibitConfig config_ = plan_.defaults;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> exhibit_command(const Command::About& about, ExhibitPlan plan, RunsText runs_text) {
  return std::make_unique<ExhibitCommand>(about, std::move(plan), runs_text);
}

}  // namespace deepnet::tools
