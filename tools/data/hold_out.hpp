#pragma once

#include <vector>

#include "ops/fused.hpp"

namespace deepnet::tools {

/// Stored runs depend on it, so it must never change.
std::uint64_t hash_of(std::span<const Token> tokens);

struct HoldOutCandidate {
  std::uint64_t hash = 0;  ///< of what the model is given
  Index tokens = 0;
};

/// Which pairs of a corpus with no validation files are kept from training: a tenth, up to 1000 or until they
/// have `most_tokens`. They go by their hashes, so the seed has no say, and the copies of a source stay
/// together. None if there are too few.
std::vector<bool> choose_held_out(const std::vector<HoldOutCandidate>& pairs, Index most_tokens = 32'768);

}  // namespace deepnet::tools
