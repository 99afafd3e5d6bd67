#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// x ← LayerNorm(αx + f(x)), with constants for Adam. Adam moves every parameter by about the rate, and the
/// effects of the S sublayers add up, so each must count for about 1/S. docs/depth-laws.md derives it.
struct DeepNormAdam {
  static StackPlan plan(const Depth& depth) {
    const double alpha = depth.sublayers() / 2;
    // α shrinks the effect of f, but not of the norms, which are on the main path: their rate must do that.
    // It also shrinks f's gradients, and epsilon follows them down.
    return {.alpha = alpha, .norm_rate_factor = 1 / depth.layers(), .epsilon_factor = 1 / alpha};
  }

  explicit DeepNormAdam(Site& site) : alpha(site.plan.alpha), norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add_norm(norm, alpha, x, f(x));
  }

  double alpha;
  Norm norm;
};

}  // namespace

Scheme deepnorm_adam_scheme() {
  return make_scheme<DeepNormAdam>(
      "deepnorm-adam", "LN(αx + f(x))",
      "α = S/2; the norms move at 1/L of the rate; Adam's epsilon is over α",
      "ours, from Keel's α and CompleteP's rule",
      {{"grad_last", -1}, {"grad_first", -1}, {"norm_input", 0}, {"update_adam", 0}, {"update_adam_all", 0}});
}

}  // namespace deepnet
