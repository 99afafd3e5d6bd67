#pragma once

// New models from the layers of a trained one.

#include "models/transformer.hpp"

namespace deepnet {

struct Rearranged {
  Transformer model;
  Weights<float> weights;
};

/// A model with no loops that computes what `looped` does in so many: each loop becomes layers of their own,
/// which start as copies. It is a UsageError if the scheme gives no such model.
Rearranged untie(const Transformer& looped, const Weights<float>& weights, Index loops);

/// The model that has only `layers` of `whole`, in that order, and perhaps some of them twice. They count the
/// encoder's first. The scheme's constants stay.
Transformer with_layers(const Transformer& whole, std::span<const Index> layers);

/// The weights for that model. It is a UsageError if a layer computes something else in its new place.
template <Real T>
Weights<T> weights_of_layers(const Transformer& whole, const Weights<T>& weights, const Transformer& model,
                             std::span<const Index> layers);

}  // namespace deepnet
