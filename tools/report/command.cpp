#include "tools/config/command.hpp"
#include "tools/io/progress.hpp"
#include "tools/report/figure_file.hpp"
#include "tools/report/page.hpp"
#include "tools/store/outputs.hpp"

namespace deepnet::tools {
namespace {

/// A document from Python with the data of an earlier report, whose inputs may since have changed.
constexpr const char* kShown = "shown";

class ReportCommand final : public Command {
  About about() const override {
    return {"report", "Draw runs, sweeps, probes and depth laws as a page that works offline, or as a figure",
            "deepnet report runs/deep runs/post --output report.html"};
  }
  Settings settings() override {
    return {
        {"RUN", &inputs_, "Folders of runs, sweeps or a demo, or the JSON of probe, reach, verify or audit"},
        {"output", &output_, "The page to write; or, ending in .svg or .pdf, one figure"},
        {"figure", free_text(figure_),
         "The figure to save, such as loss or law-update_sgd; by default the page's first"},
        {"title", free_text(title_), "The page's heading"},
        overwrite_switch(overwrite_),
        json_switch()};
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    require<UsageError>(!inputs_.empty(), "report needs at least one RUN");

    const bool writes = flags.has("output") || !flags.from_python;  // which gets the page itself
    Outputs outputs = Outputs::with_flag(flags.said("overwrite"));
    std::vector<ReportInput> inputs;
    for (const std::string& input : inputs_) {
      inputs.push_back({input, flags.document(input)});
      outputs.reads(input);
    }
    const bool one_figure = names_a_figure(output_);
    if (!one_figure) flags.refuse({"figure"}, "it needs an --output that ends in .svg or .pdf");
    if (one_figure && !flags.from_python) flags.refuse({"title"}, "a figure has a title of its own");
    if (writes) outputs.writes(output_, one_figure ? FileKind::figure : FileKind::page);
    Progress progress(caller);
    progress.stage("reading the logs");
    const std::optional<std::string> shown = flags.document(kShown);
    const Json data = shown ? parse_json(*shown, "the report") : gather_report(inputs);
    if (writes) write_file(output_, one_figure ? figure_file(data, figure_, output_) : page_of(data, title_));
    progress.stage("");
    if (flags.from_python) return {{{"html", page_of(data, title_)}, {kShown, to_text(data)}}};
    return {{{"file", output_}}, "wrote " + one_line(output_) + "\n"};
  }

  std::vector<std::string> inputs_;
  std::string output_ = "report.html", title_ = "Gradient flow", figure_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace deepnet::tools
