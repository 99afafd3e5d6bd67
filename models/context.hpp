#pragma once

#include "models/scheme.hpp"

namespace deepnet::detail {

/// The keys and values that decoding has seen, so that each step feeds one new token for each hypothesis.
template <Real T>
struct DecoderCache {
  /// For each sublayer, rows of a key followed by its value: the tokens so far, or the encoder's output.
  std::vector<std::vector<T>> rows;
  /// [hypotheses, steps]: the rows that hold each hypothesis's tokens, this step's included. Reordering a
  /// beam moves these numbers, and never the keys and values.
  View<const std::int32_t> history;
};

/// What the layers of one stack need to know besides their input.
template <Real T>
struct Context {
  Pass<T> pass;
  Offsets sentences;
  bool causal = false;
  double dropout_rate = 0;
  std::span<const std::uint32_t> row_keys{};
  Var<T> memory{};  ///< the encoder's output
  Offsets memory_sentences{};
  DecoderCache<T>* cache = nullptr;

  /// The mask at one place in the model.
  Dropout dropout(Index site) const {
    return pass.dropout_key ? Dropout{dropout_rate, pass.dropout_key->fold(site), row_keys} : Dropout{};
  }
  /// norm(sum), or just x if there is no norm.
  Var<T> normalise(const Norm& norm, const ResidualSum<T>& sum, double* input_squares = nullptr) const {
    if (!norm) return sum.branch;
    const Var<T> gain = pass[norm.gain];
    return residual_norm(sum, norm.kind, gain, pass[norm.bias], input_squares);
  }
};

}  // namespace deepnet::detail
