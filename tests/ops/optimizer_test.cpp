#include "ops/optimizer.hpp"

#include <numeric>

#include "ops/elementary.hpp"
#include "tests/support.hpp"

namespace deepnet::test {
namespace {

/// A matrix and a vector in a layer, both starting at 1, and a parameter that nothing uses.
struct Toy {
  static std::shared_ptr<const Layout> make_layout() {
    auto layout = std::make_shared<Layout>();
    layout->add({{"matrix", {1, 1}, 1, 0, 0}});
    layout->add({{"vector", {1}, 1, 0, 0}});
    layout->add({{"unused", {1}, 1}});
    return layout;
  }
  Toy() { weights.initialise(Key()); }

  /// The gradient of factor·(1.5 matrix² + 2 vector²) in each shard.
  void differentiate(double factor = 1, Index shards = 1) {
    gradients.sum_over(shards, [&](Index, Tape<double>& tape, GradientSink<double>& sink) {
      tape.backward(factor * sum(1.5 * pow(weights.on(tape, {0}, &sink), 2) +
                                 2 * pow(weights.on(tape, {1}, &sink), 2)));
    });
  }
  std::vector<double> after(const OptimizerConfig& config, Index steps) {
    Optimizer<double> optimizer(layout, config);
    for (Index step = 1; step <= steps; ++step) {
      differentiate();
      REQUIRE(optimizer.update(weights, gradients, step, 0.1));
    }
    return values();
  }
  std::vector<double> values() {
    return {weights[layout->tensors()[0]][0], weights[layout->tensors()[1]][0],
            weights[layout->tensors()[2]][0]};
  }

