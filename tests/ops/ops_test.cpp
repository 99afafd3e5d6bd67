#include <numeric>

#include "engine/gradient_check.hpp"
#include "ops/activations.hpp"
#include "ops/elementary.hpp"
#include "ops/positions.hpp"
#include "ops/streams.hpp"
#include "tests/support.hpp"

namespace deepnet::test {
namespace {

constexpr std::array<std::int32_t, 4> kQueries{0, 1, 19, 22};
constexpr std::array<std::int32_t, 4> kKeys{0, 4, 5, 8};
constexpr std::array<Token, 5> kTokens{2, 0, 2, 6, 2};
constexpr std::array<Token, 5> kLabels{2, 0, kUnscored, 6, 2};
constexpr std::array<std::int32_t, 5> kPositions{0, 1, 2, 0, 1};
constexpr std::array<std::int32_t, 2> kAll{0, 7};
constexpr std::array<Token, 7> kEach{1, 0, 2, 6, 2, 5, 5};
constexpr Dropout kMask{0.4, Key(3)};

template <Real T, typename Op>
std::vector<std::vector<T>> output_and_gradients(const Op& op, const std::vector<Shape>& shapes) {
  Tape<T> tape;
  std::vector<Var<T>> x;
  x.reserve(shapes.size());
  for (const Shape& shape : shapes) x.push_back(tape.variable(shape, normals<T>(shape.size(), length(x))));
  const Var<T> y = op(x);
  tape.backward(sum(y * tape.variable(y.shape(), normals<T>(y.size(), 99))));
  std::vector<std::vector<T>> all{copy_of(y.value())};
  for (const Var<T>& input : x) all.push_back(copy_of(input.grad()));
  return all;
}

/// Finite differences in double, also where the inputs already hold a gradient and where one Var is given in
/// two places; and float against double.
template <typename Op>
void check_op(const char* name, const std::vector<Shape>& shapes, const Op& op) {
  CAPTURE(name);
  CHECK(gradient_error(op, shapes) < 1e-6);
  CHECK(gradient_error([&](const auto& x) { return op(x) + op(x); }, shapes) < 1e-6);
  for (std::size_t first = 0; first < shapes.size(); ++first) {
    for (std::size_t second = first + 1; second < shapes.size(); ++second) {
      if (shapes[first] != shapes[second]) continue;
      CAPTURE(first, second);
      const auto twice = [&](std::vector<Var<double>> x) {
        x[second] = x[first];
        return op(x);
      };
      CHECK(gradient_error(twice, shapes) < 1e-6);
    }
  }
  CHECK(worst_distance(output_and_gradients<float>(op, shapes), output_and_gradients<double>(op, shapes)) <
        1e-4);
}

template <typename Fused, typename Composed>
void check_composition(const char* name, const std::vector<Shape>& shapes, const Fused& fused,
                       const Composed& composed) {
  check_op(name, shapes, fused);
  CAPTURE(name);
  CHECK(worst_distance(output_and_gradients<double>(fused, shapes),
                       output_and_gradients<double>(composed, shapes)) < 1e-10);
}

Var<double> slow_attention(Var<double> q, Var<double> k, Var<double> v, Offsets keys, bool causal) {
  Var<double> all;
  for (std::size_t s = 0; s + 1 < keys.size(); ++s) {
    const auto heads = [&](Var<double> x, Offsets at) {  // [2, tokens, 3]
      const Index tokens = at[s + 1] - at[s];
      return transpose(reshape(slice(x, 0, at[s], tokens), {tokens, 2, 3}), 0, 1);
    };
    const Var<double> scores = matmul(heads(q, kQueries), transpose(heads(k, keys))) / std::sqrt(3.0);
    const Var<double> mask = q.tape().make("mask", {scores.shape()[1], scores.cols()});
    for (Index i = 0; i < mask.size(); ++i)
      mask.value()[i] = causal && i % mask.cols() > i / mask.cols() ? -1e9 : 0;
    const Var<double> out =
        reshape(transpose(matmul(softmax(scores + mask), heads(v, keys)), 0, 1), {mask.rows(), 6});
    all = all ? concatenate(all, out, 0) : out;
  }
  return all;
}

Var<double> over_rms(Var<double> x) { return x / sqrt(mean(x * x, -1) + 1e-5); }

template <Real T>
ResidualSum<T> scaled_sum(Var<T> skip, Var<T> branch) {
  return {skip, branch, 2, 0.5, kMask};
}
template <Real T>
Columns<T> from(Var<T> x, Index column) {
  return {x, column};
}

}  // namespace

TEST_CASE("elementary ops give NumPy's values") {
  Tape<double> tape;
  const Var<double> a = tape.variable({2, 3}, {1, 2, 3, 4, 5, 6});
  const Var<double> column = tape.variable({2, 1}, {10, 20});
  const auto is = [](Var<double> x, const Shape& shape, const std::vector<double>& values) {
    return x.shape() == shape && distance(x.value(), values) < 1e-7;
  };
  CHECK(is(column - a, {2, 3}, {9, 8, 7, 16, 15, 14}));
  CHECK(is(column / slice(a, 0, 0, 1), {2, 3}, {10, 5, 10.0 / 3, 20, 10, 20.0 / 3}));
  CHECK(is(transpose(a), {3, 2}, {1, 4, 2, 5, 3, 6}));
  CHECK(is(matmul(a, transpose(a)), {2, 2}, {14, 32, 32, 77}));
  CHECK(is(sum(a, 0), {1, 3}, {5, 7, 9}));
  CHECK(is(mean(a, -1), {2, 1}, {2, 5}));
  CHECK(is(concatenate(column, slice(a, 1, 1, 2), 1), {2, 3}, {10, 2, 3, 20, 5, 6}));
  CHECK(is(softmax(log(a) + 1000.0), {2, 3}, {1.0 / 6, 2.0 / 6, 3.0 / 6, 4.0 / 15, 5.0 / 15, 6.0 / 15}));
  CHECK(is(gelu(tape.variable({2}, {1, -1})), {2}, {0.8413447, -0.1586553}));
  CHECK(is(sum(slice(a, 0, 2, 0)), {}, {0}));
}

TEST_CASE("elementary ops pass finite differences") {
  check_op("add and subtract", {{2, 1, 3}, {5, 1}}, [](const auto& x) { return x[0] + x[1] - (1 - x[1]); });
  check_op("multiply and divide", {{3, 5}, {5}},
           [](const auto& x) { return -x[0] * x[1] / (x[1] * x[1] + 1); });
  check_op("exp, log and sqrt", {{7}}, [](const auto& x) { return log(exp(x[0]) + 1) + sqrt(exp(x[0])); });
  check_op("tanh, pow and relu", {{19}},
           [](const auto& x) { return tanh(x[0]) + pow(x[0], 3) + relu(x[0]); });
  check_op("gelu", {{37}}, [](const auto& x) { return gelu(x[0]); });
  check_op("reductions", {{2, 3, 5}},
           [](const auto& x) { return sum(x[0], 1) * mean(x[0], 0) + mean(x[0]) + sum(x[0]); });
  check_op("softmax", {{3, 7}}, [](const auto& x) { return softmax(x[0]) + log_softmax(x[0]); });
  check_op("matmul", {{2, 1, 3, 5}, {3, 5, 1}}, [](const auto& x) { return matmul(x[0], x[1]); });
  check_op("rearranging", {{2, 3, 5}, {5, 2, 2}}, [](const auto& x) {
    return reshape(concatenate(slice(transpose(x[0], 0, 2), 1, 1, 2), x[1], -2), {8, 5});
  });
}

TEST_CASE("fused ops equal their composition from elementary ones") {
  check_composition(
      "linear", {{2, 3, 7}, {19, 7}, {19}}, [](const auto& x) { return linear(x[0], x[1], x[2]); },
      [](const auto& x) { return matmul(x[0], transpose(x[1])) + x[2]; });
  check_composition(
      "linear_relu", {{5, 7}, {3, 7}}, [](const auto& x) { return linear_relu(x[0], x[1]); },
      [](const auto& x) { return relu(matmul(x[0], transpose(x[1]))); });
  check_composition(
      "self-attention", {{22, 18}},
      [](const auto& x) {
        return attention(from(x[0], 0), from(x[0], 6), from(x[0], 12), {2, 3, kQueries, kQueries, true});
      },
      [](const auto& x) {
        return slow_attention(slice(x[0], 1, 0, 6), slice(x[0], 1, 6, 6), slice(x[0], 1, 12, 6), kQueries,
                              true);
      });
  check_composition(
      "cross-attention", {{22, 6}, {8, 6}, {8, 6}},
      [](const auto& x) {
        return attention(from(x[0], 0), from(x[1], 0), from(x[2], 0), {2, 3, kQueries, kKeys});
      },
      [](const auto& x) { return slow_attention(x[0], x[1], x[2], kKeys, false); });
  // Backward writes over fresh gradients that it covers, and must add to any others.
  for (const Index spare_columns : {0, 2}) {
    const auto once = [](const auto& x) {
      return attention(from(x[0], 0), from(x[1], 0), from(x[1], 6), {2, 3, kQueries, kKeys});
    };
    check_op("keys and values in one matrix", {{22, 6}, {8, 12 + spare_columns}}, once);
    check_op("shared keys", {{22, 6}, {8, 12 + spare_columns}}, [&](const auto& x) {
      return once(std::vector{x[0] * x[0], x[1]}) * once(x);
    });
  }
  const auto slow_sum = [](const auto& x) { return 2 * x[0] + 0.5 * x[1] * dropout(x[1] * 0 + 1, kMask); };
  check_composition(
      "residual", {{3, 19}, {3, 19}}, [](const auto& x) { return residual(scaled_sum(x[0], x[1])); },
      slow_sum);
  check_composition(
      "residual_norm", {{9, 19}, {9, 19}, {19}, {19}},
      [](const auto& x) { return residual_norm(scaled_sum(x[0], x[1]), NormKind::layer, x[2], x[3]); },
      [&](const auto& x) { return over_rms(slow_sum(x) - mean(slow_sum(x), -1)) * x[2] + x[3]; });
  check_op("a sum of a value with itself", {{3, 5}, {5}},
           [](const auto& x) { return residual_norm(scaled_sum(x[0], x[0]), NormKind::layer, x[1], x[1]); });
  check_composition(
      "rms_norm", {{3, 5}, {5}}, [](const auto& x) { return rms_norm(x[0], x[1]); },
      [](const auto& x) { return over_rms(x[0]) * x[1]; });
  check_composition(
      "scale", {{3, 19}, {19}, {1}}, [](const auto& x) { return scale(scale(x[0], x[1]), x[2]); },
      [](const auto& x) { return x[0] * x[1] * x[2]; });
}

TEST_CASE("the ops of the modern block equal their composition") {
  check_composition(
      "gelu_tanh", {{37}}, [](const auto& x) { return gelu_tanh(3 * x[0]); },
      [](const auto& x) {
        const Var<double> z = 3 * x[0];
        return z * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (z + 0.044715 * pow(z, 3)))) / 2;
      });
  check_composition(
      "swiglu", {{3, 38}}, [](const auto& x) { return swiglu(x[0]); },
      [](const auto& x) {
        const Var<double> gate = slice(x[0], 1, 0, 19);
        return gate / (1 + exp(-gate)) * slice(x[0], 1, 19, 19);
      });
  check_composition(
      "lookup", {{7, 5}}, [](const auto& x) { return lookup(x[0], kTokens, 1.5); },
      [](const auto& x) {
        Var<double> rows = slice(x[0], 0, 0, 0);
        for (const Token id : kTokens) rows = concatenate(rows, slice(x[0], 0, id, 1), 0);
        return 1.5 * rows;
      });
  check_composition(
      "rotation", {{5, 11}}, [](const auto& x) { return Rotation(x[0].tape(), kPositions, 4, 100)(x[0], 2); },
      [](const auto& x) {
        std::vector<double> cosines;
        std::vector<double> sines;
        for (const int position : kPositions) {
          for (const double frequency : {1.0, 0.1}) {
            cosines.push_back(std::cos(position * frequency));
            sines.push_back(std::sin(position * frequency));
          }
        }
        const Var<double> cosine = x[0].tape().variable({5, 2}, cosines);
        const Var<double> sine = x[0].tape().variable({5, 2}, sines);
        const auto head = [&](Index first) {
          const Var<double> a = slice(x[0], 1, first, 2);
          const Var<double> b = slice(x[0], 1, first + 2, 2);
          return concatenate(a * cosine - b * sine, b * cosine + a * sine, 1);
        };
        return concatenate(concatenate(head(0), head(4), 1), slice(x[0], 1, 8, 3), 1);
      });
  check_composition(
      "grouped keys and values", {{22, 12}},
      [](const auto& x) {
        return attention(from(x[0], 0), from(x[0], 6), from(x[0], 9), {2, 3, kQueries, kQueries, true, 2});
      },
      [](const auto& x) {
        const auto twice = [&](Index first) {
          return concatenate(slice(x[0], 1, first, 3), slice(x[0], 1, first, 3), 1);
        };
        return slow_attention(slice(x[0], 1, 0, 6), twice(6), twice(9), kQueries, true);
      });
}

