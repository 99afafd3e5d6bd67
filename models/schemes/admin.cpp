#include <cmath>

#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// x ← LayerNorm(ω ∘ x + f(x)) with a learned ω. It starts at admin-torch's closed form, where the paper
/// profiles a first batch.
struct Admin {
  static StackPlan plan(const Depth& depth) {
    const double n = depth.sublayers();
    return {.alpha = std::sqrt((n + 1) / std::log(n + 1) - 1)};
  }

  explicit Admin(Site& site) : omega(site.add_vector("omega", site.plan.alpha)), norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    const Var<T> skip = scale(x, f.parameter(omega));
    return f.add_norm(norm, 1, skip, f(x));
  }

  Parameter omega;
  Norm norm;
};

}  // namespace

Scheme admin_scheme() {
  return make_scheme<Admin>("admin", "LN(ω⊙x + f(x))", "ω is learned, from α",
                            "Liu et al. 2020, arXiv 2004.08249");
}

}  // namespace deepnet
