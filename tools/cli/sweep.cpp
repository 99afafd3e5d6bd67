#include "tools/studies/sweep.hpp"

#include "tools/cli/command.hpp"
#include "tools/cli/interrupts.hpp"
#include "tools/cli/progress.hpp"
#include "tools/config/toml.hpp"
#include "tools/report/terminal.hpp"

namespace deepnet::tools {
namespace {

class SweepCommand final : public Command {
  About about() const override {
    return {"sweep", "Train a grid of schemes, depths, rates, warm-ups and seeds on the same data",
            "deepnet sweep --depths 6,18,50 --lrs 5e-4,2e-3 --warmups 0,50 --save-dir runs/grid",
            "; a list has commas and no spaces, as in --depths 6,18", true};
  }
  Settings settings() override {
    return with_group(
        {{"config", &sweep_.base.config_file, "A TOML file whose keys are these flags; flags override it"},
         json_switch(json_)},
        "", sweep_.settings());
  }

  int run(const Flags& flags) override {
    RunConfig& base = sweep_.base;
    const std::string toml = base.config_file.empty() ? "" : read_config(base.config_file);
    const auto apply_file_and_flags = [&] {
      apply_toml(sweep_.settings(), toml, base.config_file);
      flags.apply(sweep_.settings());
    };
    apply_file_and_flags();
    if (const std::optional<Path> record =
            base.resume ? Sweep::recorded_config(base.save_dir) : std::nullopt) {
      base.follow_format(apply_toml_file(sweep_.settings(), *record));
      apply_file_and_flags();
    }
    base.engine.validate();

    Json result;
    const std::unique_ptr<Cluster> cluster = flags.join_cluster();
    with_threads(threads_for(base.engine.threads, cluster.get()), [&] {
      SweepSetup setup(sweep_, cluster.get());
      if (base.data.text.used() && (!cluster || cluster->rank() == 0))
        announce_data(setup.first_config(), setup.data());
      const Interrupts interrupts;
      result = setup.run(Interrupts::flag(), [&](const Cell& cell, const Json& summary, double done) {
        note(fmt::format("{:3.0f}%  {}: {}", 100 * done, cell.name, summary["status"].get<std::string>()));
      });
    });
    if (cluster && cluster->rank() > 0) return kDone;
    print(json_ ? to_text(result) + "\n" : sweep_text(result));
    return result["cells"].size() == result["planned"] ? kDone : Interrupts::status();
  }

  Sweep sweep_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace deepnet::tools