TEST_CASE("the ops on streams equal their composition") {
  check_composition(
      "mix_streams", {{5, 6}, {5, 57}}, [](const auto& x) { return mix_streams(x[0], x[1], 3); },
      [](const auto& x) {
        return reshape(matmul(reshape(x[0], {5, 2, 3}), reshape(x[1], {5, 3, 19})), {5, 38});
      });
  check_op("streams that mix themselves", {{3, 4}, {3, 4}},
           [](const auto& x) { return mix_streams(x[0], x[1], 2); });
  check_composition(
      "copy and mean", {{3, 6}}, [](const auto& x) { return mean_of_streams(copy_to_streams(x[0], 2), 4); },
      [](const auto& x) { return (slice(x[0], 1, 0, 3) + slice(x[0], 1, 3, 3)) / 2; });
  check_composition(
      "sinkhorn", {{19, 9}}, [](const auto& x) { return sinkhorn(2 * x[0], 3, 4); },
      [](const auto& x) {
        Var<double> m = reshape(exp(2 * x[0]), {19, 3, 3});
        for (int round = 0; round < 4; ++round) {
          m = m / sum(m, 1);
          m = m / sum(m, 2);
        }
        return reshape(m, {19, 9});
      });
  check_composition(
      "sigmoid, and a norm with no gain", {{3, 5}}, [](const auto& x) { return sigmoid(rms_norm(x[0], {})); },
      [](const auto& x) { return 1 / (1 + exp(-over_rms(x[0]))); });

  Tape<float> tape;  // a row whose exponentials all underflow
  const Var<float> logits = tape.variable({1, 4}, {500, 300, 0, -200});
  const Var<float> m = sinkhorn(logits, 2, 20);
  CHECK(distance(m.value(), std::vector{0.5, 0.5, 0.5, 0.5}) < 1e-6);
  tape.backward(sum(slice(m, 1, 0, 1)));
  CHECK(distance(logits.grad(), std::vector{0.125, -0.125, -0.125, 0.125}) < 1e-5);
}

