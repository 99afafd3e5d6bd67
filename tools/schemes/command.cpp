#include "tools/config/command.hpp"
#include "models/scheme.hpp"
#include "tools/config/model_description.hpp"
#include "tools/config/model_settings.hpp"

namespace deepnet::tools {
namespace {

class SchemesCommand final : public Command {
  About about() const override {
    return {"schemes", "List the residual schemes, with their constants at a depth",
            "deepnet schemes --layers 500"};
  }
  Settings settings() override {
    const Settings all = model_settings(model_);
    return {find_setting(all, "layers"), find_setting(all, "encoder-layers"),
            find_setting(all, "decoder-layers"), json_switch()};
  }

  Outcome run(const Flags& /*flags*/, Caller& /*caller*/) override {
    model_.validate();
    Json list;
    std::string text = fmt::format(
        "At {}+{} layers. α scales the skip path, and β the initial deviation of V, O, fc1 and fc2.\n"
        "L is a stack's layers, and S its sublayers.\n",
        model_.encoder_layers, model_.decoder_layers);
    for (const Scheme& scheme : schemes()) {
      Json row{{"name", scheme.name},
               {"equation", scheme.equation},
               {"constants", scheme.constants},
               {"source", scheme.source}};
      text += fmt::format("\n{:16} {}\n{:16} constants: {}\n", scheme.name, scheme.equation, "",
                          scheme.constants);
      for (const Stack stack : {Stack::encoder, Stack::decoder}) {
        const Depth depth{model_, stack};
        if (depth.layers() == 0) continue;
        const StackPlan plan = scheme.plan(depth);
        add_constants(row, stack, plan);
        const std::string constants = constants_text(stack, plan);
        if (constants != constants_text(stack, {})) text += fmt::format("{:16} {}", "", constants);
      }
      text += fmt::format("{:16} source: {}\n", "", scheme.source);
      list.push_back(row);
    }
    return {{{"schemes", list}}, text};
  }

  ModelConfig model_;
};

}  // namespace

std::unique_ptr<Command> schemes_command() { return std::make_unique<SchemesCommand>(); }

}  // namespace deepnet::tools
