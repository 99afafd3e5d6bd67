// Every kernel, on every instruction set of this CPU, against its slow twin.

#include "ops/kernels/multiply.hpp"
#include "tests/support.hpp"

namespace deepnet::test {
namespace {

using kernels::matrix;
using kernels::Table;

/// Random operands. With `poison`, the first or the last number of the first one is NaN.
template <Real T>
struct Operands {
  T* take(Index count) {
    std::vector<T>& values = all.emplace_back(normals<T>(count, length(all) + seed));
    if (all.size() == 1 && poison != 0) (poison > 0 ? values.front() : values.back()) = NAN;
    return values.data();
  }
  Index seed;
  int poison;
  std::vector<std::vector<T>> all{};
};

/// Runs use(table, operands) with the twin and with each target, and compares all the operands afterwards.
template <Real T, typename Use>
void compare_with_twin(Index seed, Use use, std::initializer_list<int> poisons = {0, 1, -1}) {
  for (const int poison : poisons) {
    Operands<T> expected{seed, poison};
    use(kernels::reference<T>(), expected);
    for (const kernels::Target& target : kernels::targets()) {
      Operands<T> actual{seed, poison};
      use(std::get<const Table<T>&>(std::tie(target.floats, target.doubles)), actual);
      const double worst = worst_distance(actual.all, expected.all);
      CAPTURE(target.name, poison, seed);
      CHECK(worst < (std::is_same_v<T, float> ? 1e-4 : 1e-11));
    }
  }
}

constexpr std::array<Index, 7> kWidths{1, 3, 16, 19, 32, 64, 101};

template <Real T>
kernels::Product<T> random_product(Operands<T>& in, Index m, Index n, Index k, Index form) {
  const auto either_way = [&](Index rows, Index cols, bool transposed) {
    T* data = in.take(rows * cols);
    return transposed ? matrix(data, cols, rows).transposed() : matrix(data, rows, cols);
  };
  const auto a = either_way(m, k, (form & 1) != 0);
  const auto b = either_way(k, n, (form & 2) != 0);
  return {matrix(in.take(m * (n + 2)), m, n + 2).block(0, 1, m, n),
          a,
          b,
          (form & 4) != 0,
          (form & 8) != 0 ? in.take(n) : nullptr,
          (form & 16) != 0,
          {{{a.data, 0, 4096}, {b.data, 0, -4096}}}};
}

}  // namespace

TEMPLATE_TEST_CASE("the product kernel and OpenBLAS", "", float, double) {
  Draws draws{Key(1)};
  for (Index trial = 0; trial < 64; ++trial) {
    const Index m = 1 + draws.below(40);
    const Index n = trial % 9 == 0 ? 290 : kWidths[draws.below(7)];
    const Index k = trial % 7 == 0 ? 270 : kWidths[draws.below(7)];
    CAPTURE(m, n, k);
    compare_with_twin<TestType>(trial, [&](const auto& table, auto& in) {
      table.multiplier.product(random_product(in, m, n, k, trial));
    });
    compare_with_twin<TestType>(
        trial,
        [&](const auto& table, auto& in) {
          (&table == &kernels::reference<TestType>()
               ? table.multiplier.product
               : kernels::multiply_with_blas<TestType>)(random_product(in, m, n, k, trial));
        },
        {0});
  }
}

TEST_CASE("a product that is cut into blocks") {
  compare_with_twin<float>(1,
                           [&](const auto& table, auto& in) {
                             const auto product = random_product(in, 600, 530, 3, 2 | 8 | 16);
                             if (&table == &kernels::reference<float>())
                               return table.multiplier.product(product);
                             kernels::multiply(product, {});
                           },
                           {0});
}

TEMPLATE_TEST_CASE("the kernels that attend over depth", "", float, double) {
  for (const Index dim : {2, 16, 19}) {
    compare_with_twin<TestType>(dim, [&](const auto& table, auto& in) {
      constexpr Index kTokens = 21;
      const std::array<const TestType*, 3> sources{in.take(kTokens * dim), in.take(kTokens * dim),
                                                   in.take(kTokens * dim)};
      const std::array gradients{in.take(kTokens * dim), in.take(kTokens * dim), in.take(kTokens * dim)};
      kernels::DepthMix<TestType> mix{kTokens, dim, in.take(dim), sources, 0.01F};
      std::vector<TestType> notes(mix.notes_size() + 3);
      mix.notes = notes.data() + 3;
      table.mix_depth(mix, in.take(kTokens * dim));
      table.mix_depth_backward(mix, {0, kTokens},
                               {in.take(kTokens * dim), in.take(dim), gradients, notes.data()});
    });
  }
}

TEMPLATE_TEST_CASE("the attention kernels", "", float, double) {
  for (const auto& sizes : std::vector<std::array<std::int32_t, 3>>{{1, 1, 1},
                                                                    {5, 5, 3},
                                                                    {8, 8, 8},
                                                                    {16, 16, 32},
                                                                    {37, 37, 19},
                                                                    {64, 64, 8},
                                                                    {3, 290, 20},
                                                                    {20, 2, 80},
                                                                    {100, 1, 4},
                                                                    {277, 277, 2}}) {
    const std::int32_t queries = sizes[0];
    const std::int32_t keys = sizes[1];
    const Index size = sizes[2];
    for (const Index mask : {-1, 0, 1, 2, 3, 9, 40, 150}) {  // none, causal, and then windows
      if (mask >= 0 && (queries != keys || mask > keys + 3)) continue;
      CAPTURE(queries, keys, size, mask);
      // After a sentence of three tokens. Two heads share their keys, where that is quick.
      const Index heads = queries < 200 ? 2 : 1;
      const std::array<std::int32_t, 3> query_rows{0, 3, 3 + queries};
      const std::array<std::int32_t, 3> key_rows{0, 3, 3 + keys};
      const auto attend = [&](const auto& table, auto& in, bool backward) {
        const auto by_query = [&] {
          return matrix(in.take((3 + queries) * heads * size), 3 + queries, heads * size);
        };
        const auto by_key = [&] { return matrix(in.take((3 + keys) * size), 3 + keys, size); };
        kernels::Attention<TestType> all{by_query(),
                                         by_key(),
                                         by_key(),
                                         by_query(),
                                         query_rows,
                                         key_rows,
                                         heads,
                                         size,
                                         heads,
                                         mask >= 0,
                                         std::max<Index>(mask, 0)};
        std::vector<TestType> notes(all.notes_size(), NAN);
        all.notes = notes.empty() ? nullptr : notes.data();
        std::vector<TestType> scratch(all.scratch_size(), NAN);
        all.scratch = scratch.data();
        table.attend(all);
        if (!backward) return;
        const auto dout = by_query();
        table.attend_backward(all, dout, {by_query(), by_key(), by_key(), size % 2 == 0, queries % 2 == 0});
      };
      compare_with_twin<TestType>(1, [&](const auto& table, auto& in) { attend(table, in, false); }, {1, -1});
      compare_with_twin<TestType>(2, [&](const auto& table, auto& in) { attend(table, in, true); }, {0});
    }
    std::vector<TestType> scratch(kernels::cached_query_scratch(3));
    const std::vector<std::int32_t> rows{static_cast<std::int32_t>(keys - 1), 0, 0};
    compare_with_twin<TestType>(3, [&](const auto& table, auto& in) {
      for (const Index group : {1, 3}) {
        const kernels::CachedQuery<TestType> query{in.take(2 * group * size),
                                                   in.take(keys * 4 * size),
                                                   rows,
                                                   2 * group,
                                                   size,
                                                   scratch.data(),
                                                   rows,
                                                   group};
        table.attend_cached(query, in.take(2 * group * size));
      }
    });
  }
}

TEMPLATE_TEST_CASE("the sum and norm kernels", "", float, double) {
  constexpr Index kRows = 23;
  for (const Index cols : {3, 16, 19, 32, 101}) {
    std::vector<TestType> scratch(kernels::norm_scratch(cols));
    for (Index form = 0; form < 16; ++form) {
      CAPTURE(cols, form);
      compare_with_twin<TestType>(form, [&](const auto& table, auto& in) {
        const bool with_skip = (form & 1) != 0;
        const bool centred = (form & 2) != 0;
        const bool accumulate = (form & 8) != 0;
        const kernels::Sum<TestType> sum{kRows,
                                         cols,
                                         in.take(kRows * cols),
                                         TestType(with_skip ? 0.5 : 1),
                                         with_skip ? in.take(kRows * cols) : nullptr,
                                         3,
                                         {(form & 4) != 0 ? 0.25F : 0, 77}};
        table.sum(sum, in.take(kRows * cols));
        const kernels::Norm<TestType> norm{sum,
                                           centred,
                                           in.take(cols),
                                           centred ? in.take(cols) : nullptr,
                                           in.take(kRows),
                                           in.take(kRows),
                                           accumulate ? 1e-5 : 0.1};
        table.norm(norm, in.take(kRows * cols));
        table.norm_backward(norm, {in.take(kRows * cols), in.take(cols), centred ? in.take(cols) : nullptr,
                                   in.take(kRows * cols), accumulate,
                                   with_skip ? in.take(kRows * cols) : nullptr, accumulate, scratch.data()});
      });
    }
  }
}

TEMPLATE_TEST_CASE("the row kernels", "", float, double) {
  for (const Index n : kWidths) {
    CAPTURE(n);
    compare_with_twin<TestType>(n, [&](const auto& table, auto& in) {
      TestType* x = in.take(7 * n);
      const TestType* y = in.take(7 * n);
      for (Index i = 0; i < 7 * n; ++i) x[i] *= 3;
      table.add_column_sums(matrix(x, 7, n), nullptr, in.take(n));
      table.add_column_sums(matrix(x, 7, n), y, in.take(n));
      table.scale_columns(matrix(x, 7, n), y, in.take(7 * n), n % 2 == 0);
      table.relu_backward(7 * n, x, y, in.take(7 * n));
      table.gelu(7 * n, x, in.take(7 * n));
      table.gelu_backward(7 * n, x, y, in.take(7 * n));
      table.gelu_tanh(7 * n, x, in.take(7 * n));
      table.gelu_tanh_backward(7 * n, x, y, in.take(7 * n));
      table.swiglu(matrix(x + n, 3, 2 * n), in.take(3 * n));
      table.swiglu_backward(matrix(x, 3, 2 * n), y, in.take(6 * n));
      table.rotate({matrix(x, 1, 7 * n), matrix(y, 1, 2 * n), 3, 1}, in.take(7 * n));
      table.rotate({matrix(x, 1, 7 * n), matrix(y, 1, 2 * n), 2, 1, n}, in.take(7 * n));
      table.rotate({matrix(x, 3, 2 * n), matrix(y, 3, 2 * n), 1, -1}, in.take(6 * n));
      *in.take(1) = static_cast<TestType>(table.dot(7 * n, x, y));
      *in.take(1) = static_cast<TestType>(table.dot(7 * n, x, x));
      *in.take(1) = static_cast<TestType>(table.squares(7 * n, x));
      *in.take(1) = static_cast<TestType>(table.squared_sum_of_rows(matrix(x, 7, n), y));
      table.row_squares(matrix(x, 7, n), in.take(7));
      for (Index i = 0; i < 7 * n; ++i) x[i] = 10 * x[i] - 150;  // all far below zero, and far apart
      *in.take(1) = table.log_sum_exp(7 * n, x);
      const kernels::LogitSums sums = table.exponentiate_logits(7 * n, x);
      std::ranges::copy(std::array{sums.top, sums.logits, sums.exponentials}, in.take(3));
      table.scale_and_shift(7 * n, x, 2, -0.125);
    });
    for (const bool adam : {false, true}) {
      compare_with_twin<TestType>(n, [&](const auto& table, auto& in) {
        const kernels::Update<TestType> update{
            n,    in.take(n), in.take(n), adam ? in.take(n) : nullptr, in.take(n), 0.125, 0.75, 0.5, 0.875,
            0.75, 2,          0.25};
        for (Index i = 0; i < n; ++i) update.v[i] *= update.v[i];
        const kernels::UpdateSquares squares = table.update(update, true);
        std::ranges::copy(std::array{squares.weight, squares.change}, in.take(2));
      });
    }
  }
}

TEMPLATE_TEST_CASE("the kernels on streams", "", float, double) {
  for (const Index n : kWidths) {
    CAPTURE(n);
    compare_with_twin<TestType>(n, [&](const auto& table, auto& in) {
      const TestType* x = in.take(15 * n);
      const kernels::Mixing<TestType> mixing{5, 2, 3, n, in.take(30), x};
      const TestType* dy = in.take(10 * n);
      table.mix(mixing, in.take(10 * n));
      table.mix_backward(mixing, dy, in.take(15 * n), n % 2 == 0);
      table.mix_weight_gradient(mixing, dy, in.take(30));
    });
    std::vector<TestType> scratch(kernels::sinkhorn_scratch(3, 2));
    compare_with_twin<TestType>(n, [&](const auto& table, auto& in) {
      const kernels::Sinkhorn<TestType> sinkhorn{n, 3, 2, in.take(9 * n), scratch.data()};
      table.sinkhorn(sinkhorn, in.take(9 * n));
      const TestType* dy = in.take(9 * n);
      table.sinkhorn_backward(sinkhorn, dy, in.take(9 * n));
    });
  }
}

TEST_CASE("huge and tiny numbers survive a norm, and an overflow is not hidden") {
  for (const kernels::Target& target : kernels::targets()) {
    for (const float size : {1e20F, 1e-30F}) {
      const std::vector<float> x(100, size);
      CHECK(near(std::sqrt(target.floats.dot(100, x.data(), x.data())) / size, 10, 1e-9));
      CHECK(near(std::sqrt(kernels::quick_squares(100, x.data())) / size, 10, 1e-6));
    }
    const std::vector<float> x = normals<float>(32, 1, 1e25);
    std::vector<float> out(34);
    target.floats.norm({{1, 32, x.data()}, true, x.data(), nullptr, &out[32], &out[33]}, out.data());
    CHECK(std::isnan(out[0]));
  }
}

}  // namespace deepnet::test
