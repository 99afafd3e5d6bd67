#include "tools/config/command.hpp"

#include "tools/diagnose/advice.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::tools {
namespace {

/// For a run that is still going, was stopped, or is another program's.
Diagnosis diagnose_logs(const Path& folder, const std::optional<Diagnosis>& judged) {
  Evidence run = read_evidence(folder);
  require(run.metrics.updates > 0 || run.metrics.rows > 0 || !run.layers.steps.empty(),
          "{} has no rows in {} or {} to diagnose", folder.string(), kMetricsFile, kLayersFile);
  if (const std::optional<WatchRecord> watched = read_watch_record(folder))
    return diagnose_watched(std::move(run), *watched);
  if (RunFolder::recorded_config(folder)) {
    const RunConfig config = RunFolder::read_config(folder);
    run = static_cast<Evidence&&>(RunEvidence(run, config));
  }
  Diagnosis found = judged ? *judged : diagnose(run);
  if (judged && found.verdict != Verdict::trained) find_causes(run, found);
  if (found.advice.empty()) advise_in_general(found);
  return found;
}

class DiagnoseCommand final : public Command {
  About about() const override {
    return {"diagnose", "Say how a run went and why, from its folder or from any logs in that form",
            "deepnet diagnose runs/deep"};
  }

  Settings settings() override {
    return {{"RUN", &run_, "A folder with metrics.jsonl, layers.csv or both"}, json_switch()};
  }

  Outcome run(const Flags& /*flags*/, Caller& /*caller*/) override {
    require<UsageError>(!run_.empty(), "diagnose needs a RUN: a folder of logs");
    require(std::filesystem::exists(run_), "there is no run at {}", run_);
    const Path folder =
        std::filesystem::is_directory(run_) ? Path(run_) : std::filesystem::absolute(run_).parent_path();
    const Json summary = RunFolder::read_summary(folder).value_or(Json::object());
    std::optional<Diagnosis> found;
    // A run that has ended was judged with its weights at hand, which show more than its logs.
    if (summary.contains("diagnosis"))
      found = diagnosis_from(summary["diagnosis"], "the summary in " + folder.string());
    if (!found || !summary["diagnosis"].contains("causes")) found = diagnose_logs(folder, found);
    return {to_json(*found), diagnosis_text(*found, summary.value("partly_learned", false)),
            Outcome::faulted_unless(found->verdict != Verdict::diverged)};
  }

  std::string run_;
};

}  // namespace

std::unique_ptr<Command> diagnose_command() { return std::make_unique<DiagnoseCommand>(); }

}  // namespace deepnet::tools
