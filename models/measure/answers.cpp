#include "models/measure/answers.hpp"

#include <mutex>
#include <numeric>

#include "engine/division.hpp"
#include "engine/threads.hpp"
#include "models/training/held_out_loss.hpp"
#include "models/transformer/parts.hpp"
#include "ops/kernels/kernels.hpp"

namespace deepnet {
namespace {

/// Reads the answers to some pairs out of the chosen layers, as they run.
class AnswerReader final : public Observer<float> {
 public:
  AnswerReader(const Transformer& model, const Pass<float>& pass, const Batch& batch, Range pairs,
               std::vector<LayerAnswers> chosen)
      : layers(std::move(chosen)),
        squares(layers.size()),
        parts_(model.parts()),
        pass_(pass),
        batch_(batch),
        pairs_(pairs) {}

  void see(const Observation<float>& /*observation*/) override {}
  void see_forward(Place place, Var<float> output, std::span<const Var<float>> earlier) override {
    if (place.layer != layers.at(next_).layer) return;
    const Scope<float> temporary(pass_.tape);
    const Var<float> features = parts_.encoder.value().output_from(output, earlier, pass_);
    const View<const float> logits =
        parts_.output.value().logits(features, pass_, parts_.tied_table(pass_)).value();
    for (Index pair = pairs_.first; pair < pairs_.last; ++pair) {
      const std::span<const Token> target = batch_.target[pair];
      for (Index position = 0; position + 1 < length(target); ++position) {
        const float* row =
            logits.row(batch_.target.start(pair) - batch_.target.start(pairs_.first) + position);
        const float* best = std::max_element(row + kUnk, row + logits.cols());
        layers[next_].counts.add(position, best - row == target[position] && std::isfinite(*best));
        if (pair == 0) layers[next_].to_first.push_back(static_cast<Token>(best - row));
      }
    }
    squares[next_++] = static_cast<double>(kernels::sum_of_squares<float>(output.value())) /
                       static_cast<double>(output.cols());
  }

  std::vector<LayerAnswers> layers;
  std::vector<double> squares;  ///< of each layer's tokens, as means over their features

 private:
  const Transformer::Parts& parts_;
  Pass<float> pass_;
  const Batch& batch_;
  Range pairs_;
  Index next_ = 0;
};

}  // namespace

void AnswerCounts::add(Index position, bool is_right) {
  if (position >= length(asked)) {
    right.resize(position + 1);
    asked.resize(position + 1);
  }
  right[position] += is_right ? 1 : 0;
  ++asked[position];
}

AnswerCounts& AnswerCounts::operator+=(const AnswerCounts& other) {
  right.resize(std::max(right.size(), other.right.size()));
  asked.resize(right.size());
  std::ranges::transform(other.right, right, right.begin(), std::plus());
  std::ranges::transform(other.asked, asked, asked.begin(), std::plus());
  return *this;
}

double AnswerCounts::accuracy(Range positions) const {
  const auto total = [&](const std::vector<Index>& counts) {
    return static_cast<double>(
        std::accumulate(counts.begin() + positions.first, counts.begin() + positions.last, Index{0}));
  };
  return total(right) / total(asked);
}

Index AnswerCounts::reach() const {
  Index followed = 0;
  while (followed < length(asked) && accuracy({followed, followed + 1}) >= kFollowed) ++followed;
  return std::max<Index>(followed - 1, 0);
}

std::vector<LayerAnswers> answers_by_layer(const Transformer& model, const Weights<float>& weights,
                                           const Batch& batch, Index most_layers) {
  require<UsageError>(model.config().decoder_layers == 0,
                      "only a model with no decoder answers at each position");
  require(most_layers > 0 && batch.size() > 0, "answers_by_layer needs a layer and a pair");
  const Index depth = model.config().encoder_layers * model.loops_for(batch);
  const Index stride = divided_up(depth, most_layers);
  std::vector<LayerAnswers> chosen;
  for (Index layer = (depth - 1) % stride; layer < depth; layer += stride) chosen.push_back({layer});

  const std::vector<Range> parts = small_parts_of(batch);
  std::vector<LayerAnswers> all = chosen;
  std::vector<std::vector<double>> squares(parts.size());
  std::mutex adding;
  parallel_for(length(parts), [&](Index part) {
    Tape<float> tape;
    const Scope<float> inference(tape, Recording::off);
    const Range pairs = parts[part];
    AnswerReader reader(model, {tape, weights}, batch, pairs, chosen);
    model.loss<float>({.tape = tape, .weights = weights, .observer = &reader}, batch, {.pairs = pairs});
    squares[part] = reader.squares;
    const std::lock_guard lock(adding);
    for (std::size_t i = 0; i < all.size(); ++i) {
      all[i].counts += reader.layers[i].counts;
      if (part == 0) all[i].to_first = reader.layers[i].to_first;
    }
  });
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const std::vector<double>& part : squares) all[i].stream_rms += part[i];
    all[i].stream_rms = std::sqrt(all[i].stream_rms / static_cast<double>(batch.source.tokens().size()));
  }
  return all;
}

}  // namespace deepnet
