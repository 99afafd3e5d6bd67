#pragma once

// The choices that a layer and a ModelConfig both name.

namespace deepnet {

enum class Activation { relu, gelu, gelu_tanh, swiglu };

/// How a model knows where a token is. Rotary positions act in the self-attention, and not on the input.
enum class Positions { sinusoidal, learned, rotary };

}  // namespace deepnet
