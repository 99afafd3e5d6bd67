#pragma once

#include "models/layers/builder.hpp"
#include "models/layers/kinds.hpp"
#include "ops/activations.hpp"
#include "ops/elementary.hpp"
#include "ops/fused.hpp"

namespace deepnet {

/// y = x Wᵀ + b. W starts at `gain` times Xavier's deviation, √(2 / (in + out)), and b at zero.
class Linear {
 public:
  Linear(const LayerBuilder& builder, Index in, Index out, Role role = Role::none, double gain = 1)
      : Linear(builder, in, out, {Part{.name = "", .role = role, .gain = gain}}) {}

  struct Part {
    const char* name;
    Role role;
    double gain;
    bool inert_bias = false;  ///< as in TensorInfo::inert
    Index out = 0;            ///< its columns, if they are not as many as the others'
  };
  /// Several maps of one input in one product, as Q, K and V are. Each part has `out` columns of the result.
  Linear(const LayerBuilder& builder, Index in, Index out, std::initializer_list<Part> parts) {
    require<UsageError>(in > 0 && out > 0, "{} cannot map {} features to {}", builder.name, in, out);
    std::vector<TensorInfo> weights;
    std::vector<TensorInfo> biases;
    for (const Part& part : parts) {
      // Xavier's rule is applied to each part by itself, although the parts share one matrix.
      const Index rows = part.out > 0 ? part.out : out;
      const double xavier = std::sqrt(2 / static_cast<double>(in + rows));
      const LayerBuilder named = builder.child(part.name);
      weights.push_back(named.own(
          {.name = "weight", .shape = {rows, in}, .deviation = part.gain * xavier, .role = part.role}));
      biases.push_back(
          named.own({.name = "bias", .shape = {rows}, .role = Role::bias, .inert = part.inert_bias}));
    }
    weight_ = builder.layout.add(std::move(weights));
    if (builder.biases) bias_ = builder.layout.add(std::move(biases));
  }

  template <Real T>
  Var<T> operator()(Var<T> x, const Pass<T>& pass) const {
    const Var<T> w = pass.once(weight_);
    return linear(x, w, pass.once(bias_));
  }
  /// activation(y). SwiGLU halves the columns.
  template <Real T>
  Var<T> operator()(Var<T> x, const Pass<T>& pass, Activation activation) const {
    if (activation == Activation::gelu) return gelu((*this)(x, pass));
    if (activation == Activation::gelu_tanh) return gelu_tanh((*this)(x, pass));
    if (activation == Activation::swiglu) return swiglu((*this)(x, pass));
    const Var<T> w = pass.once(weight_);
    return linear_relu(x, w, pass.once(bias_));
  }

 private:
  Parameter weight_, bias_;
};

}  // namespace deepnet
