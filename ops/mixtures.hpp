#pragma once

// Sums of any number of tensors of one shape, for a scheme that reads earlier layers.

#include <memory>

#include "engine/tape.hpp"

namespace deepnet {

/// Σᵢ weights[i]·terms[i]
template <Real T>
Var<T> weighted_sum(Var<T> weights, std::span<const Var<T>> terms);

/// Σᵢ softmaxᵢ(query · vᵢ / rms(vᵢ)) vᵢ for each token.        query: [dim]   each source v: [tokens, dim]
template <Real T>
Var<T> attend_over_depth(Var<T> query, std::span<const Var<T>> sources, double epsilon = 1e-5);

/// The list with one more at its end. It lasts as long as the Vars made now.
template <Real T>
std::span<const Var<T>> followed_by(std::span<const Var<T>> list, Var<T> last) {
  const std::span<Var<T>> longer = last.tape().template scratch<Var<T>>(length(list) + 1);
  std::construct_at(std::to_address(std::uninitialized_copy(list.begin(), list.end(), longer.begin())), last);
  return longer;
}

}  // namespace deepnet
