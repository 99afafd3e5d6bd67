#include "tools/commands/exhibit.hpp"

#include "tools/commands/progress.hpp"
#include "tools/commands/terminal.hpp"

namespace deepnet::tools {
namespace {

/// Only training has work to save, so only there is an interrupt caught.
std::optional<Summaries> train_until_interrupted(Exhibit& exhibit, Caller& caller) {
  const std::atomic<bool>& interrupted = caller.defer_interrupts();
  Summaries summaries =
      exhibit.train(interrupted, [](const Cell& cell, const Summary& /*summary*/, double /*done*/) {
        note("  " + cell.name + " has finished");
      });
  if (interrupted) return std::nullopt;
  caller.resume_interrupts();
  return summaries;
}

ExhibitResult finish_with_progress(const Exhibit& exhibit, const Summaries& summaries, Caller& caller) {
  note("measuring the depth laws");
  Progress progress(caller);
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
                       json_switch()},
                      "", config_.engine.settings());
  }

  Outcome run(const Flags& /*flags*/, Caller& caller) override {
    config_.engine.validate();
    Outcome outcome;
    with_threads(static_cast<int>(config_.engine.threads), [&] { outcome = show_exhibit(caller); });
    return outcome;
  }

 private:
  Outcome show_exhibit(Caller& caller) {
    Exhibit exhibit(plan_, config_);
    note(fmt::format("training {0} models of {1}+{1} layers to reverse 7 symbols, for {2} updates each",
                     exhibit.cells().size(), config_.depth, config_.updates));
    const std::optional<Summaries> summaries = train_until_interrupted(exhibit, caller);
    if (!summaries) {
      note("interrupted; the runs so far are in " + one_line(exhibit.folder().string()));
      return {.kind = Outcome::Kind::interrupted};
    }
    const ExhibitResult result = finish_with_progress(exhibit, *summaries, caller);
    return {to_json(result),
            fmt::format("\n{}\n{}\nOpen {} in a browser to see it all drawn.\n",
                        runs_text_(exhibit.cells(), result.runs), predictions_text(result.laws),
                        one_line(result.page.string())),
            Outcome::faulted_unless(result.laws.hold())};
  }

  About about_;
  ExhibitPlan plan_;
  RunsText runs_text_;
  ExhibitConfig config_ = plan_.defaults;
};

}  // namespace

std::unique_ptr<Command> exhibit_command(const Command::About& about, ExhibitPlan plan, RunsText runs_text) {
  return std::make_unique<ExhibitCommand>(about, std::move(plan), runs_text);
}

}  // namespace deepnet::tools
