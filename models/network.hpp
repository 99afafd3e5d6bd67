#pragma once

#include "models/layers/output.hpp"
#include "models/stack.hpp"
#include "models/stack_input.hpp"
#include "models/transformer.hpp"

namespace deepnet::detail {

/// The encoder or the decoder: an embedding, and the layers above it.
struct Tower {
  Tower(Layout& layout, std::vector<Place>& places, const Scheme& scheme, const Depth& depth, Parameter tied);

  /// Fills in what `context` says of the input. `tied` is from Network::tied_table.
  template <Real T>
  Var<T> operator()(const StackInput& input, Context<T> context, Var<T> tied) const;

  Stack stack;
  const ModelConfig& config;  ///< the Network's
  Index first_tensor;         ///< in the layout
  Embedding embedding;
  LayerStack layers;
};

/// The inside of a Transformer, which training and decoding both run.
struct Network {
  Network(ModelConfig model, Scheme wiring);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  /// Puts the tied table on the tape, once for all its users. Empty if the embeddings are not tied.
  template <Real T>
  Var<T> tied_table(const Pass<T>& pass) const {
    require(pass.weights.layout() == layout, "these weights belong to another model");
    return pass[tied];
  }
  /// A context whose memory is the encoder's output for some of `sources`; without an encoder, it has none.
  template <Real T>
  Context<T> encode(const Pass<T>& pass, const Sentences& sources, Range pairs, Var<T> tied_table) const {
    Context<T> context{pass};
    if (!encoder) return context;
    const StackInput input = encoder_input(pass.tape, sources, pairs);
    context.memory = (*encoder)(input, context, tied_table);
    context.memory_sentences = input.sentences;
    return context;
  }
  /// The last stack's output for some pairs of a batch.
  template <Real T>
  Var<T> features(const Pass<T>& pass, const Batch& batch, Range pairs, Var<T> tied_table) const;

  Prompt prompt() const { return encoder ? Prompt::none : Prompt::source; }
  /// The side of the model that one of the layout's tensors is on.
  Stack stack_of(Index tensor) const {
    return decoder && tensor >= decoder->first_tensor ? Stack::decoder : Stack::encoder;
  }

  ModelConfig config;
  Scheme scheme;
  std::shared_ptr<const Layout> layout;
  std::vector<Place> places;
  std::optional<Tower> encoder, decoder;
  std::optional<Output> output;  ///< always there, but built after the others
  Parameter tied;
  bool reads_updates = false;
  std::optional<double> fingerprint;
};

}  // namespace deepnet::detail
