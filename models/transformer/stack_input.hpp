#pragma once

// What a stack reads and what it is scored on, laid out in a tape's memory.

#include <limits>

#include "models/batch.hpp"

namespace deepnet {

struct StackInput {
  std::span<const Token> tokens;
  std::span<const std::int32_t> positions;
  Offsets sentences;
  std::span<const std::uint32_t> row_keys{};  ///< for dropout
};

/// Lays out sentences on the tape; `write(pair, to)` copies one there, and `size(pair)` gives its length.
template <Real T, typename Size, typename Write>
StackInput lay_out(Tape<T>& tape, Range pairs, Size size, Write write) {
  const auto offsets = tape.template scratch<std::int32_t>(pairs.size() + 1);
  offsets[0] = 0;
  for (Index i = 0; i < pairs.size(); ++i) {
    const Index end = offsets[i] + size(pairs.first + i);
    require(end <= std::numeric_limits<std::int32_t>::max(), "the batch has too many tokens");
    offsets[i + 1] = static_cast<std::int32_t>(end);
  }
  const auto tokens = tape.template scratch<Token>(offsets.back());
  const auto positions = tape.template scratch<std::int32_t>(offsets.back());
  const auto row_keys = tape.template scratch<std::uint32_t>(offsets.back());
  for (Index i = 0; i < pairs.size(); ++i) {
    write(pairs.first + i, tokens.data() + offsets[i]);
    const Key sentence(pairs.first + i);
    for (std::int32_t row = offsets[i]; row < offsets[i + 1]; ++row) {
      positions[row] = row - offsets[i];
      row_keys[row] = static_cast<std::uint32_t>(sentence.fold(positions[row]).bits());
    }
  }
  return {tokens, positions, offsets, row_keys};
}

/// Whether the decoder reads each source before its target, as it does when there is no encoder.
enum class Prompt { none, source };

inline std::span<const Token> prompt_of(const Batch& batch, Index pair, Prompt prompt) {
  return prompt == Prompt::source ? batch.source[pair] : std::span<const Token>();
}

template <Real T>
StackInput encoder_input(Tape<T>& tape, const Sentences& sources, Range pairs) {
  const auto size = [&](Index i) { return length(sources[i]); };
  return lay_out(tape, pairs, size, [&](Index i, Token* to) {
    require(!sources[i].empty(), "source {} is empty", i);
    std::ranges::copy(sources[i], to);
  });
}

/// bos, any prompt, and the target without its last token; or a verbatim prompt and target.
template <Real T>
StackInput decoder_input(Tape<T>& tape, const Batch& batch, Range pairs, Prompt prompt) {
  const auto size = [&](Index i) { return length(prompt_of(batch, i, prompt)) + length(batch.target[i]); };
  return lay_out(tape, pairs, size, [&](Index i, Token* to) {
    if (!batch.verbatim) *to++ = kBos;
    to = std::ranges::copy(prompt_of(batch, i, prompt), to).out;
    std::copy(batch.target[i].begin(), batch.target[i].end() - (batch.verbatim ? 0 : 1), to);
  });
}

/// kUnscored for each token of any prompt, and the target. Nothing follows a verbatim target's last token.
template <Real T>
std::span<const Token> labels_of(Tape<T>& tape, const Batch& batch, Range pairs, Prompt prompt) {
  const auto tokens_in = [&](const Sentences& side) {
    return side.start(pairs.last) - side.start(pairs.first);
  };
  const Index prompted = prompt == Prompt::source ? tokens_in(batch.source) : 0;
  const std::span<Token> labels = tape.template scratch<Token>(prompted + tokens_in(batch.target));
  Token* to = labels.data();
  for (Index i = pairs.first; i < pairs.last; ++i) {
    to = std::fill_n(to, prompt_of(batch, i, prompt).size(), kUnscored);
    to = std::ranges::copy(batch.target[i].subspan(batch.verbatim ? 1 : 0), to).out;
    if (batch.verbatim) *to++ = kUnscored;
  }
  return labels;
}

}  // namespace deepnet
