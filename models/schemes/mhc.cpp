#include <cmath>

#include "models/scheme.hpp"
#include "ops/activations.hpp"
#include "ops/elementary.hpp"
#include "ops/streams.hpp"

namespace deepnet {
namespace {

constexpr Index kStreams = 4;
constexpr Index kRounds = 20;

/// Manifold-constrained hyper-connections: H ← M H + post ⊗ f(RMSNorm(pre·H)) on four streams H. Each token
/// has its own pre, post and M. M is doubly stochastic, so a product of any number of them neither grows nor
/// shrinks H.
struct HyperConnections {
  /// g·zP + b, from some columns of zP.
  struct Logits {
    Logits(Site& site, const std::string& name, Index first, Index count, double bias)
        : first(first),
          count(count),
          g(site.add_tensor({.name = name + "_scale", .shape = {1}, .mean = 0.01})),
          b(site.add_tensor({.name = name + "_bias", .shape = {count}, .mean = bias, .deviation = 1})) {}

    template <Real T>
    Var<T> operator()(Var<T> zp, Sublayer<T>& f) const {
      return scale(slice(zp, 1, first, count), f.parameter(g)) + f.parameter(b);
    }

    Index first, count;
    Parameter g, b;
  };

  static StackPlan plan(const Depth& /*depth*/) { return {.final_norm = NormKind::rms, .streams = kStreams}; }

  // The paper gives no start for P or b. Ours are drawn, so that the streams differ, and b is centred where
  // pre is ¼, post is 1 and M is even. That centre is Pre-Norm.
  explicit HyperConnections(Site& site)
      : norm(site.add_norm(NormKind::rms)),
        p(site.add_tensor({.name = "mixing.weight",
                           .shape = {2 * kStreams + kStreams * kStreams, kStreams * site.depth.model.dim},
                           .deviation = 1 / std::sqrt(kStreams * site.depth.model.dim)})),
        pre(site, "mixing.pre", 0, kStreams, -std::log(kStreams - 1)),
        post(site, "mixing.post", kStreams, kStreams, 0),
        mix(site, "mixing.matrix", 2 * kStreams, kStreams * kStreams, 0) {}

  template <Real T>
  Var<T> connect(Var<T> h, Sublayer<T>& f) const {
    const Var<T> zp = linear(rms_norm(h, {}), f.parameter(p));  // [tokens, 24]
    const Var<T> m = sinkhorn(mix(zp, f), kStreams, kRounds);
    f.note_mixing(m);
    const Var<T> u = f(f.norm(norm, mix_streams(sigmoid(pre(zp, f)), h, kStreams)));  // [tokens, dim]
    return f.add(1, mix_streams(m, h, kStreams), mix_streams(sigmoid(post(zp, f)), u, 1), 2);
  }

  /// The paper gives no way back to one stream.
  template <Real T>
  Var<T> leave(Var<T> h, const Norm& final_norm, const Pass<T>& pass) const {
    return final_norm(mean_of_streams(h, kStreams), pass);
  }

  Norm norm;
  Parameter p;
  Logits pre, post, mix;
};

}  // namespace

Scheme mhc_scheme() {
  return make_scheme<HyperConnections>("mhc", "M H + post ⊗ f(RMSNorm(pre·H))",
                                       "four streams H; M is doubly stochastic",
                                       "Xie et al., arXiv 2512.24880");
}

}  // namespace deepnet
