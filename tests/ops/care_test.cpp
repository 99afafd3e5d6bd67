// Ways in which an op could be silently wrong: long sums, stale ids, ties, and the choice of products.

#include "ops/elementary.hpp"
#include "ops/fused.hpp"
#include "ops/gradients.hpp"
#include "ops/kernels/multiply.hpp"
#include "tests/support.hpp"

namespace deepnet::test {
namespace {

/// The gradient of mean(op(x, w)) for w, where x is `rows` copies of one row. It does not depend on `rows`.
template <typename Op>
std::vector<float> gradient_over(Index rows, const Shape& shape_of_w, const Op& op) {
  Tape<float> tape;
  const Var<float> x = tape.make("rows", {rows, 2});
  for (Index i = 0; i < x.size(); ++i) x.value()[i] = i % 2 == 0 ? 0.3F : -1.1F;
  const Var<float> w = tape.variable(shape_of_w, normals<float>(shape_of_w.size(), 1));
  tape.backward(mean(op(x, w)));
  return copy_of(w.grad());
}

template <typename Op>
void check_long_sum(const char* name, const Shape& shape_of_w, const Op& op) {
  CAPTURE(name);
  CHECK(distance(gradient_over(300'001, shape_of_w, op), gradient_over(1, shape_of_w, op)) < 5e-5);
}

}  // namespace

TEST_CASE("a gradient that sums over many rows is as right as one of a single row") {
  using V = Var<float>;
  check_long_sum("add", {}, [](V x, V b) { return x + b; });
  check_long_sum("multiply", {2}, [](V x, V w) { return x * w; });
  check_long_sum("matmul", {2, 3}, [](V x, V w) { return matmul(x, w); });
  check_long_sum("a stack of products", {2, 3}, [](V x, V w) {
    return matmul(reshape(x, {x.rows(), 1, 2}), w);
  });
  check_long_sum("linear's weight", {3, 2}, [](V x, V w) { return linear(x, w); });
  check_long_sum("linear's bias", {2},
                 [](V x, V b) { return linear(x, slice(concatenate(x, x, 0), 0, 0, 2), b); });
  check_long_sum("a norm's gain", {2}, [](V x, V w) { return rms_norm(x, w); });
  check_long_sum("a norm's gain and bias", {2}, [](V x, V w) { return layer_norm(x, w, w); });
  check_long_sum("scale", {2}, [](V x, V w) { return scale(x, w); });
  check_long_sum("embedding", {1, 2}, [](V x, V table) {
    const std::vector<Token> zeros(x.rows());
    return embedding(table, zeros, zeros);
  });
  check_long_sum("projection_loss", {3, 2}, [](V x, V w) {
    return projection_loss(x, w, std::vector<Token>(x.rows()), 0, 1 / static_cast<double>(x.rows()));
  });

  Tape<float> tape;
  const V logits = tape.variable({1'000'003}, std::vector<float>(1'000'003));
  tape.backward(mean(log_softmax(logits)));
  CHECK(std::abs(logits.grad()[0]) * 1e6 < 1e-5);  // 1/n − 1/n
}

TEST_CASE("a sum that is lent to many shards is as right as one shard's, on any number of threads") {
  const auto layout = std::make_shared<Layout>();
  const Parameter gain = layout->add({{.name = "gain", .shape = {2}, .mean = 1}});
  const Parameter matrix = layout->add({{.name = "matrix", .shape = {3, 2}, .deviation = 1}});
  const Parameter bias = layout->add({{.name = "bias", .shape = {3}}});
  layout->add({{.name = "so that the others are small enough to be lent", .shape = {20'000}}});
  Weights<float> weights(layout);
  weights.initialise(Key(1));
  const auto gradient = [&](Index shards, ReadBy readers, int threads) {
    Gradients<float> gradients(layout);
    const auto work = [&](Index /*shard*/, Tape<float>& tape, GradientSink<float>& sink) {
      const auto on_tape = [&](Parameter parameter) { return weights.on(tape, parameter, &sink, readers); };
      const Var<float> x = tape.make("rows", {200, 2});
      for (Index i = 0; i < x.size(); ++i) x.value()[i] = i % 2 == 0 ? 0.3F : -1.1F;
      const Var<float> normed = rms_norm(x, on_tape(gain));
      const Var<float> w = on_tape(matrix);
      tape.backward(mean(linear(normed, w, on_tape(bias))) / static_cast<float>(shards));
    };
    with_threads(threads, [&] {
      for (int step = 0; step < 2; ++step) gradients.sum_over(shards, work);
    });
    return copy_of(std::span(gradients.values().data(), 48));
  };
  const std::vector<float> lent = gradient(500, ReadBy::next_op, 1);
  CHECK(distance(lent, gradient(1, ReadBy::any_op, 1)) < 2e-5);
  CHECK(lent == gradient(500, ReadBy::next_op, 3));
}

TEST_CASE("a ReLU's kept gradient is that of its output, also where the output is 0") {
  Tape<float> tape;
  const Var<float> w = tape.variable({2, 1}, {1, -1});
  const Var<float> y = linear_relu(tape.variable({1, 1}, {2}), w).keep_grad();
  tape.backward(sum(y));
  CHECK(copy_of(y.grad()) == std::vector<float>{1, 1});
  CHECK(copy_of(w.grad()) == std::vector<float>{2, 0});
}

TEST_CASE("attention's blocks agree with doubles when the scores are huge, and grow along the keys") {
  constexpr std::int32_t kTokens = 300;
  const auto run = []<Real T>(T /*kind*/) {
    std::vector<T> numbers = normals<T>(3 * kTokens, 1);
    for (Index i = 0; i < kTokens; ++i) numbers[3 * i] = 1, numbers[3 * i + 1] = static_cast<T>(i - 200);
    Tape<T> tape;
    const Var<T> x = tape.variable({kTokens, 3}, numbers);
    const std::array<std::int32_t, 2> rows{0, kTokens};
    const Var<T> y = attention<T>({x, 0}, {x, 1}, {x, 2}, {1, 1, rows, rows, true});
    tape.backward(sum(y * y));
    return std::pair(copy_of(y.value()), copy_of(x.grad()));
  };
  CHECK(distance(run(0.0F).first, run(0.0).first) < 1e-4);
  CHECK(distance(run(0.0F).second, run(0.0).second) < 1e-3);
}

TEST_CASE("sums that go in blocks keep their dropout mask, bias and ReLU") {
  const auto run = []<Real T>(T /*kind*/) {
    Tape<T> tape;
    const Var<T> x = tape.variable({5000, 3}, normals<T>(15'000, 1));
    const Var<T> gain = tape.variable({3}, normals<T>(3, 2));
    const Var<T> h = transpose(residual_norm<T>({x, tanh(x), 1, 1, {0.5, Key(1)}}, NormKind::rms, gain, {}));
    const Var<T> y = linear_relu(h, transpose(x), gain);
    tape.backward(sum(y));
    return std::vector{copy_of(y.value()), copy_of(x.grad()), copy_of(gain.grad())};
  };
  CHECK(worst_distance(run(0.0F), run(0.0)) < 1e-4);
}

TEST_CASE("ids, offsets and keys may be refilled before backward") {
  const auto gradient = [](bool refill) {
    Tape<float> tape;
    const Var<float> table = tape.variable({5, 4}, normals<float>(20, 1));
    std::vector<Token> ids{0, 1, 2};
    std::vector<std::int32_t> offsets{0, 1, 3};
    std::vector<std::uint32_t> keys{7, 8, 9};
    const Var<float> x = dropout(embedding(table, ids, ids), {0.3, Key(1), keys});
    const Var<float> loss =
        projection_loss(attention<float>({x}, {x}, {x}, {1, 4, offsets, offsets}), table, ids, 0, 1);
    if (refill) {
      ids = {4, 4, 3};
      offsets = {0, 2, 3};
      keys = {1, 2, 3};
    }
    tape.backward(loss);
    return copy_of(table.grad());
  };
  CHECK(gradient(true) == gradient(false));
}

TEST_CASE("a tie is not a hit, within a tile of the vocabulary or across two") {
  const auto hits = [](std::initializer_list<Index> largest) {
    Tape<float> tape;
    const Var<float> w = tape.variable({600, 1}, std::vector<float>(600));
    for (const Index word : largest) w.value()[word] = 1;
    LossTotals totals;
    projection_loss(tape.variable({1, 1}, {1}), w, std::vector<Token>{5}, 0, 1, &totals);
    return totals.correct;
  };
  CHECK(hits({5}) == 1);
  CHECK(hits({}) == 0);
  CHECK(hits({5, 6}) == 0);
  CHECK(hits({5, 599}) == 0);
}

TEST_CASE("a tape's products have the bits of the kernel that it chose, forward and backward") {
  using kernels::matrix;
  constexpr Index kSize = 300;  // past one panel, where the two kernels add in different orders
  for (const Products products : {Products::blas, Products::tiles}) {
    Tape<float> tape;
    tape.use(products);
    const Var<float> x = tape.variable({kSize, kSize}, normals<float>(kSize * kSize, 1));
    const Var<float> w = tape.variable({kSize, kSize}, normals<float>(kSize * kSize, 2));
    const Scope<float> scope(tape);
    const Var<float> y = linear(x, w);
    scope.backward(y, y.value());

    const auto product = [&](kernels::Matrix<const float> a, kernels::Matrix<const float> b) {
      std::vector<float> c(kSize * kSize);
      const auto kernel = products == Products::blas ? kernels::multiply_with_blas<float>
                                                     : kernels::fastest<float>().multiplier.product;
      kernel({matrix(c.data(), kSize, kSize), a, b});
      return c;
    };
    CHECK((copy_of(y.value()) == product(matrix(x.value()), matrix(w.value()).transposed())));
    CHECK((copy_of(x.grad()) == product(matrix(y.value()), matrix(w.value()))));
    CHECK((copy_of(w.grad()) == product(matrix(y.value()).transposed(), matrix(x.value()))));
  }
}

}  // namespace deepnet::test
