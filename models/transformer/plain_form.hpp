#pragma once

#include "models/transformer.hpp"

namespace deepnet {

/// A sublayer that is wired in one of the two classic ways, whatever its scheme is called.
struct PlainForm {
  enum class Placement {
    post,  ///< norm(skip_scale·x + branch_scale·f(x))
    pre,   ///< skip_scale·x + branch_scale·f(norm(x))
  };
  Placement placement = Placement::post;
  NormKind norm = NormKind::layer;
  double skip_scale = 1;
  double branch_scale = 1;
};

/// Watches the scheme wire one of the model's sublayers. Empty if it does anything else.
std::optional<PlainForm> plain_form(const Transformer& model, const Weights<float>& weights, Place place);

}  // namespace deepnet
