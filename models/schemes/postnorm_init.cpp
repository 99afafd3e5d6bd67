#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// Post-Norm with layer l's matrices drawn L − l + 1 times smaller. DeepNet's control: its gradients are
/// larger than Post-Norm's and yet it is stable, so their size is not what breaks Post-Norm.
struct PostNormInit {
  static StackPlan plan(const Depth& /*depth*/) { return {}; }

  explicit PostNormInit(Site& site) : norm(site.add_norm()) {
    site.value_gain = site.query_gain =
        1 / std::max(1.0, site.depth.layers() - static_cast<double>(site.place.layer));
  }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add_norm(norm, 1, x, f(x));
  }

  Norm norm;
};

}  // namespace

Scheme postnorm_init_scheme() {
  return make_scheme<PostNormInit>("postnorm-init", "LN(x + f(x))",
                                   "layer l's matrices start divided by L − l + 1",
                                   "Wang et al. 2022, arXiv 2203.00555");
}

}  // namespace deepnet