TEST_CASE("every op takes one Var in two places") {
  const Shape row{7};
  const Shape square{7, 7};
  check_op("arithmetic", {row, row},
           [](const auto& x) { return (x[0] + x[1]) * (x[0] * x[1]) + (x[0] - x[1]) + x[0] / x[1]; });
  check_op("matmul", {square, square}, [](const auto& x) { return matmul(x[0], x[1]); });
  check_op("concatenate", {row, row}, [](const auto& x) { return concatenate(x[0], x[1], 0); });
  check_op("linear", {square, square}, [](const auto& x) { return linear(x[0], x[1]); });
  check_op("linear_relu", {row, square, row}, [](const auto& x) { return linear_relu(x[0], x[1], x[2]); });
  check_op("attention", {square, square, square}, [](const auto& x) {
    return attention(from(x[0], 0), from(x[1], 0), from(x[2], 0), {1, 7, kAll, kAll});
  });
  check_op("rms_norm", {row, row}, [](const auto& x) { return rms_norm(x[0], x[1]); });
  check_op("layer_norm", {row, row, row}, [](const auto& x) { return layer_norm(x[0], x[1], x[2]); });
  check_op("residual_norm", {row, row, row, row},
           [](const auto& x) { return residual_norm(scaled_sum(x[0], x[1]), NormKind::layer, x[2], x[3]); });
  check_op("scale", {row, row}, [](const auto& x) { return scale(x[0], x[1]); });
  check_op("scale by one number", {{1}, {1}}, [](const auto& x) { return scale(x[0], x[1]); });
  check_op("projection_loss", {square, square},
           [](const auto& x) { return projection_loss(x[0], x[1], kEach, 0.1, 1); });
}

