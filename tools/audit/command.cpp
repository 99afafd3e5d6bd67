#include "tools/config/command.hpp"
#include "models/measure/audit.hpp"
#include "models/training/memory_plan.hpp"
#include "tools/config/model_description.hpp"
#include "tools/interop/stored_weights.hpp"
#include "tools/io/table.hpp"

namespace deepnet::tools {
namespace {

struct AuditReport {
  ModelDescription model;
  std::string equation;
  Audit audit;
};

Json audit_json(const AuditReport& report) {
  Json json{{"kind", "audit"},
            {"format_version", 1},
            {"model", to_json(report.model)},
            {"equation", report.equation},
            {"findings", report.audit.findings},
            {"ok", report.audit.ok()}};
  for (const AuditRow& row : report.audit.rows) {
    json["kinds"].push_back({{"kind", row.name},
                             {"tensors", row.tensors},
                             {"expected_mean", row.expected_mean},
                             {"measured_mean", row.measured_mean},
                             {"expected_std", row.expected_std},
                             {"measured_std", row.measured_std},
                             {"ok", row.ok}});
  }
  return json;
}

std::string audit_text(const AuditReport& report) {
  Table table("lrrrl", {"tensor", "count", "expected std", "measured std", ""});
  Index constants = 0;
  for (const AuditRow& row : report.audit.rows) {
    if (row.ok && row.expected_std == 0) {
      constants += row.tensors;
      continue;
    }
    table.add({row.name, std::to_string(row.tensors), fmt::format("{:.5f}", row.expected_std),
               fmt::format("{:.5f}", row.measured_std), row.ok ? "ok" : "WRONG"});
  }
  std::string text =
      fmt::format("{}each sublayer: {}\n\n{}{} biases and gains hold their starting values.\n\n",
                  model_text(report.model), report.equation, table.text(), constants);
  for (const std::string& finding : report.audit.findings) text += finding + ".\n";
  return text + (report.audit.ok()
                     ? "The weights are as the scheme draws them.\n"
                     : "Weights that have been trained will differ too: audit them as they were drawn.\n");
}

class AuditCommand final : public Command {
  About about() const override {
    return {"audit",
            "Check initial weights against the scheme: expected and measured deviations, and cloned layers",
            "deepnet audit --weights theirs.safetensors --scheme deepnorm",
            "weights scheme layers config json"};
  }
  Settings settings() override {
    return concat(
        {{{"weights", &weights_, "A safetensors file under torchscale's names; fresh weights by default"},
          {"config", &config_file_, "A training config, whose model is audited"},
          {"vocab-size", &vocab_size_, "The vocabulary size of a fresh model"},
          {"seed", &config_.engine.seed, "The random seed for fresh weights"},
          json_switch()},
         model_settings(config_.model)});
  }

  Outcome run(const Flags& flags, Caller& /*caller*/) override {
    std::optional<StoredWeights> file;
    config_.weights = located(weights_);
    config_.take_objects(flags);
    if (config_.has_weights()) config_.model = file.emplace(config_).config;
    if (!config_file_.empty()) apply_toml_file(config_.settings(), config_file_);
    flags.apply(settings());
    if (!file) config_.model.vocab_size = vocab_size_;
    if (file && flags.has("seed"))
      warn("seed has no effect: it draws fresh weights, and --weights gives others");
    if (vocab_size_ != config_.model.vocab_size)
      flags.refuse({"vocab-size"}, "the weights have another number of token ids");
    const Transformer model = config_.transformer();

    require_room_for_weights(model);
    AuditReport report{describe(model), model.scheme().equation, {}};
    with_threads(0, [&] {
      report.audit = audit(
          model, file ? file->read<float>(model) : model.initial_weights<float>(config_.key("weights")));
    });
    return {audit_json(report), audit_text(report), Outcome::faulted_unless(report.audit.ok())};
  }

  RunConfig config_;
  std::string weights_, config_file_;
  Index vocab_size_ = config_.model.vocab_size;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<AuditCommand>(); }

}  // namespace deepnet::tools
