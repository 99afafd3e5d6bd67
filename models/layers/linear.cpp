#include "models/layers/linear.hpp"

namespace deepnet {

Linear::Linear(const LayerBuilder& builder, Index in, Index out, std::initializer_list<Part> parts) {
  // Xavier's rule is applied to each part by itself, although the parts share one matrix.
  const double xavier = std::sqrt(2 / static_cast<double>(in + out));
  std::vector<TensorInfo> weights;
  std::vector<TensorInfo> biases;
  for (const Part& part : parts) {
    const LayerBuilder named = builder.child(part.name);
    weights.push_back(named.own(
        {.name = "weight", .shape = {out, in}, .deviation = part.gain * xavier, .role = part.role}));
    biases.push_back(
        named.own({.name = "bias", .shape = {out}, .role = Role::bias, .inert = part.inert_bias}));
  }
  weight_ = builder.layout.add(std::move(weights));
  bias_ = builder.layout.add(std::move(biases));
}

}  // namespace deepnet