TEST_CASE("the embedding and the loss equal their composition, with repeated ids") {
  const auto table_of = [](Tape<double>& tape, Index cols, const std::function<double(Index, Index)>& entry) {
    const Var<double> table = tape.make("table", {5, cols});
    for (Index i = 0; i < table.size(); ++i) table.value()[i] = entry(i / cols, i % cols);
    return table;
  };
  check_composition(
      "embedding", {{7, 5}}, [](const auto& x) { return embedding(x[0], kTokens, kPositions); },
      [&](const auto& x) {
        const auto sinusoid = [](Index t, Index c) {
          const double angle = kPositions[t] / std::pow(10000, static_cast<double>(c - c % 2) / 5);
          return c % 2 == 0 ? std::sin(angle) : std::cos(angle);
        };
        return matmul(table_of(x[0].tape(), 7,
                               [](Index t, Index id) { return kTokens[t] == id ? std::sqrt(5.0) : 0; }),
                      x[0]) +
               table_of(x[0].tape(), 5, sinusoid);
      });
  check_composition(
      "projection_loss", {{5, 3}, {7, 3}},
      [](const auto& x) { return projection_loss(x[0], x[1], kLabels, 0.25, 0.5); },
      [&](const auto& x) {
        const auto wanted = [](Index t, Index id) {
          return kLabels[t] == kUnscored ? 0 : 0.25 / 7 + (kLabels[t] == id ? 0.75 : 0);
        };
        return -0.5 * sum(table_of(x[0].tape(), 7, wanted) * log_softmax(matmul(x[0], transpose(x[1]))));
      });
}

