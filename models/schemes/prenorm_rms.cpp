#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// Pre-Norm as most language models have it: x ← x + f(RMSNorm(x)).
struct PreNormRms {
  static StackPlan plan(const Depth& /*depth*/) { return {.final_norm = NormKind::rms}; }

  explicit PreNormRms(Site& site) : norm(site.add_norm(NormKind::rms)) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, f(f.norm(norm, x)));
  }

  Norm norm;
};

}  // namespace

Scheme prenorm_rms_scheme() {
  return make_scheme<PreNormRms>("prenorm-rms", "x + f(RMSNorm(x))", "a final RMSNorm", "Llama 3");
}

}  // namespace deepnet
