#include "tools/commands/command.hpp"
#include "tools/commands/progress.hpp"
#include "tools/commands/terminal.hpp"
#include "tools/io/outputs.hpp"

namespace deepnet::tools {
namespace {

class VerifyCommand final : public Command {
  About about() const override {
    return {"verify", "Measure the depth laws at initialisation, and judge each against its theory",
            "deepnet verify --depths 6,12,25,50,100,250,500 --seeds 8"};
  }
  Settings settings() override {
    const Settings own{
        {"scheme", &schemes_, "The schemes to measure, with commas between them, or all"},
        {"depths", &depths_, "The depths to try, as layers in each stack, with commas between them"},
        {"seeds", &study_.seeds, "Fresh models to measure at each depth"},
        {"architecture", choice(study_.architecture, kArchitectures),
         "The stacks that the models have: encoder-decoder, encoder-only or decoder-only"},
        {"expect", free_text(expect_),
         "Predicted slopes of your own to check, as in update_adam=0,grad_last=-0.5"},
        {"output", &output_, "Also write the JSON to this file, for `deepnet report`"},
        overwrite_switch(overwrite_),
        json_switch()};
    return with_group(with_group(own, "",
                                 without(model_settings(study_.model),
                                         {"scheme", "encoder-layers", "decoder-layers", "dropout"})),
                      "", engine_.settings());
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    study_.schemes = flags.schemes.list(schemes_);
    study_.depths = integer_list("depths", depths_);
    study_.expected = parse_expectations(expect_);
    engine_.validate();
    study_.validate();
    Outputs::with_flag(flags.said("overwrite")).writes(output_, FileKind::laws);

    DepthLaws result;
    with_threads(static_cast<int>(engine_.threads), [&] {
      Progress progress(caller);
      result = measure_depth_laws(on_engine(study_, engine_),
                                  [&](double done) { progress.stage("measuring", done); });
    });
    const Json json = to_json(result);
    if (!output_.empty()) write_file(output_, to_text(json) + "\n");
    return {json, laws_text(result), Outcome::faulted_unless(result.hold())};
  }

  LawStudy study_;
  EngineConfig engine_;
  std::string schemes_ = "postnorm,prenorm,deepnorm", depths_ = "6,12,25,50,100", expect_, output_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace deepnet::tools
