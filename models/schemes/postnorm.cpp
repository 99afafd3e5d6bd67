#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// The original Transformer: x ← LayerNorm(x + f(x)).
struct PostNorm {
  static StackPlan plan(const Depth& /*depth*/) { return {.has_update_bound = true}; }

  explicit PostNorm(Site& site) : norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add_norm(norm, 1, x, f(x));
  }

  Norm norm;
};

}  // namespace

Scheme postnorm_scheme() {
  return make_scheme<PostNorm>("postnorm", "LN(x + f(x))", "none", "Vaswani et al. 2017",
                               {{"grad_last", 0}, {"norm_input", 0}, {"update_sgd", 1}});
}

}  // namespace deepnet
