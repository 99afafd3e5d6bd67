#include <pthread.h>

#include "engine/checkpoint.hpp"
#include "engine/gradient_check.hpp"
#include "ops/elementary.hpp"
#include "ops/fused.hpp"
#include "tests/support.hpp"

namespace deepnet::test {
namespace {

/// An op as a user would write it. `slope` is 3 for the right gradient.
Var<double> cube(Var<double> x, double slope) {
  const Var<double> y = x.tape().make("cube", x.shape(), {x});
  for (Index i = 0; i < x.size(); ++i) y.value()[i] = std::pow(x.value()[i], 3);
  x.tape().record(y, [=](View<const double> dy) {
    for (Index i = 0; i < x.size(); ++i) x.grad()[i] += dy[i] * slope * std::pow(x.value()[i], 2);
  });
  return y;
}

void on_a_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread{};
  const auto run = [](void* erased) -> void* {
    (*static_cast<std::function<void()>*>(erased))();
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, run, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace

TEST_CASE("backward gives a known gradient, and a second one adds to it") {
  Tape<double> tape;
  const Var<double> x = tape.variable({2}, {2, -3});
  const Var<double> loss = sum(x * x * x);
  tape.backward(loss);
  CHECK(loss.item() == -19);
  CHECK(copy_of(x.grad()) == std::vector<double>{12, 27});
  tape.backward(loss);
  CHECK(copy_of(x.grad()) == std::vector<double>{24, 54});
}

TEST_CASE("the gradient check passes a user's op, and fails a wrong one") {
  CHECK(gradient_error([](const auto& x) { return cube(x[0], 3); }, {{2, 3}}) < 1e-7);
  CHECK(gradient_error([](const auto& x) { return cube(x[0], 2.9); }, {{2, 3}}) > 1e-2);
  CHECK(gradient_error([](const auto& x) { return cube(x[0], NAN); }, {{2, 3}}) > 1);
}

TEST_CASE("the gradient check is relative at any scale, and is not misled by rounding") {
  for (const double size : {1e-100, 1e-8, 1e8}) {
    CAPTURE(size);
    CHECK(gradient_error([&](const auto& x) { return size * cube(x[0], 3); }, {{2, 3}}) < 1e-7);
    CHECK(gradient_error([&](const auto& x) { return size * cube(x[0], 2.9); }, {{2, 3}}) > 1e-2);
    CHECK(gradient_error([&](const auto& x) { return size * cube(x[0], 0); }, {{2, 3}}) > 0.9);
    const auto beside_a_right_one = [&](const auto& x) { return concatenate(x[0], size * cube(x[1], 0), 0); };
    CHECK(gradient_error(beside_a_right_one, {{3}, {3}}) > 0.9);
  }
  for (int seed = 0; seed < 50; ++seed) {  // right gradients that are zero, or lost in the output's rounding
    CHECK(gradient_error([](const auto& x) { return softmax(x[0] + x[1]); }, {{2, 5}, {2, 1}}, Key(seed)) <
          1e-7);
    CHECK(gradient_error([](const auto& x) { return x[0] + 1e-12 * x[1]; }, {{5}, {5}}, Key(seed)) < 1e-7);
  }
}

TEST_CASE("an inner value's gradient is kept on request, and is otherwise an error to read") {
  Tape<double> tape;
  const Var<double> x = tape.variable({2}, {2, -3});
  const Var<double> kept = (x * x).keep_grad();
  const Var<double> freed = kept * 3.0;
  const Var<double> unused = x + 1.0;
  const Var<double> loss = sum(freed);
  tape.backward(loss);
  CHECK(copy_of(kept.grad()) == std::vector<double>{3, 3});
  CHECK(copy_of(unused.grad()) == std::vector<double>{0, 0});
  CHECK_REFUSED("call keep_grad()", freed.grad());
  tape.backward(loss);
  CHECK(copy_of(kept.grad()) == std::vector<double>{6, 6});
  CHECK(copy_of(x.grad()) == std::vector<double>{24, -36});
}

TEST_CASE("after a backward that threw, the next is refused until the partial gradients are gone") {
  Tape<double> tape;
  {
    const Scope<double> step(tape);
    const Var<double> x = tape.variable({}, {2});
    const Var<double> h = x * x;
    tape.on_backward("fault", [] { fail("halfway"); });
    const Var<double> loss = h + x;
    CHECK_REFUSED("halfway", tape.backward(loss));
    CHECK_REFUSED("failed part way", tape.backward(loss));
  }
  const Var<double> x = tape.variable({}, {2});
  tape.backward(x * x);
  CHECK(x.grad()[0] == 4);
}

TEST_CASE("a value that is used many times collects every gradient") {
  CHECK(gradient_error([](const auto& v) { return sum(v[0] / (exp(v[0] + v[1]) + 1.0)); }, {{3}, {3}}) <
        1e-7);
  const auto thirty_uses = [](const std::vector<Var<double>>& v) {
    Var<double> x = v[0];
    for (int i = 0; i < 30; ++i) x = x + tanh(linear(x, v[1])) * 0.1;
    return x;
  };
  CHECK(gradient_error(thirty_uses, {{2, 3}, {3, 3}}) < 1e-6);
}

TEST_CASE("a million chained ops need no deep stack, whenever they are dropped") {
  for (const std::string_view when : {"before", "during", "after"}) {
    double gradient = 0;
    std::string error;
    on_a_small_stack([&] {
      Tape<double> tape;
      const Var<double> x = tape.variable({}, {1});
      Var<double> y = x;
      for (int i = 0; i < 1'000'000; ++i) {
        y = residual<double>({.branch = y, .branch_scale = i % 2 == 0 ? 2 : 0.5});
        if (when == "during" && i == 500'000) tape.on_backward("fault", [] { fail("halfway"); });
      }
      if (when != "before") error = error_of([&] { tape.backward(y); });
      gradient = x.grad()[0];
    });
    CHECK(gradient == (when == "after" ? 1 : 0));
    CHECK(error == (when == "during" ? "halfway" : ""));
  }
}

TEST_CASE("a checkpoint gives the same bits in less memory, with dropout, a captured value and nesting") {
  const auto run = [](bool recompute) {
    Tape<float> tape;
    const Var<float> x = tape.variable({40, 16}, normals<float>(640, 1));
    const Var<float> w = tape.variable({16, 16}, normals<float>(256, 2, 0.25));
    const Var<float> memory = tanh(x);
    const auto maybe = [=](Var<float> input, auto block) {
      return recompute ? checkpoint(input, block) : block(input);
    };
    Var<float> y = x;
    for (int i = 0; i < 4; ++i) {
      const auto inner = [=](Var<float> h) { return dropout(tanh(linear(h, w)), {0.3, Key(i)}); };
      y = maybe(y, [=](Var<float> h) { return h + maybe(h * memory, inner); });
    }
    tape.backward(sum(y));
    return std::tuple(copy_of(x.grad()), copy_of(w.grad()), tape.bytes());
  };
  const auto [dx, dw, bytes] = run(false);
  const auto [dx_again, dw_again, fewer_bytes] = run(true);
  CHECK(dx == dx_again);
  CHECK(dw == dw_again);
  CHECK(fewer_bytes < bytes / 3);
}

TEST_CASE("a scope frees its values and destroys its closures") {
  Tape<float> tape;
  const auto captured = std::make_shared<int>(0);
  {
    const Scope<float> scope(tape);
    tape.on_backward("holder", [captured] {});
    CHECK(captured.use_count() == 2);
  }
  CHECK(captured.use_count() == 1);
  CHECK(tape.bytes() == 0);
}

TEST_CASE("misuse is named") {
  Tape<float> tape;
  Tape<float> other;
  const Var<float> x = tape.variable({2}, {1, 2});
  Var<float> stale;
  CHECK_REFUSED("empty", stale.value());
  {
    const Scope<float> scope(tape, Recording::off);
    stale = sum(x);
    CHECK_REFUSED("recording is off", tape.backward(stale));
  }
  CHECK(sum(x).item() == 3);  // takes the stale value's place
  CHECK_REFUSED("outlived", stale.item());
  CHECK_REFUSED("different tapes", x + other.variable({2}, {1, 2}));
  CHECK_REFUSED("not one number", tape.backward(x));
  CHECK_REFUSED("needs 3 values", tape.variable({3}, {1, 2}));
  CHECK_REFUSED("turned [2] into []", checkpoint(x, [](Var<float> h) { return sum(h); }));
  CHECK_REFUSED("too large", Shape({Index{1} << 40, Index{1} << 40}));
}

TEST_CASE("a block that gives another result when it is recomputed is refused") {
  Tape<double> tape;
  const Var<double> x = tape.variable({2}, {1, 2});
  double factor = 1;
  const Var<double> y = checkpoint(x, [&](Var<double> input) { return input * factor++; });
  CHECK_REFUSED("another result", tape.backward(sum(y)));
}

TEST_CASE("each request for pages is counted") {
  const Index before = detail::Pages::requests();
  const detail::Pages pages(1);
  CHECK(detail::Pages::requests() == before + 1);
}

}  // namespace deepnet::test
