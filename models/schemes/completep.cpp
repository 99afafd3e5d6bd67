#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// x ← x + f(LayerNorm(x))/L: CompleteP's rule for depth, with a base depth of 1. The gradients in the layers
/// fall as 1/L, and Adam's epsilon follows them down.
struct CompleteP {
  static StackPlan plan(const Depth& depth) {
    return {.final_norm = NormKind::layer,
            .epsilon_factor = 1 / depth.layers(),
            .branch_scale = 1 / depth.layers()};
  }

  explicit CompleteP(Site& site) : branch_scale(site.plan.branch_scale), norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, f(f.norm(norm, x)), branch_scale);
  }

  double branch_scale;
  Norm norm;
};

}  // namespace

Scheme completep_scheme() {
  return make_scheme<CompleteP>(
      "completep", "x + f(LN(x))/L", "Adam's epsilon is over L; a final LN",
      "Dey et al. 2025, arXiv 2505.01618",
      {{"grad_last", -1}, {"grad_first", -1}, {"norm_input", 0}, {"update_adam", 0}, {"update_adam_all", 0}});
}

}  // namespace deepnet
