#pragma once

#include "models/stack.hpp"
#include "models/transformer.hpp"

namespace deepnet::detail {

/// The tokens that a stack reads, in a tape's memory.
struct StackInput {
  std::span<const Token> tokens;
  std::span<const std::int32_t> positions;
  Offsets sentences;
  std::span<const std::uint32_t> row_keys{};
};

/// The inside of a Transformer, which training and decoding both run.
struct Network {
  Network(ModelConfig config, const Scheme& scheme);

  /// Puts each embedding matrix on the tape once, however often it is tied.
  template <Real T>
  struct Tables {
    Tables(const Network& network, const Pass<T>& pass);
    Var<T> encoder, decoder, output;
  };

  /// The encoder's output for some of `sources`. Leaves their offsets in `sentences`.
  template <Real T>
  Var<T> encode(const Pass<T>& pass, Var<T> table, const Sentences& sources, Range pairs,
                Offsets& sentences) const;

  /// Embeds the input and runs one stack over it. Fills in what `context` says of the input.
  template <Real T>
  Var<T> run(Stack stack, Var<T> table, const StackInput& input, Context<T> context) const;

  ModelConfig config;
  std::shared_ptr<const Layout> layout;
  std::vector<Place> places;
  Parameter encoder_table, decoder_table, output_table;
  std::optional<LayerStack> encoder, decoder;
};

}  // namespace deepnet::detail
