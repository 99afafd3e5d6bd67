#pragma once

// For a scheme with several streams. They lie side by side in one Var, of [tokens, streams·dim].

#include "engine/tape.hpp"

namespace deepnet {

/// yᵢ = Σⱼ wᵢⱼ·xⱼ, with a matrix w of each token's own.
/// w: [tokens, outputs·inputs]   x: [tokens, inputs·dim]  →  [tokens, outputs·dim]
template <Real T>
Var<T> mix_streams(Var<T> w, Var<T> x, Index inputs);

/// [tokens, dim] → [tokens, streams·dim]
template <Real T>
Var<T> copy_to_streams(Var<T> x, Index streams);
/// [tokens, streams·dim] → [tokens, dim]
template <Real T>
Var<T> mean_of_streams(Var<T> x, Index streams);

/// Sinkhorn and Knopp's way to a doubly stochastic matrix. Each row of `logits` is an n×n matrix: this takes
/// its exponential, and then in each round scales its columns, and then its rows, to sum to 1.
template <Real T>
Var<T> sinkhorn(Var<T> logits, Index n, Index rounds);

}  // namespace deepnet
