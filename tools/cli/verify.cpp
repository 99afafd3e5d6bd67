#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/diagnostics/laws.hpp"
#include "tools/io/outputs.hpp"
#include "tools/io/text.hpp"
#include "tools/report/terminal.hpp"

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
        {"depths", &depths_, "Layers in a stack"},
        {"seeds", &study_.seeds, "Models at each depth"},
        {"architecture", &study_.architecture, "encoder-decoder, encoder-only or decoder-only"},
        {"expect", &expect_, "Predictions of your own to check, as in update_adam=0,grad_last=-0.5"},
        {"output", &output_, "Also write the JSON to this file, for `deepnet report`"},
        overwrite_switch(overwrite_),
        json_switch(json_)};
    return with_group(with_group(own, "",
                                 without(model_settings(study_.model),
                                         {"scheme", "encoder-layers", "decoder-layers", "dropout"})),
                      "", study_.engine.settings());
  }

  int run(const Flags& /*flags*/) override {
    study_.schemes = scheme_list(schemes_);
    study_.depths = integer_list("depths", depths_);
    for (const std::string& item :
         expect_.empty() ? std::vector<std::string>() : split_list("expect", expect_)) {
      const std::vector<std::string_view> sides = split(item, '=');
      const std::optional<double> slope = parse_real(sides.back());
      require<UsageError>(sides.size() == 2 && slope && std::isfinite(*slope),
                          "expect takes QUANTITY=SLOPE, not '{}'", item);
      study_.expected[std::string(sides[0])] = *slope;
    }
    study_.validate();
    Outputs::with_flag(overwrite_).writes(output_, FileKind::laws);

    Json result;
    with_threads(static_cast<int>(study_.engine.threads), [&] {
      Progress progress;
      result = study_laws(study_, [&](double done) { progress.show_share("measuring", done); });
    });
    if (!output_.empty()) write_file(output_, to_text(result) + "\n");
    print(json_ ? to_text(result) + "\n" : laws_text(result));
    return result["holds"] == true ? kDone : kDivergedOrLawBroken;
  }

  LawStudy study_;
  std::string schemes_ = join(study_.schemes, ","), depths_ = "6,12,25,50,100", expect_, output_;
  bool overwrite_ = false, json_ = false;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace deepnet::tools
