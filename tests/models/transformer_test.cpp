#include "tests/models/small_models.hpp"

namespace deepnet::test {

TEST_CASE("every scheme, architecture and block passes finite differences, and float agrees with double") {
  for (const Scheme& scheme : schemes()) {
    for (ModelConfig config : small_configs(scheme.name)) {
      CAPTURE(scheme.name, config.encoder_layers, config.decoder_layers, name_of(config.positions));
      config.dropout = 0.2;
      if (config.encoder_layers == 2) config.activation = Activation::gelu;
      config.tie_embeddings = scheme.name.size() % 2 == 0;
      if (scheme.name == "custom")
        config.custom = {NormKind::rms, NormPlacement::sandwich, "1 + l/L", "0.5", "1/sqrt(l)", "0.7"};
      const Transformer model(config);
      Weights<double> weights = busy_weights<double>(model);
      const std::vector<double> gradient = gradient_of(model, weights);
      const std::vector<float> in_float = gradient_of(model, busy_weights<float>(model));

      REQUIRE(distance(in_float, gradient) < 1e-3);

      const Batch batch = ragged_batch(config);
      Tape<double> tape;
      Draws draws{Key(5)};
      double worst = 0;
      double worst_in_float = 0;
      for (const TensorInfo& tensor : model.layout()->tensors()) {  // one element of each
        const auto own = std::span(gradient).subspan(tensor.offset, tensor.shape.size());
        double size = std::max(std::ranges::max(own), -std::ranges::min(own));
        if (tensor.inert) {
          CHECK(size < 1e-14);
          continue;
        }
        // mHC's mixing has next to no effect at the ends of a stack, where the streams are equal or are
        // averaged.
        if (has(tensor.name, ".mixing.")) size = std::max(size, 1e-3);
        for (Index i = tensor.offset; i < tensor.offset + length(own); ++i) {
          worst_in_float = std::max(worst_in_float, std::abs(in_float[i] - gradient[i]) / size);
        }
        const Index at = tensor.offset + draws.below(tensor.shape.size());
        const auto loss_at = [&, centre = weights.data()[at]](double shift) {
          const Scope<double> scope(tape, Recording::off);
          weights.data()[at] = centre + shift;
          const double loss =
              model.loss<double>({.tape = tape, .weights = weights, .dropout_key = Key(7)}, batch, {0.1})
                  .item();
          weights.data()[at] = centre;
          return loss;
        };
        worst = std::max(worst, std::abs(gradient[at] - (loss_at(1e-5) - loss_at(-1e-5)) / 2e-5) / size);
      }
      CHECK(worst < 1e-5);
      CHECK(worst_in_float < 1e-3);
    }
  }
}

TEST_CASE("recomputation and threads keep the bits, and shards the value, with dropout on") {
  for (const Scheme& scheme : schemes()) {
    CAPTURE(scheme.name);
    ModelConfig config = small_config(scheme.name);
    if (scheme.name.size() % 2 == 0) config = with_llama_block(config);
    if (scheme.name.size() % 3 == 0 || scheme.name == "attn-res") config = with_loops_and_window(config);
    config.dropout = 0.3;
    config.tie_embeddings = true;
    const Transformer model(config);
    const Weights<float> weights = busy_weights<float>(model);
    std::vector<float> expected;
    with_threads(1, [&] { expected = gradient_of(model, weights, 3); });
    for (const Index recompute : {0, 1, 2, 100}) {
      with_threads(3, [&] { CHECK(gradient_of(model, weights, 3, recompute) == expected); });
    }
    for (const Index shards : {1, 2, 4})
      CHECK(distance(gradient_of(model, weights, shards), expected) < 1e-5);
  }
}

TEST_CASE("an observer sees each sublayer once, last first, and changes nothing") {
  struct Counter final : Observer<float> {
    void see(const Observation<float>& seen) override { order.push_back(seen.sublayer); }
    std::vector<Index> order;
  };
  const Transformer model(small_config("prenorm", {1, 2}));
  const Weights<float> weights = busy_weights<float>(model);
  for (const Index recompute : {0, 1}) {
    Counter counter;
    CHECK(gradient_of<float>(model, weights, 1, recompute, &counter) == gradient_of(model, weights));
    CHECK(counter.order == std::vector<Index>{7, 6, 5, 4, 3, 2, 1, 0});
  }
}

TEST_CASE("the shares of a batch cover it, and none is empty") {
  const Batch batch = ragged_batch(small_config("deepnorm"));
  for (Index parts = 1; parts <= batch.size(); ++parts) {
    Index covered = 0;
    for (Index part = 0; part < parts; ++part) {
      const Range share = share_of(batch, {0, batch.size()}, part, parts);
      CHECK((share.first == covered && share.size() > 0));
      covered = share.last;
    }
    CHECK(covered == batch.size());
  }
}

TEST_CASE("a bad model or batch is refused") {
  CHECK_REFUSED("does not divide", Transformer({.dim = 10, .heads = 3}));
  CHECK_REFUSED("cannot both be 0", Transformer({.encoder_layers = 0, .decoder_layers = 0}));
  CHECK_REFUSED("postnorm, prenorm, deepnorm", Transformer({.scheme = "nonorm"}));
  CHECK_REFUSED("prenorm has no option alpha, which is for the scheme deepnorm",
                Transformer({.scheme = "prenorm", .alpha = 2}));
  CHECK_REFUSED("prenorm has no option beta", Transformer({.beta = 2}, find_scheme("prenorm")));
  CHECK_REFUSED("scheme custom", Transformer({.custom = {.skip_scale = "2"}}));
  CHECK_REFUSED("4 heads do not divide among 3 kv-heads", Transformer({.heads = 4, .kv_heads = 3}));
  CHECK_REFUSED("a head's 3 are odd", Transformer({.dim = 6, .positions = Positions::rotary}));

  CHECK_REFUSED("has 20 tokens, but the model has learned only 19 positions", {
    const Transformer model({.positions = Positions::learned, .learned_positions = 19});
    gradient_of(model, Weights<float>(model.layout()));
  });
  const Transformer labeller(small_config("deepnorm", {1, 0}));
  const Weights<float> weights(labeller.layout());
  Tape<float> tape;
  CHECK_REFUSED("one token a position", labeller.loss<float>({tape, weights}, {{{4, 2}}, {{4, 4, 2}}}));
  CHECK_REFUSED("another model",
                Transformer(ModelConfig{}).loss<float>({tape, weights}, {{{4, 2}}, {{4, 2}}}));
}

}  // namespace deepnet::test
