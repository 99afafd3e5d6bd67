#pragma once

// The activations of today's models. relu and the exact gelu are in elementary.hpp.

#include "engine/tape.hpp"

namespace deepnet {

/// σ(x) = 1 / (1 + e⁻ˣ), on each element.
template <Real T>
Var<T> sigmoid(Var<T> x);

/// GPT's approximation of the GELU, on each element: ½x·(1 + tanh(√(2/π)·(x + 0.044715x³))).
template <Real T>
Var<T> gelu_tanh(Var<T> x);

/// g·σ(g)·u, where a row of x holds the gates g and then the values u.        [tokens, 2n] → [tokens, n]
template <Real T>
Var<T> swiglu(Var<T> x);

}  // namespace deepnet
