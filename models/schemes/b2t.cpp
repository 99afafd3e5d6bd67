#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// Post-Norm, but a layer's input also goes straight to its last norm, past the norms inside the layer.
/// This is the paper's form; its authors' later code also scales the matrices by L^−½.
struct BottomToTop {
  static StackPlan plan(const Depth& /*depth*/) { return {}; }

  explicit BottomToTop(Site& site) : last(site.place.block == Block::feed_forward), norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    const Var<T> skip = last ? residual<T>({f.layer_input(), x}) : x;
    return f.add_norm(norm, 1, skip, f(x));
  }

  bool last;
  Norm norm;
};

}  // namespace

Scheme b2t_scheme() {
  return make_scheme<BottomToTop>("b2t", "LN(x + f(x)), last LN(x₀ + x + f(x))", "x₀ is the layer's input",
                                  "Takase et al., arXiv 2206.00330");
}

}  // namespace deepnet