TEST_CASE("a loss over several tiles of tokens and of the vocabulary equals its composition") {
  constexpr Index kRows = 150;
  constexpr Index kWords = 600;
  std::vector<Token> labels(kRows);
  for (Index t = 0; t < kRows; ++t) labels[t] = t % 7 == 0 ? kUnscored : static_cast<Token>(t * 37 % kWords);
  std::vector<double> wanted(kRows * kWords);
  for (Index i = 0; i < length(wanted); ++i) {
    const Token label = labels[i / kWords];
    wanted[i] = label == kUnscored ? 0 : 0.25 / kWords + (label == i % kWords ? 0.75 : 0);
  }
  std::array<std::vector<double>, 2> results;
  for (const bool fused : {false, true}) {
    Tape<double> tape;
    const Var<double> x = tape.variable({kRows, 3}, normals<double>(kRows * 3, 1));
    const Var<double> w = tape.variable({kWords, 3}, normals<double>(kWords * 3, 2));
    const Var<double> loss =
        fused ? projection_loss(x, w, labels, 0.25, 0.5)
              : -0.5 * sum(tape.variable({kRows, kWords}, wanted) * log_softmax(matmul(x, transpose(w))));
    tape.backward(loss);
    std::vector<double>& result = results[fused ? 1 : 0];
    result = {loss.value()[0]};
    for (const Var<double>& input : {x, w})
      result.insert(result.end(), input.grad().begin(), input.grad().end());
  }
  CHECK(distance(results[1], results[0]) < 1e-12);
}

