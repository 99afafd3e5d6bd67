#pragma once

// The activations of chosen layers for one sentence, and the loss's gradient with respect to them.

#include <variant>

#include "tools/store/snapshot.hpp"

namespace deepnet::tools {

/// Text, or token ids as in a batch file.
using Sentence = std::variant<std::string, std::vector<Index>>;

/// A batch of one. Text needs the vocabulary of a `stored` model, which may be null. With no `target`, a
/// translation model is given its own translation, and any other decoder, or a BERT, predicts `source`
/// itself.
Batch batch_of(const Transformer& model, const StoredModel* stored, const Sentence& source,
               const std::optional<Sentence>& target, const std::string& language);

/// A layer's name, such as "decoder.layers.3"; its position in the order they run, negative from the end; or
/// the name of a sublayer, such as "decoder.layers.3.self_attn".
using LayerChoice = std::variant<Index, std::string>;

struct Inspection {
  struct Output {
    Shape shape;  ///< [tokens, the width of all streams]
    std::vector<float> activation, gradient;
  };
  double loss = 0;
  std::vector<LayerChoice> layers;
  std::vector<Output> outputs;                 ///< for each of those
  std::map<Stack, std::vector<Token>> tokens;  ///< what each row of a stack has read
};

/// One forward and backward pass with no dropout. With no `layers`, it shows all.
Inspection inspect(const Transformer& model, const Weights<float>& weights, const Batch& batch,
                   const std::optional<std::vector<LayerChoice>>& layers);

}  // namespace deepnet::tools
