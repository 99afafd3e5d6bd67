#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// x ← x + RMSNorm(f(x)): the norm is on the branch's output, and Q and K have norms of their own.
struct Olmo2 {
  static StackPlan plan(const Depth& /*depth*/) { return {.final_norm = NormKind::rms}; }

  explicit Olmo2(Site& site) : norm(site.add_norm(NormKind::rms)) { site.query_key_norm = NormKind::rms; }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, f.norm(norm, f(x)));
  }

  Norm norm;
};

}  // namespace

Scheme olmo2_scheme() {
  return make_scheme<Olmo2>("olmo2", "x + RMSNorm(f(x))", "RMSNorms on Q and K; a final RMSNorm",
                            "OLMo 2, arXiv 2501.00656");
}

}  // namespace deepnet