TEST_CASE("dropout drops its share, independently along rows and columns") {
  Tape<float> tape;
  const View<float> y =
      dropout(tape.variable({300, 300}, std::vector<float>(90'000, 1)), {0.25, Key(1)}).value();
  const auto both_dropped = [&](Index lag) {
    double count = 0;
    for (Index i = 0; i + lag < y.size(); ++i) count += y[i] == 0 && y[i + lag] == 0 ? 1 : 0;
    return count / 90'000;
  };
  CHECK(near(both_dropped(0), 0.25, 0.006));
  CHECK(near(both_dropped(1), 0.0625, 0.004));
  CHECK(near(both_dropped(300), 0.0625, 0.004));
  CHECK(near(std::accumulate(y.begin(), y.end(), 0.0) / 90'000, 1, 0.01));
}

TEST_CASE("a wrong shape is named with its op") {
  Tape<float> tape;
  const Var<float> a = tape.variable({2, 3}, normals<float>(6, 1));
  const Var<float> b = tape.variable({5, 4}, normals<float>(20, 1));
  CHECK_REFUSED("add: cannot broadcast [2, 3] with [5, 4]", a + b);
  CHECK_REFUSED("matmul: cannot multiply [2, 3] by [5, 4]", matmul(a, b));
  CHECK_REFUSED("linear: x is [2, 3] but w is [5, 4]", linear(a, b));
  CHECK_REFUSED("has no axis 2", sum(a, 2));
  CHECK_REFUSED("slice", slice(a, 1, 2, 2));
  CHECK_REFUSED("reshape", reshape(a, {4}));
  CHECK_REFUSED("the gain is [5, 4]", rms_norm(a, b));
  CHECK_REFUSED("token 6 is outside the vocabulary of 5", embedding(b, kTokens, kPositions));
  CHECK_REFUSED("label 6", projection_loss(b, b, kLabels, 0, 1));
  CHECK_REFUSED("offsets", attention<float>({a}, {a}, {a}, {1, 3, kKeys, kKeys}));
  CHECK_REFUSED("groups of 2", attention<float>({a}, {a}, {a}, {3, 1, kKeys, kKeys, false, 2}));
  CHECK_REFUSED("two halves", swiglu(a));
  CHECK_REFUSED("do not divide into pairs", Rotation(tape, kPositions, 3));
  CHECK_REFUSED("not 5 rows of 3 heads of size 2", Rotation(tape, kPositions, 2)(b, 3));
  CHECK_REFUSED("dropout rate", dropout(a, {1.0}));
}

TEST_CASE("a padding row gets no gradient from a lookup") {
  Tape<double> tape;
  const Var<double> table = tape.variable({3, 1}, {1, 2, 3});
  const std::array<Token, 3> ids{1, 2, 2};
  tape.backward(sum(lookup(table, ids, 1, 1)));
  CHECK(copy_of(table.grad()) == std::vector<double>{0, 0, 2});
}

TEST_CASE("pow, abs, max, gather and detach have the gradients that are worked out by hand") {
  Tape<double> tape;
  const Var<double> x = tape.variable({3}, {1, 2, 4});
  const Var<double> p = tape.variable({}, {1.5});
  tape.backward(sum(pow(x, p)));
  CHECK(near(p.grad()[0], 13.0509, 1e-4));
  CHECK(distance(x.grad(), std::vector{1.5, 1.5 * std::sqrt(2.0), 3.0}) < 1e-12);

  const Var<double> y = tape.variable({2, 2}, {-3, 3, 0, -1});
  const std::array<Index, 2> twice{2, 2};
  tape.backward(sum(max(abs(y), 1)) + sum(gather(y, twice, {2})) + sum(detach(y)));
  CHECK(copy_of(y.grad()) == std::vector<double>{-0.5, 0.5, 2, -1});
}

}  // namespace deepnet::test
