#include "tools/commands/command.hpp"
#include "tools/commands/progress.hpp"
#include "tools/io/outputs.hpp"
#include "tools/report/page.hpp"
#include "tools/studies/headings.hpp"

namespace deepnet::tools {
namespace {

class ReportCommand final : public Command {
  About about() const override {
    return {"report", "Draw runs, sweeps, probes and depth laws as one HTML page that works offline",
            "deepnet report runs/deep runs/post --output report.html"};
  }
  Settings settings() override {
    return {{"RUN", &inputs_, "Folders of runs, sweeps or a demo, or the JSON of probe, verify or audit"},
            {"output", &output_, "The page to write"},
            {"title", free_text(title_), "The page's heading"},
            overwrite_switch(overwrite_),
            json_switch()};
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    require<UsageError>(!inputs_.empty(), "report needs at least one RUN");

    Outputs outputs = Outputs::with_flag(flags.said("overwrite"));
    for (const std::string& input : inputs_) outputs.reads(input);
    outputs.writes(output_, FileKind::page);
    Progress progress(caller);
    progress.stage("reading the logs");
    write_page(gather_report({inputs_.begin(), inputs_.end()}, recorded_setup), title_, output_);
    progress.stage("");
    return {{{"file", output_}}, "wrote " + one_line(output_) + "\n"};
  }

  std::vector<std::string> inputs_;
  std::string output_ = "report.html", title_ = "Gradient flow";
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace deepnet::tools
