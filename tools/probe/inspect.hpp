#pragma once

// The activations of chosen layers for one sentence, and the loss's gradient with respect to them.

#include <variant>

#include "tools/store/snapshot.hpp"

namespace deepnet::tools {

/// Text, or token ids as in a batch file.
using Sentence = std::variant<std::string, std::vector<Index>>;

/// A batch of one. Text needs the vocabulary of a `stored` model, which may be null. With no `target`, a
/// translation model is given its own translation, and any other decoder predicts `source` itself.
Batch batch_of(const Transformer& model, const StoredModel* stored, const Sentence& source,
               const std::optional<Sentence>& target, const std::string& language);

/// The name of each layer, such as "decoder.layers.3", in the order they run.
std::vector<std::string> layer_names(const Transformer& model);

/// A position in layer_names(), negative from the end; one of those names; or the name of a sublayer, such
/// as "decoder.layers.3.self_attn".
using LayerChoice = std::variant<Index, std::string>;

struct Inspection {
  struct Output {
    Shape shape;  ///< [tokens, the width of all streams]
    std::vector<float> activation, gradient;
  };
  double loss = 0;
  std::vector<Output> outputs;                 ///< for each choice
  std::map<Stack, std::vector<Token>> tokens;  ///< what each row of a stack has read
};

/// One forward and backward pass with no dropout.
Inspection inspect(const Transformer& model, const Weights<float>& weights, const Batch& batch,
                   const std::vector<LayerChoice>& layers);

}  // namespace deepnet::tools
