#pragma once

#include "models/layers/builder.hpp"
#include "ops/fused.hpp"

namespace deepnet {

/// LayerNorm, (x − mean) / σ · gain + bias, or RMSNorm, x / rms · gain, over each token's features.
/// A default-constructed Norm is absent, and passes its input on as it is.
struct Norm {
  NormKind kind = NormKind::layer;
  Parameter gain{};
  Parameter bias{};
  double epsilon = 1e-5;  ///< added to the variance

  /// Adds NAME.weight, which starts at 1, and for a LayerNorm NAME.bias. With no `kind`, the Norm is absent.
  static Norm add(const LayerBuilder& builder, std::optional<NormKind> kind, Index width) {
    if (!kind) return {};
    Norm norm{.kind = *kind, .epsilon = builder.norm_epsilon};
    norm.gain = builder.add({.name = "weight", .shape = {width}, .mean = 1, .role = Role::norm_gain});
    if (kind == NormKind::layer && builder.biases)
      norm.bias = builder.add({.name = "bias", .shape = {width}, .role = Role::norm_bias});
    return norm;
  }
  explicit operator bool() const { return static_cast<bool>(gain); }

  template <Real T>
  Var<T> operator()(Var<T> x, const Pass<T>& pass) const {
    return gain ? of_sum<T>({.branch = x}, pass) : x;
  }
  /// norm(sum), in one pass. `input_squares` is as in residual_norm.
  template <Real T>
  Var<T> of_sum(const ResidualSum<T>& sum, const Pass<T>& pass, double* input_squares = nullptr) const {
    if (!gain) return residual(sum);
    const Var<T> gains = pass.once(gain);
    return residual_norm(sum, kind, gains, pass.once(bias), input_squares, epsilon);
  }
};

}  // namespace deepnet
