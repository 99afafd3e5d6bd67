#include "tools/diagnostics/audit.hpp"

#include "tools/cli/command.hpp"
#include "tools/config/toml.hpp"
#include "tools/report/table.hpp"
#include "tools/report/terminal.hpp"
#include "tools/store/snapshot.hpp"
#include "tools/train/resources.hpp"
#include "tools/train/summary.hpp"

namespace deepnet::tools {
namespace {

std::string audit_text(const Json& result) {
  Table table("lrrrl", {"tensor", "count", "expected std", "measured std", ""});
  Index constants = 0;
  for (const Json& kind : result["kinds"]) {
    if (kind["ok"] == true && kind["expected_std"] == 0) {
      constants += kind["tensors"].get<Index>();
      continue;
    }
    table.add({kind["kind"], to_text(kind["tensors"]), fmt::format("{:.5f}", number_at(kind, "expected_std")),
               fmt::format("{:.5f}", number_at(kind, "measured_std")), kind["ok"] == true ? "ok" : "WRONG"});
  }
  std::string text = fmt::format(
      "{}each sublayer: {}\n\n{}{} biases and gains hold their starting values.\n\n",
      model_text(result["model"]), result["equation"].get<std::string>(), table.text(), constants);
  for (const Json& finding : result["findings"]) text += finding.get<std::string>() + ".\n";
  return text + (result["ok"] == true
                     ? "The weights are as the scheme draws them.\n"
                     : "Weights that have been trained will differ too: audit them as they were drawn.\n");
}

class AuditCommand final : public Command {
  About about() const override {
    return {"audit",
            "Check initial weights against the scheme: expected and measured deviations, and cloned layers",
            "deepnet audit --weights theirs.safetensors --scheme deepnorm"};
  }
  Settings settings() override {
    return with_group(
        {{"weights", &weights_, "A safetensors file under torchscale's names; fresh weights by default"},
         {"config", &config_file_, "A training config, whose model is audited"},
         {"vocab-size", &vocab_size_, "Token ids of a fresh model"},
         {"seed", &config_.engine.seed, "Draws the fresh weights"},
         json_switch(json_)},
        "", model_settings(config_.model));
  }

  int run(const Flags& flags) override {
    std::optional<TensorReader> file;
    if (!weights_.empty()) config_.model = model_in(file.emplace(Path(weights_)));
    if (!config_file_.empty()) apply_toml_file(config_.settings(), config_file_);
    flags.apply(settings());
    if (!file) config_.model.vocab_size = vocab_size_;
    if (file && flags.has("seed"))
      warn("seed has no effect: it draws fresh weights, and --weights gives others");
    if (vocab_size_ != config_.model.vocab_size)
      flags.refuse({"vocab-size"}, "the weights have another number of token ids");
    const Transformer model(config_.model);
    plan_memory(model, {}, 1);

    Json result;
    with_threads(0, [&] {
      result = audit(model, file ? weights_in<float>(*file, model)
                                 : model.initial_weights<float>(config_.key("weights")));
    });
    result.update(
        {{"model", describe_model(model)}, {"equation", find_scheme(config_.model.scheme).equation}});
    print(json_ ? to_text(result) + "\n" : audit_text(result));
    return result["ok"] == true ? kDone : kDivergedOrLawBroken;
  }

  RunConfig config_;
  std::string weights_, config_file_;
  Index vocab_size_ = config_.model.vocab_size;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<AuditCommand>(); }

}  // namespace deepnet::tools
