#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// Pre-Norm in which all of a layer's sublayers read its input: x ← x + attention(LN(x)) + ffn(LN(x)).
struct PreNormParallel {
  static StackPlan plan(const Depth& /*depth*/) { return {.final_norm = NormKind::layer}; }

  explicit PreNormParallel(Site& site) : norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, f(f.norm(norm, f.layer_input())));
  }

  Norm norm;
};

}  // namespace

Scheme prenorm_parallel_scheme() {
  return make_scheme<PreNormParallel>("prenorm-parallel", "x + f(LN(the layer's input))", "a final LN",
                                      "GPT-NeoX, arXiv 2204.06745");
}

}  // namespace deepnet
