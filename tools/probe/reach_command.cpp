#include <numeric>

#include "engine/division.hpp"
#include "models/measure/answers.hpp"
#include "tools/config/command.hpp"
#include "tools/data/cups.hpp"
#include "tools/io/progress.hpp"
#include "tools/io/table.hpp"
#include "tools/io/text.hpp"
#include "tools/probe/reach.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {
namespace {

/// From the first swap to the last, as darker blocks where more answers are right.
std::string shaded(const std::vector<double>& right) {
  const Index width = std::min<Index>(50, length(right));
  std::string text;
  for (Index i = 0; i < width; ++i) {
    const auto first = right.begin() + length(right) * i / width;
    const auto last = right.begin() + length(right) * (i + 1) / width;
    const double share = std::accumulate(first, last, 0.0) / static_cast<double>(last - first);
    text += share >= AnswerCounts::kFollowed ? "█" : share >= 0.5 ? "▒" : "·";
  }
  return text;
}

std::string reach_text(const Json& json) {
  const Json& layers = json["layers"];
  const Index swaps = json["swaps"];
  Table table("rrrl", {"layers", "reach", "stream RMS", "right answers, from the first swap to the last"});
  const Index stride = divided_up(length(layers), Index{12});
  for (Index i = (length(layers) - 1) % stride; i < length(layers); i += stride) {
    const Json& layer = layers[i];
    table.add({to_text(layer["depth"]), to_text(layer["reach"]), norm_text(number_at(layer, "stream_rms")),
               shaded(layer["right"])});
  }
  return fmt::format(
      "{}{} follows {} of {} swaps with {} layers: up to there, each answer is right in {:.0f}% of {} games "
      "or more.\n"
      "Of the answers to the last {} swaps, {:.1f}% are right. Chance is {}%.\n",
      table.text("  "), json["model"]["scheme"].get<std::string>(), to_text(json["reach"]), swaps,
      to_text(layers.back()["depth"]), 100 * AnswerCounts::kFollowed, to_text(json["games"]),
      divided_up(swaps, Index{10}), 100 * number_at(json, "last_tenth"), 100 / kCups);
}

class ReachCommand final : public Command {
  About about() const override {
    return {"reach", "Play fresh games of cups, and show how far each layer of a run has followed the ball",
            "deepnet reach runs/cups --swaps 1000 --loops 1200"};
  }
  Settings settings() override {
    return concat({{{"RUN", &run_, "A run on the task cups, with no decoder"}},
                   request_.settings(),
                   {snapshot_setting(snapshot_),
                    {"threads", &threads_, "Threads to use; 0 uses every core"},
                    json_switch()}});
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    const std::shared_ptr<const File> in_memory = flags.model("RUN");
    require<UsageError>(!run_.empty() || in_memory, "reach needs a RUN: a run folder or a snapshot");
    require_within("threads", threads_, 0, 1024);
    Progress progress(caller);
    progress.stage("playing");
    const Snapshot snapshot(in_memory ? TensorReader(in_memory->duplicate())
                                      : TensorReader(find_snapshot(run_, snapshot_)));
    const Transformer model(snapshot.config.model, flags.schemes.find(snapshot.config.model.scheme));
    require_room_for_weights(model);
    Json json;
    with_threads(static_cast<int>(threads_), [&] {
      const Weights<float> weights = weights_in<float>(snapshot.file, model);
      json = measure_reach({snapshot.config, snapshot.vocabulary, model, weights}, request_);
    });
    progress.stage("");
    return {json, reach_text(json)};
  }

  std::string run_;
  ReachRequest request_;
  std::optional<SnapshotKind> snapshot_;
  Index threads_ = 0;
};

}  // namespace

std::unique_ptr<Command> reach_command() { return std::make_unique<ReachCommand>(); }

}  // namespace deepnet::tools