  std::shared_ptr<const Layout> layout = make_layout();
  Weights<double> weights{layout};
  Gradients<double> gradients{layout};
};

}  // namespace

TEST_CASE("AdamW follows PyTorch's, with clipping and decay") {
  // torch.optim.AdamW(lr=0.1, betas=(0.9, 0.98), weight_decay=0.5) after clip_grad_norm_(4), for five steps
  CHECK(distance(Toy().after({.weight_decay = 0.5, .clip_norm = 4}, 5),
                 std::vector{0.328208874529, 0.328208874046, 0.773780937500}) < 1e-10);
}

TEST_CASE("SGD scales the rate of the layers' vectors alone") {
  CHECK(distance(Toy().after({.kind = OptimizerConfig::Kind::sgd, .vector_lr_scale = 0.5}, 2),
                 std::vector{0.49, 0.64, 1.0}) < 1e-12);
}

TEST_CASE("a tensor's role decides its group, and its factors scale its rate, epsilon and decay") {
  // One AdamW step from w = 1 with g = 1 gives 1 − rate·decay − rate / (1 + ε).
  const auto after_one_step = [](TensorInfo tensor) {
    tensor.mean = 1;
    tensor.sublayer = 0;
    const auto layout = std::make_shared<Layout>();
    const Parameter parameter = layout->add({tensor});
    Weights<double> weights(layout);
    weights.initialise(Key());
    Gradients<double> gradients(layout);
    gradients.sum_over(1, [&](Index, Tape<double>& tape, GradientSink<double>& sink) {
      tape.backward(sum(weights.on(tape, parameter, &sink)));
    });
    Optimizer<double> optimizer(layout, {.epsilon = 1, .weight_decay = 2, .vector_lr_scale = 0.5});
    REQUIRE(optimizer.update(weights, gradients, 1, 0.1));
    return weights.data()[0];
  };
  CHECK(near(after_one_step({.name = "w", .shape = {1, 1}}), 0.75, 1e-12));
  CHECK(near(after_one_step({.name = "w", .shape = {1}}), 0.875, 1e-12));
  CHECK(near(after_one_step({.name = "w", .shape = {1, 1}, .role = Role::bias}), 0.875, 1e-12));
  CHECK(near(after_one_step({.name = "w", .shape = {1}, .role = Role::value}), 0.75, 1e-12));
  CHECK(near(after_one_step({.name = "w", .shape = {1, 1}, .rate_factor = 2}), 0.5, 1e-12));
  CHECK(near(after_one_step({.name = "w", .shape = {1, 1}, .epsilon_factor = 3}), 0.775, 1e-12));
  CHECK(near(after_one_step({.name = "w", .shape = {1, 1}, .decay_factor = 0}), 0.95, 1e-12));
  CHECK_REFUSED("w: a factor must be at least 0",
                after_one_step({.name = "w", .shape = {1}, .rate_factor = -1}));
}

TEST_CASE("the schedules") {
  CHECK(near(Schedule{2, 4}.rate(1), 0.5, 1e-15));
  CHECK(Schedule{2, 4}.rate(100) == 2);
  CHECK(Schedule{2, 0}.rate(1) == 2);
  CHECK(Schedule{2, 4, Schedule::Decay::inverse_sqrt}.rate(16) == 1);

  // After the warm-up, these are torch.optim.lr_scheduler.CosineAnnealingLR's with T_max = 6.
  const Schedule cosine{.peak = 2, .warmup = 2, .decay = Schedule::Decay::cosine, .cosine_end = 7};
  std::vector<double> rates;
  for (Index step = 1; step <= 9; ++step) rates.push_back(cosine.rate(step));
  CHECK(distance(rates, std::vector<double>{1, 2, 1.8660254038, 1.5, 1, 0.5, 0.1339745962, 0, 0}) < 1e-9);
  CHECK(Schedule{.peak = 2, .warmup = 0, .decay = Schedule::Decay::cosine, .cosine_end = 1}.rate(1) == 2);
  CHECK(Schedule{.peak = 2, .warmup = 8, .decay = Schedule::Decay::cosine, .cosine_end = 4}.rate(4) == 1);
}

TEST_CASE("frozen tensors neither move nor decay, and clipping leaves their gradients out") {
  const auto layout = std::make_shared<Layout>();
  const Parameter table = layout->add({{.name = "table", .shape = {1}, .mean = 1, .role = Role::embedding}});
  const Parameter gain = layout->add({{.name = "gain", .shape = {1}, .mean = 1, .role = Role::norm_gain}});
  Weights<double> weights(layout);
  weights.initialise(Key());
  Gradients<double> gradients(layout);
  gradients.sum_over(1, [&](Index, Tape<double>& tape, GradientSink<double>& sink) {
    tape.backward(sum(2.0 * weights.on(tape, table, &sink) + 100.0 * weights.on(tape, gain, &sink)));
  });
  Optimizer<double> optimizer(
      layout, {.kind = OptimizerConfig::Kind::sgd, .weight_decay = 2, .clip_norm = 1, .freeze_layers = true});
  REQUIRE(optimizer.update(weights, gradients, 1, 0.1));
  CHECK(near(weights[layout->tensors()[0]][0], 1 - 0.2 - 0.1, 1e-6));
  CHECK(weights[layout->tensors()[1]][0] == 1);
}

TEST_CASE("with no epsilon, a gradient of zero or with no square makes no wild step") {
  for (const double factor : {0.0, 1e-170}) {
    Toy toy;
    toy.differentiate(factor);
    REQUIRE(Optimizer<double>(toy.layout, {.epsilon = 0}).update(toy.weights, toy.gradients, 1, 0.1));
    CHECK(distance(toy.values(), std::vector<double>{1, 1, 1}) < 1e-9);
  }
}

TEST_CASE("a gradient that is not finite changes nothing") {
  Toy toy;
  Optimizer<double> optimizer(toy.layout, {});
  toy.differentiate(NAN);
  CHECK_FALSE(optimizer.update(toy.weights, toy.gradients, 1, 0.1));
  CHECK(toy.values() == std::vector<double>{1, 1, 1});
  CHECK(optimizer.moments()[0].data()[0] == 0);
}

TEST_CASE("shards add up, and one that fails does not leave the others waiting") {
  Toy toy;
  with_threads(3, [&] {
    CHECK_REFUSED("broken",
                  toy.gradients.sum_over(5, [&](Index shard, Tape<double>& tape, GradientSink<double>& sink) {
                    require(shard != 1, "broken");
                    tape.backward(sum(toy.weights.on(tape, {0}, &sink)));
                  }));
    toy.differentiate(1, 7);
  });
  CHECK(toy.gradients.norm() == 35);
  CHECK_REFUSED("matrix was put on the tape twice",
                toy.gradients.sum_over(1, [&](Index, Tape<double>& tape, GradientSink<double>& sink) {
                  tape.backward(sum(toy.weights.on(tape, {0}, &sink) + toy.weights.on(tape, {0}, &sink)));
                }));
}

TEST_CASE("a step in which no parameter gets a gradient is an error") {
  Toy toy;
  CHECK_REFUSED("pass the sink",
                toy.gradients.sum_over(2, [&](Index, Tape<double>& tape, GradientSink<double>&) {
                  tape.backward(sum(toy.weights.on(tape, {0})));
                }));
}

TEST_CASE("a gradient has a norm even where its square is out of double's range") {
  Toy toy;
  for (const double factor : {1e-200, 1e200}) {
    toy.differentiate(factor);
    CHECK(near(toy.gradients.norm() / factor, 5, 1e-12));
    CHECK(near(toy.gradients.norm(1) / factor, 4, 1e-12));
  }
}

TEST_CASE("Muon's step is the same for a gradient of any size, and none for a gradient of 0") {
  const auto layout = std::make_shared<Layout>();
  const Parameter matrix = layout->add({{.name = "matrix", .shape = {7, 3}, .sublayer = 0}});
  const auto step_for = [&](float size) {
    Weights<float> weights(layout);
    Gradients<float> gradients(layout);
    gradients.sum_over(1, [&](Index, Tape<float>& tape, GradientSink<float>& sink) {
      tape.backward(size *
                    sum(weights.on(tape, matrix, &sink) * tape.variable({7, 3}, normals<float>(21, 1))));
    });
    REQUIRE(Optimizer<float>(layout, {.kind = OptimizerConfig::Kind::muon}).update(weights, gradients, 1, 1));
    return copy_of(weights[layout->tensors()[0]]);
  };
  const std::vector<float> step = step_for(1);
  // Its singular values are within a third of 1, so its RMS is near Adam's usual 0.2.
  CHECK(near(std::sqrt(std::inner_product(step.begin(), step.end(), step.begin(), 0.0) / 21), 0.2, 0.07));
  for (const float size : {1e-30F, 1e30F}) CHECK(distance(step_for(size), step) < 1e-4);
  CHECK(step_for(0) == std::vector<float>(21));
}

TEST_CASE("Muon takes the matrices by their roles, also in a model that numbers no sublayers") {
  const auto moved = [](OptimizerConfig::Kind kind, Role role, Index sublayer) {
    const auto layout = std::make_shared<Layout>();
    const Parameter w =
        layout->add({{.name = "w", .shape = {4, 3}, .deviation = 1, .sublayer = sublayer, .role = role}});
    Weights<double> weights(layout);
    weights.initialise(Key(1));
    Gradients<double> gradients(layout);
    gradients.sum_over(1, [&](Index /*shard*/, Tape<double>& tape, GradientSink<double>& sink) {
      tape.backward(sum(exp(weights.on(tape, w, &sink))));
    });
    REQUIRE(Optimizer<double>(layout, {.kind = kind}).update(weights, gradients, 1, 0.1));
    return copy_of(weights[layout->tensors()[0]]);
  };
  using enum OptimizerConfig::Kind;
  CHECK(moved(muon, Role::ffn_in, -1) == moved(muon, Role::ffn_in, 0));
  CHECK(moved(muon, Role::ffn_in, -1) != moved(adam, Role::ffn_in, -1));
  CHECK(moved(muon, Role::embedding, -1) == moved(adam, Role::embedding, -1));
}

}  // namespace deepnet::test
