#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// x ← x + f(LayerNorm(x)). The stream grows with depth, so one more norm ends the stack.
struct PreNorm {
  static StackPlan plan(const Depth& /*depth*/) { return {.final_norm = NormKind::layer}; }

  explicit PreNorm(Site& site) : norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, f(f.norm(norm, x)));
  }

  Norm norm;
};

}  // namespace

Scheme prenorm_scheme() {
  return make_scheme<PreNorm>("prenorm", "x + f(LN(x))", "a final LN", "Xiong et al. 2020, arXiv 2002.04745",
                              {{"grad_last", -0.5}, {"norm_input", 0.5}});
}

}  // namespace deepnet
