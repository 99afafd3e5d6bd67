#include "engine/division.hpp"
#include "models/scheme.hpp"
#include "ops/mixtures.hpp"

namespace deepnet {
namespace {

/// Block Attention Residuals. The layers form blocks, and the stream x is only the sum of the present block's
/// branches. A sublayer reads a mix of the embedding, the finished blocks and x, with weights of each token's
/// own. They start even, so a fresh model is Pre-Norm.
struct AttentionResiduals {
  static constexpr Index kBlocks = 8;

  /// Σ softmax(w · RMSNorm(v)) v, over the sources v.
  struct Mix {
    Mix(Site& site, const std::string& name)
        : w(site.add_vector(name + "_query", 0)),
          gain(site.add_vector(name + "_gain", 1)),
          epsilon(site.depth.model.norm_epsilon) {}

    template <Real T, typename OnTape>
    Var<T> operator()(std::span<const Var<T>> sources, OnTape on_tape) const {
      const Var<T> query = on_tape(w);
      return attend_over_depth(scale(query, on_tape(gain)), sources, epsilon);
    }

    Parameter w, gain;
    double epsilon;
  };

  static StackPlan plan(const Depth& depth) {
    return {.final_norm = NormKind::rms, .earlier_every = divided_up(depth.own_layers(), kBlocks)};
  }

  explicit AttentionResiduals(Site& site)
      : starts_block(site.place.block == Block::self_attention &&
                     site.place.layer % site.plan.earlier_every == 0),
        norm(site.add_norm(NormKind::rms)) {
    if (!starts_block || site.place.layer > 0) mix.emplace(site, "mix");  // the first has only one source
    if (site.place.block == Block::feed_forward && site.place.layer + 1 == site.depth.own_layers())
      output_mix.emplace(site, "output_mix");
  }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    // At a block's start, x is the block that has just finished, and is already among the earlier ones.
    const std::span<const Var<T>> sources = starts_block ? f.earlier() : followed_by(f.earlier(), x);
    const Var<T> h = mix ? (*mix)(sources, [&](Parameter p) { return f.parameter(p); }) : x;
    return f.add(1, starts_block ? Var<T>() : x, f(f.norm(norm, h)));
  }

  template <Real T>
  Var<T> last_mix(Var<T> x, std::span<const Var<T>> earlier, const Pass<T>& pass) const {
    return output_mix.value()(followed_by(earlier, x), [&](Parameter p) { return pass[p]; });
  }

  bool starts_block;
  Norm norm;
  std::optional<Mix> mix, output_mix;
};

}  // namespace

Scheme attn_res_scheme() {
  return make_scheme<AttentionResiduals>("attn-res", "x + f(RMSNorm(a mix of earlier blocks and x))",
                                         "x starts anew in each of 8 blocks; a last mix and RMSNorm",
                                         "Attention Residuals, arXiv 2603.15031");
}

}  // namespace deepnet
