#include <cmath>

#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// x ← LayerNorm(αx + f(x)), with f's value path drawn β times smaller.
struct DeepNorm {
  static constexpr std::array kOptions{"alpha", "beta"};

  static StackPlan published(const Depth& depth) {
    const double n = depth.encoder_layers();
    const double m = depth.decoder_layers();
    if (!depth.paired()) return {std::pow(2 * depth.layers(), 0.25), std::pow(8 * depth.layers(), -0.25)};
    if (depth.stack == Stack::decoder) return {std::pow(3 * m, 0.25), std::pow(12 * m, -0.25)};
    const double root = std::pow(std::pow(n, 4) * m, 1.0 / 16);
    return {0.81 * root, 0.87 / root};
  }
  static StackPlan plan(const Depth& depth) {
    const StackPlan paper = published(depth);
    return {.alpha = depth.model.alpha.value_or(paper.alpha),
            .beta = depth.model.beta.value_or(paper.beta),
            .has_update_bound = true};
  }

  explicit DeepNorm(Site& site) : alpha(site.plan.alpha), norm(site.add_norm()) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add_norm(norm, alpha, x, f(x));
  }

  double alpha;
  Norm norm;
};

}  // namespace

Scheme deepnorm_scheme() {
  return make_scheme<DeepNorm>(
      "deepnorm", "LN(αx + f(x))", "α and β follow from the depths; β scales V, O, fc1 and fc2",
      "Wang et al. 2022, arXiv 2203.00555",
      {{"grad_last", -0.5}, {"grad_first", -0.5}, {"norm_input", 0}, {"update_sgd", 0}});
}

}  // namespace deepnet
