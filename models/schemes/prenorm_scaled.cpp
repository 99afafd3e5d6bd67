#include <cmath>

#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// Pre-Norm with f's value path drawn √S times smaller, so that the stream does not grow with depth.
/// GPT-2 does this to O and fc2 alone.
struct PreNormScaled {
  static StackPlan plan(const Depth& depth) {
    return {.beta = 1 / std::sqrt(depth.sublayers()), .final_norm = NormKind::layer};
  }

  explicit PreNormScaled(Site& site) : norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, f(f.norm(norm, x)));
  }

  Norm norm;
};

}  // namespace

Scheme prenorm_scaled_scheme() {
  return make_scheme<PreNormScaled>(
      "prenorm-scaled", "x + f(LN(x))", "β = 1/√S scales V, O, fc1 and fc2; a final LN",
      "after GPT-2, Radford et al. 2019", {{"grad_last", -0.5}, {"norm_input", 0}});
}

}  // namespace deepnet
