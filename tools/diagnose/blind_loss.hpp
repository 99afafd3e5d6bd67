#pragma once

#include "models/batch.hpp"

namespace deepnet::tools {

/// What a guess at a target token may go by.
enum class Conditioning {
  none,
  position,
  position_and_prefix,  ///< also the three tokens before it
};

/// The loss on `held_out` of a model that never sees a source, and only counts tokens in the `seen` targets.
/// A translation model has no use for its source until it is below this.
double blind_loss(const Sentences& seen, const Sentences& held_out, Index vocab_size, Conditioning given);

}  // namespace deepnet::tools
