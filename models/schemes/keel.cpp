#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// x ← RMSNorm(αx + f(RMSNorm(x))), α being the number of sublayers. The first layer has no α, and its
/// self-attention no outer norm.
struct Keel {
  static StackPlan plan(const Depth& depth) { return {.alpha = depth.sublayers()}; }

  explicit Keel(Site& site)
      : alpha(site.place.layer == 0 ? 1 : site.plan.alpha), inner(site.add_norm(NormKind::rms)) {
    if (site.place.layer > 0 || site.place.block != Block::self_attention)
      outer = site.add_norm(NormKind::rms, "_outer");
  }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add_norm(outer, alpha, x, f(f.norm(inner, x)));
  }

  double alpha;
  Norm inner;
  Norm outer;
};

}  // namespace

Scheme keel_scheme() {
  return make_scheme<Keel>("keel", "RMSNorm(αx + f(RMSNorm(x)))",
                           "α is the stack's sublayers, and 1 in the first layer", "arXiv 2601.19895");
}

}  // namespace deepnet
