#include "tools/sweep/setup.hpp"

#include "tools/config/command.hpp"
#include "tools/config/text_defaults.hpp"
#include "tools/interop/stored_weights.hpp"
#include "tools/train/command.hpp"

namespace deepnet::tools {
namespace {

class SweepCommand final : public Command {
  About about() const override {
    return {"sweep",
            "Train a grid of schemes, depths, rates, warm-ups and seeds on the same data",
            "deepnet sweep --depths 6,18,50 --lrs 5e-4,2e-3 --warmups 0,50 --save-dir runs/grid",
            "schemes depths lrs warmups seeds dim task max-update save-dir resume config",
            "; a list has commas and no spaces, as in --depths 6,18",
            true};
  }
  Settings settings() override {
    return concat({{config_flag(sweep_.base.config_file), json_switch()}, sweep_.settings()});
  }

  /// A model from transformers has one scheme and one depth, so the defaults of `train` suit every cell.
  void follow_pretrained(const StoredWeights& start, const ConfigAndFlags& given) {
    RunConfig& base = sweep_.base;
    take_model_of(start, base);
    sweep_.schemes = sweep_.variants.empty() ? base.model.scheme : "";
    sweep_.depths = std::to_string(base.model.encoder_layers + base.model.decoder_layers);
    sweep_.architecture =
        base.model.decoder_layers > 0 ? Architecture::decoder_only : Architecture::encoder_only;
    const std::string folder = base.weights;
    given.apply(sweep_.settings(), sweep_.variant_reader());
    base.weights = folder;  // and not its name on the hub
    leave_to_corpus(base, [&](const std::string& name) {
      return given.has(name == "lr" ? "lrs" : name == "warmup-updates" ? "warmups" : name);
    });
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    RunConfig& base = sweep_.base;
    const ConfigAndFlags given(base.config_file, flags);
    given.apply(sweep_.settings(), sweep_.variant_reader());
    if (base.resume && read_recorded_sweep(base.save_dir, sweep_))
      given.apply(sweep_.settings(), sweep_.variant_reader());
    base.take_objects(flags);
    base.weights = located(base.weights);
    if (const std::optional<StoredWeights> start = base.resume ? std::nullopt : start_of(base);
        start && start->origin() != nullptr)
      follow_pretrained(*start, given);
    for (const Setting& setting : sweep_.settings()) {
      if (flags.has(setting.name)) sweep_.override_variants(setting.name);
    }
    sweep_.refuse_one_loop(flags);
    base.engine.validate();

    SweepTable table;
    const std::unique_ptr<Cluster> cluster = Cluster::of(caller);
    with_threads(cluster->threads(base.engine.threads), [&] {
      SweepSetup setup(sweep_, *cluster);
      if (base.data.text.used() && cluster->leads()) announce_data(setup.first_config(), setup.data());
      caller.check_interrupt();
      table =
          setup.run(caller.defer_interrupts(), [&](const Cell& cell, const Summary& summary, double done) {
            note(fmt::format("{:3.0f}%  {}: {}", 100 * done, cell.name, kStatuses[summary.status]));
          });
    });
    if (!cluster->leads()) return {};
    const bool finished = length(table.cells) == table.planned;
    return {to_json(table), sweep_text(table), finished ? Outcome::Kind::done : Outcome::Kind::interrupted};
  }

  Sweep sweep_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace deepnet::tools
