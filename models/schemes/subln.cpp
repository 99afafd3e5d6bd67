#include <cmath>

#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// Magneto: Pre-Norm, with a second norm inside f and a gain γ that grows slowly with depth.
/// Cross-attention gets neither.
struct SubLn {
  static StackPlan plan(const Depth& depth) {
    double gamma_squared = std::log(depth.sublayers());
    if (depth.paired() && depth.stack == Stack::encoder)
      gamma_squared *= std::log(3 * depth.decoder_layers()) / 3;
    return {.beta = std::sqrt(gamma_squared), .final_norm = NormKind::layer};
  }

  explicit SubLn(Site& site) : norm(site.add_norm()) {
    if (site.place.block == Block::cross_attention) {
      site.value_gain = 1;
    } else {
      site.inner_norm = NormKind::layer;
    }
  }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, f(f.norm(norm, x)));
  }

  Norm norm;
};

}  // namespace

Scheme subln_scheme() {
  return make_scheme<SubLn>("subln", "x + f(LN(x)), with an LN inside f", "β is the paper's γ; a final LN",
                            "Magneto (torchscale)");
}

}  // namespace deepnet
