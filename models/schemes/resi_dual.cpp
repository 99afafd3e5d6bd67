#include "models/scheme.hpp"
#include "ops/elementary.hpp"

namespace deepnet {
namespace {

/// A Post-Norm stream x, and beside it a stream r that only adds up the branches, as Pre-Norm's does. The
/// sublayers read x, and their gradient comes back through r undiminished.
struct ResiDual {
  static StackPlan plan(const Depth& /*depth*/) { return {.final_norm = NormKind::layer, .streams = 2}; }

  explicit ResiDual(Site& site) : dim(site.depth.model.dim), norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> streams, Sublayer<T>& f) const {
    const Var<T> x = slice(streams, 1, 0, dim);
    const Var<T> u = f(x);
    // Both sums have one dropout mask. The observer is told of the last.
    const Var<T> r = f.add(1, slice(streams, 1, dim, dim), u);
    return concatenate(f.add_norm(norm, 1, x, u), r, 1);
  }

  template <Real T>
  Var<T> leave(Var<T> streams, const Norm& final_norm, const Pass<T>& pass) const {
    return residual<T>({slice(streams, 1, 0, dim), final_norm(slice(streams, 1, dim, dim), pass)});
  }

  Index dim;
  Norm norm;
};

}  // namespace

Scheme resi_dual_scheme() {
  return make_scheme<ResiDual>("resi-dual", "x ← LN(x + f(x)), r ← r + f(x)", "a stack gives x + LN(r)",
                               "Xie et al., arXiv 2304.14802");
}

}  // namespace deepnet
