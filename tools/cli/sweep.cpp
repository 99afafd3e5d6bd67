#include "tools/train/sweep.hpp"

#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/config/toml.hpp"
#include "tools/report/terminal.hpp"

namespace deepnet::tools {
namespace {

class SweepCommand final : public Command {
  About about() const override {
    return {"sweep", "Train a grid of schemes, depths, rates, warm-ups and seeds on the same data",
            "deepnet sweep --depths 6,18,50 --lrs 5e-4,2e-3 --warmups 0,50 --save-dir runs/grid"};
  }
  Settings settings() override {
    return with_group({{"config", &config_file_, "A TOML file whose keys are these flags; flags override it"},
                       json_switch(json_)},
                      "", sweep_.settings());
  }

  int run(const Flags& flags) override {
    const Path recorded = Path(sweep_.base.save_dir) / "sweep.toml";
    if (sweep_.base.resume && std::filesystem::exists(recorded))
      sweep_.base.follow_format(apply_toml_file(sweep_.settings(), recorded));
    if (!config_file_.empty()) apply_toml_file(sweep_.settings(), config_file_);
    flags.apply(sweep_.settings());
    sweep_.base.engine.validate();

    Json result;
    const std::unique_ptr<Cluster> cluster = Cluster::join();
    with_threads(threads_for(sweep_.base.engine.threads, cluster.get()), [&] {
      Progress progress;
      result = sweep_.run(
          catch_interrupts(),
          [&](const Cell& cell, const Json& summary, double done) {
            progress.note(
                fmt::format("{:3.0f}%  {}: {}", 100 * done, cell.name, summary["status"].get<std::string>()));
          },
          cluster.get());
    });
    if (cluster && cluster->rank() > 0) return kDone;
    fmt::print("{}", json_ ? to_text(result) + "\n" : sweep_text(result));
    return result["cells"].size() == result["planned"] ? kDone : interrupted_status();
  }

  Sweep sweep_;
  std::string config_file_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace deepnet::tools
