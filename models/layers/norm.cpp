#include "models/layers/norm.hpp"

namespace deepnet {

Norm Norm::add(const LayerBuilder& builder, std::optional<NormKind> kind, Index width) {
  if (!kind) return {};
  Norm norm{.kind = *kind};
  norm.gain = builder.add({.name = "weight", .shape = {width}, .mean = 1, .role = Role::norm_gain});
  if (kind == NormKind::layer)
    norm.bias = builder.add({.name = "bias", .shape = {width}, .role = Role::norm_bias});
  return norm;
}

}  // namespace deepnet
