#pragma once

// What a stack reads and what it is scored on, laid out in a tape's memory.

#include "models/batch.hpp"

namespace deepnet::detail {

struct StackInput {
  std::span<const Token> tokens;
  std::span<const std::int32_t> positions;
  Offsets sentences;
  std::span<const std::uint32_t> row_keys{};  ///< for dropout
};

template <Real T>
StackInput encoder_input(Tape<T>& tape, const Sentences& sources, Range pairs);

/// Whether the decoder reads each source before its target, as it does when there is no encoder.
enum class Prompt { none, source };

/// bos, any prompt, and the target without its last token.
template <Real T>
StackInput decoder_input(Tape<T>& tape, const Batch& batch, Range pairs, Prompt prompt);

/// kUnscored for each token of any prompt, and the target.
template <Real T>
std::span<const Token> labels_of(Tape<T>& tape, const Batch& batch, Range pairs, Prompt prompt);

}  // namespace deepnet::detail
