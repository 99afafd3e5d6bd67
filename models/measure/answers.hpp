#pragma once

// Where a model with no decoder is right: at which positions, and after which layers.

#include "models/transformer.hpp"

namespace deepnet {

/// Right answers and all answers, by position.
struct AnswerCounts {
  /// The share that must be right at a position for it to count as followed.
  static constexpr double kFollowed = 0.9;
  std::vector<Index> right, asked;

  void add(Index position, bool is_right);
  AnswerCounts& operator+=(const AnswerCounts& other);
  /// The share that is right at some positions.
  double accuracy(Range positions) const;
  /// The last position of the unbroken run of followed ones from the start; 0 if there is none.
  Index reach() const;
};

/// What the model would answer if it ended after one layer.
struct LayerAnswers {
  Index layer = 0;  ///< from 0, counted on through the loops
  double stream_rms = 0;
  AnswerCounts counts{};
  std::vector<Token> to_first{};  ///< the answers to the first sentence
};

/// For up to `most_layers` evenly spaced layers, among them the last. It leaves out each sentence's eos.
std::vector<LayerAnswers> answers_by_layer(const Transformer& model, const Weights<float>& weights,
                                           const Batch& batch, Index most_layers);

}  // namespace deepnet
