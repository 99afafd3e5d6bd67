// Schemes that read earlier layers, or draw random numbers.

#include <numeric>
#include <set>

#include "models/training/held_out_loss.hpp"
#include "ops/elementary.hpp"
#include "ops/mixtures.hpp"
#include "tests/models/small_models.hpp"

namespace deepnet::test {
namespace {

/// Each layer starts from a learned sum of all earlier outputs, and each sentence has a random factor on f.
struct DenseAndRandom {
  static StackPlan plan(const Depth& /*depth*/) { return {.earlier_every = 1}; }
  explicit DenseAndRandom(Site& site) : norm(site.add_norm()) {
    if (site.place.block == Block::self_attention)
      mix = site.add_tensor({.name = "mix", .shape = {site.place.layer + 1}, .mean = 0.5});
  }
  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    if (mix) x = weighted_sum(f.parameter(mix), f.earlier());
    const Var<T> branch = f(f.norm(norm, x));
    return f.add(1, x, f.training() ? branch * f.uniform(f.key(), Each::sentence) : branch);
  }
  Norm norm;
  Parameter mix;
};

/// Its branch is its draws, for an Observer to see.
template <Each kEach>
struct OnlyDraws {
  static StackPlan plan(const Depth& /*depth*/) { return {}; }
  explicit OnlyDraws(Site& /*site*/) {}
  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, x * T{0} + f.uniform(f.key(), kEach));
  }
};

template <Each kEach>
Index distinct_draws() {
  struct Collector final : Observer<double> {
    void see(const Observation<double>& seen) override {
      draws.insert(seen.branch.begin(), seen.branch.end());
    }
    std::set<double> draws;
  } collector;
  ModelConfig config = small_config("prenorm", {1, 0});
  config.loops = 2;
  const Transformer model(config, make_scheme<OnlyDraws<kEach>>("draws", "", "", ""));
  gradient_of<double>(model, busy_weights<double>(model), 1, 0, &collector);
  CHECK(*collector.draws.rbegin() < 1);
  CHECK_REFUSED("only while it is training",
                held_out_loss(model, busy_weights<double>(model), ragged_batch(config)));
  return length(collector.draws);
}

}  // namespace

TEST_CASE("earlier outputs and draws have right gradients, under recomputation, shards and loops") {
  for (const Index loops : {1, 2}) {
    ModelConfig config = small_config("prenorm", {3, 2});
    config.activation = Activation::gelu;
    config.loops = loops;
    const Transformer model(config, make_scheme<DenseAndRandom>("dense", "", "", ""));
    const Weights<double> weights = busy_weights<double>(model);
    const std::vector<double> gradient = gradient_of(model, weights);
    for (const Index recompute : {1, 2}) CHECK(gradient_of(model, weights, 1, recompute) == gradient);
    CHECK(distance(gradient_of(model, weights, 3), gradient) < 1e-12);

    const std::vector<double> direction = normals<double>(length(gradient), 3);
    const auto loss_at = [&](double step) {
      Weights<double> moved = busy_weights<double>(model);
      for (Index i = 0; i < length(direction); ++i) moved.data()[i] += step * direction[i];
      Tape<double> tape;
      const Scope<double> inference(tape, Recording::off);
      return model
          .loss<double>({.tape = tape, .weights = moved, .dropout_key = Key(7)}, ragged_batch(config), {0.1})
          .item();
    };
    const double slope = std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0);
    CHECK(near((loss_at(1e-6) - loss_at(-1e-6)) / 2e-6, slope, 1e-6 * std::abs(slope)));
  }
}

TEST_CASE("each sentence, token or feature has a draw of its own in each sublayer of each loop") {
  CHECK(distinct_draws<Each::sentence>() == 4 * 4);
  CHECK(distinct_draws<Each::token>() == 4 * 30);
  CHECK(distinct_draws<Each::feature>() == 4 * 30 * 6);
}

TEST_CASE("a fresh attn-res is prenorm-rms, with blocks of one layer and of several") {
  const auto logits_under = [](const char* scheme) {
    ModelConfig config = small_config(scheme, {19, 3});
    config.norm_epsilon = 0;
    const Transformer model(config);
    const Weights<double> weights = model.initial_weights<double>(Key(1));
    Tape<double> tape;
    return copy_of(model.logits<double>({tape, weights}, ragged_batch(config)).value());
  };
  CHECK(distance(logits_under("attn-res"), logits_under("prenorm-rms")) < 1e-10);
}

}  // namespace deepnet::test
