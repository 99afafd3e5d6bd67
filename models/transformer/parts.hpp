#pragma once

#include "models/layers/output.hpp"
#include "models/transformer.hpp"
#include "models/transformer/stack.hpp"

namespace deepnet {

struct Transformer::Parts {
  ModelConfig config;
  Scheme scheme;
  std::shared_ptr<const Layout> layout;
  std::vector<Place> places;
  std::optional<LayerStack> encoder, decoder;
  std::optional<Output> output;  ///< always there, but built after the others
  Parameter tied;                ///< the one table, if the embeddings are tied

  /// Puts that table on the tape, once for all its users.
  template <Real T>
  Var<T> tied_table(const Pass<T>& pass) const {
    require(pass.weights.layout() == layout, "these weights belong to another model");
    return pass[tied];
  }
  /// A context whose memory is the encoder's output for some of `sources`; without an encoder, it has none.
  template <Real T>
  StackContext<T> encode(const Pass<T>& pass, const Sentences& sources, Range pairs, Var<T> tied_table,
                         Index loops) const;
  /// The loss, if `x` is the last stack's output for the options' pairs.
  template <Real T>
  Var<T> output_loss(Var<T> x, const Batch& batch, const Pass<T>& pass, const LossOptions& options,
                     Var<T> tied_table) const;

  const std::optional<LayerStack>& stack(Stack side) const {
    return side == Stack::encoder ? encoder : decoder;
  }
  Prompt prompt() const { return encoder ? Prompt::none : Prompt::source; }
  /// The side of the model that one of the layout's tensors is on.
  Stack stack_of(Index tensor) const {
    return decoder && tensor >= decoder->first_tensor() ? Stack::decoder : Stack::encoder;
  }
};

}  // namespace deepnet
