#include "tools/config/command.hpp"
#include "engine/threads.hpp"
#include "tools/io/progress.hpp"
#include "tools/store/outputs.hpp"
#include "tools/verify/laws.hpp"

namespace deepnet::tools {
namespace {

/// Such as "6,12,25,50,100". The laws are limits for many layers, so it goes below 4 only to have two depths.
std::string halvings_of(Index layers) {
  std::string depths = std::to_string(layers);
  for (Index halvings = 1; halvings <= 4 && layers >> halvings >= (halvings == 1 ? 1 : 4); ++halvings)
    depths = fmt::format("{},{}", layers >> halvings, depths);
  return depths;
}

class VerifyCommand final : public Command {
  About about() const override {
    return {"verify", "Measure the depth laws at initialisation, and judge each against its theory",
            "deepnet verify --quantity grad_last --layers 100",
            "scheme quantity layers depths seeds expect alpha beta output json"};
  }
  Settings settings() override {
    const Settings own{
        {"scheme", &schemes_, "The schemes to measure, with commas between them, or all"},
        layers_setting([this](Index layers) { depths_ = halvings_of(layers); },
                       "The greatest depth; the others are its halves, down to a sixteenth"),
        {"depths", &depths_, "The depths to try, as layers in each stack, with commas between them"},
        {"quantity", free_text(quantity_),
         "Measure only this quantity, such as grad_last, or several with commas between them"},
        {"seeds", &study_.seeds, "Fresh models to measure at each depth"},
        {"architecture", choice(study_.architecture, kArchitectures),
         "The stacks that the models have: encoder-decoder, encoder-only or decoder-only"},
        {"expect", free_text(expect_),
         "Predicted slopes of your own to check, as in update_adam=0,grad_last=-0.5"},
        {"output", &output_, "Also write the JSON to this file, for `deepnet report`"},
        overwrite_switch(overwrite_),
        json_switch()};
    return concat(
        {own,
         without(model_settings(study_.model), {"loops", "spare-loops", "loop-norm", "scheme", "layers",
                                                "encoder-layers", "decoder-layers", "dropout"}),
         engine_.settings()});
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    study_.schemes = flags.schemes.list(schemes_);
    study_.depths = integer_list("depths", depths_);
    study_.expected = parse_expectations(expect_);
    study_.measured = parse_quantities(quantity_);
    engine_.validate();
    study_.validate();
    Outputs::with_flag(flags.said("overwrite")).writes(output_, FileKind::laws);

    DepthLaws result;
    with_threads(static_cast<int>(engine_.threads), [&] {
      Progress progress(caller);
      result = measure_depth_laws(on_engine(study_, engine_),
                                  [&](double done) { progress.stage("measuring", done); });
    });
    require<UsageError>(!result.laws.empty(), "these models have no {}", quantity_);
    const Json json = laws_json(result);
    if (!output_.empty()) write_file(output_, to_text(json) + "\n");
    return {json, laws_text(result), Outcome::faulted_unless(result.hold())};
  }

  LawStudy study_;
  EngineConfig engine_;
  std::string schemes_ = "postnorm,prenorm,deepnorm", depths_ = "6,12,25,50,100", quantity_, expect_, output_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace deepnet::tools
