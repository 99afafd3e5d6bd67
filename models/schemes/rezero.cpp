#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// x ← x + a·f(x), with no norm. Each layer learns one a, from 0, so the stack starts as the identity.
struct ReZero {
  static StackPlan plan(const Depth& /*depth*/) { return {}; }

  explicit ReZero(Site& site) { site.share_scalar("residual_weight", 0); }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, scale(f(x), f.shared()));
  }
};

}  // namespace

Scheme rezero_scheme() {
  return make_scheme<ReZero>("rezero", "x + a·f(x)", "one learned a for each layer, from 0",
                             "Bachlechner et al. 2020");
}

}  // namespace deepnet
