// Every way of computing a product that this CPU has, in each precision, against the slow twins.

#include "ops/elementary.hpp"
#include "ops/fused.hpp"
#include "ops/kernels/bfloat16.hpp"
#include "ops/kernels/int16.hpp"
#include "ops/kernels/multiply.hpp"
#include "ops/packed_weights.hpp"
#include "tests/support.hpp"

namespace deepnet::test {
namespace {

using kernels::matrix;
using kernels::Multiplier;
using kernels::Precision;
using Kernel = std::function<void(kernels::Product<float>)>;

struct NamedMultiplier {
  std::string name;
  Multiplier<float> multiplier;
};

/// The slow ones too, which this CPU would never choose.
std::vector<NamedMultiplier> multipliers(Precision precision) {
  std::vector<NamedMultiplier> all;
  if (precision == Precision::i16) {
    for (const kernels::Int16Unit& unit : kernels::int16_units()) all.push_back({unit.name, unit.multiplier});
    return all;
  }
  for (const kernels::Target& target : kernels::targets())
    all.push_back({target.name, precision == Precision::f32 ? target.floats.multiplier : target.rounding});
  if (precision == Precision::f32) return all;
  for (const kernels::Bfloat16Unit& unit : kernels::bfloat16_units())
    all.push_back({unit.name, unit.multiplier});
  return all;
}

Kernel twin(Precision precision) {
  if (precision == Precision::i16) return kernels::reference_int16_product;
  return precision == Precision::f32 ? kernels::reference<float>().multiplier.product
                                     : kernels::reference_bfloat16_product;
}

Kernel packing_first(const Multiplier<float>& multiplier, const Kernel& then) {
  return [=](kernels::Product<float> product) {
    const detail::Pages packed(multiplier.packed_bytes(product.b.rows, product.b.cols));
    multiplier.pack(product.b, packed.as<void>());
    product.packed_b = packed.as<void>();
    then(product);
  };
}

/// Normal numbers of 19 bits, which an i16 scale multiplies exactly, with FMA or without.
std::vector<float> short_normals(Index count, Index seed, double deviation = 1) {
  std::vector<float> values = normals<float>(count, seed, deviation);
  for (float& x : values) x = std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) >> 5 << 5);
  return values;
}

/// An [m, k] × [k, n] product. The bits of `form` transpose a and b, accumulate, add a bias and apply ReLU.
struct Problem {
  Index m, n, k, form;
  std::vector<float> a = short_normals(m * k, 1, 1 / std::sqrt(k + 1));
  std::vector<float> b = short_normals(k * n, 2);
  std::vector<float> bias = normals<float>(n, 3);

  /// c, with a margin on both sides of each row that must not be written.
  std::vector<float> solve(const Kernel& kernel) const {
    std::vector<float> c = normals<float>(m * (n + 2), 4);
    kernel({.c = matrix(c.data(), m, n + 2).block(0, 1, m, n),
            .a = (form & 1) != 0 ? matrix(a.data(), k, m).transposed() : matrix(a.data(), m, k),
            .b = (form & 2) != 0 ? matrix(b.data(), n, k).transposed() : matrix(b.data(), k, n),
            .accumulate = (form & 4) != 0,
            .bias = (form & 8) != 0 ? bias.data() : nullptr,
            .relu = (form & 16) != 0,
            .upcoming = {{{a.data(), 0, 4096}, {b.data(), 0, -4096}}}});
    return c;
  }
};

bool agree(const std::vector<float>& x, const std::vector<float>& y) { return test::distance(x, y) < 1e-5; }

}  // namespace

TEST_CASE("every multiplier agrees with its twin, carries NaN, and gives the same bits from a packed b") {
  const Precision precision = GENERATE(Precision::f32, Precision::bf16, Precision::i16);
  constexpr std::array<Index, 8> kSizes{1, 5, 16, 19, 32, 47, 64, 101};
  Draws draws{Key(1)};
  for (Index trial = 0; trial < 64; ++trial) {
    Problem problem{kSizes[draws.below(8)], kSizes[draws.below(8)], kSizes[draws.below(8)], trial};
    if (trial % 3 == 1) problem.a.back() = NAN;
    if (trial % 3 == 2) problem.b.front() = NAN;
    const std::vector<float> expected = problem.solve(twin(precision));
    for (const NamedMultiplier& each : multipliers(precision)) {
      CAPTURE(each.name, problem.m, problem.n, problem.k, trial);
      const std::vector<float> c = problem.solve(each.multiplier.product);
      CHECK(agree(c, expected));
      if (trial % 3 == 0)
        CHECK((problem.solve(packing_first(each.multiplier, each.multiplier.product)) == c));
    }
  }
}

TEST_CASE("products that are larger than a block for the cache, or for a thread") {
  const Precision precision = GENERATE(Precision::f32, Precision::bf16, Precision::i16);
  for (const Problem& problem :
       {Problem{3, 1043, 530, 2 | 8 | 16}, Problem{5, 70, 2100, 8 | 16}, Problem{140, 270, 260, 1 | 4},
        Problem{200, 70, 520, 8}, Problem{7, 9, 0, 8}}) {
    CAPTURE(problem.m, problem.n, problem.k);
    const std::vector<float> expected = problem.solve(twin(precision));
    for (const NamedMultiplier& each : multipliers(precision)) {
      CAPTURE(each.name);
      CHECK(agree(problem.solve(each.multiplier.product), expected));
      CHECK(agree(problem.solve(packing_first(each.multiplier, each.multiplier.product)), expected));
    }
    for (const Products products : {Products::tiles, Products::blas}) {
      if (products == Products::blas && precision == Precision::i16) continue;  // which is in f32
      const Kernel multiply = [&](const auto& product) { kernels::multiply(product, {products, precision}); };
      CHECK(agree(problem.solve(multiply), expected));
      CHECK(agree(problem.solve(packing_first(kernels::tiles<float>(precision), multiply)), expected));
    }
  }
}

TEST_CASE("bfloat16 is the nearest number, the even one at a tie, on either side of a product") {
  constexpr float kPlace = 0x1p-7F;                            // the last place of a bfloat16 between 1 and 2
  const auto smallest_nan = std::bit_cast<float>(0x7f800001);  // dropping its low half would leave infinity
  const auto largest_nan = std::bit_cast<float>(0xffffffff);   // and rounding this one up would leave 0
  const std::vector<std::array<float, 2>> cases{{1 + 0.49F * kPlace, 1},
                                                {1 + 0.51F * kPlace, 1 + kPlace},
                                                {1 + 0.5F * kPlace, 1},
                                                {1 + 1.5F * kPlace, 1 + 2 * kPlace},
                                                {-2 + 0.25F * kPlace, -2},
                                                {0x1.01fp-100F, 0x1.02p-100F},
                                                {std::numeric_limits<float>::max(), INFINITY},
                                                {-INFINITY, -INFINITY},
                                                {smallest_nan, NAN},
                                                {largest_nan, NAN}};
  std::vector<NamedMultiplier> all = multipliers(Precision::bf16);
  all.push_back({"the twin", {kernels::reference_bfloat16_product, nullptr, nullptr}});
  for (const std::array<float, 2>& pair : cases) {
    const auto is_right = [&](float x) { return x == pair[1] || (std::isnan(x) && std::isnan(pair[1])); };
    CAPTURE(pair[0]);
    CHECK(is_right(kernels::nearest_bfloat16(pair[0])));
    for (const NamedMultiplier& each : all) {
      const float one = 1;
      std::array<float, 2> c{};
      each.multiplier.product({matrix(c.data(), 1, 1), matrix(pair.data(), 1, 1), matrix(&one, 1, 1)});
      each.multiplier.product({matrix(&c[1], 1, 1), matrix(&one, 1, 1), matrix(pair.data(), 1, 1)});
      CAPTURE(each.name);
      CHECK(std::ranges::all_of(c, is_right));
    }
  }
}

TEST_CASE("a tape in bf16 rounds the inputs of every product, forward and backward") {
  Tape<float> tape;
  tape.use(Precision::bf16);
  constexpr Index kSize = 20;
  const auto product = [](kernels::Matrix<const float> a, kernels::Matrix<const float> b) {
    std::vector<float> c(kSize * kSize);
    kernels::reference_bfloat16_product({matrix(c.data(), kSize, kSize), a, b});
    return c;
  };
  for (const bool fused : {true, false}) {
    const Var<float> x = tape.variable({kSize, kSize}, normals<float>(kSize * kSize, 1));
    const Var<float> w = tape.variable({kSize, kSize}, normals<float>(kSize * kSize, 2));
    const Scope<float> scope(tape);
    const Var<float> y = fused ? linear(x, w) : matmul(x, transpose(w, 0, 1));
    scope.backward(y, y.value());
    CHECK(agree(copy_of(y.value()), product(matrix(x.value()), matrix(w.value()).transposed())));
    CHECK(agree(copy_of(x.grad()), product(matrix(y.value()), matrix(w.value()))));
    CHECK(agree(copy_of(w.grad()), product(matrix(y.value()).transposed(), matrix(x.value()))));
  }

  // The first logit is 1.001 in float32, and 1 in bfloat16.
  const std::array<Token, 1> label{0};
  const Var<float> loss =
      projection_loss(tape.variable({1, 1}, {1.001F}), tape.variable({2, 1}, {1, 0}), label, 0, 1);
  CHECK(near(loss.item(), std::log(1 + std::exp(-1.0)), 1e-6));

  CHECK_REFUSED("need a Tape<float>", Tape<double>().use(Precision::bf16));
}

TEST_CASE("16-bit integers are within 1e-3 of float32, at any size of a and b that float32 can multiply") {
  const Problem unit{7, 20, 300, 0};
  for (const auto& powers : std::vector<std::array<int, 2>>{
           {0, 0}, {-100, -7}, {-7, -100}, {123, -100}, {-100, 123}, {56, 56}, {-999, 123}}) {
    Problem problem = unit;
    for (float& x : problem.a) x = std::ldexp(x, powers[0]);
    for (float& x : problem.b) x = std::ldexp(x, powers[1]);
    const auto solve = [&](const Kernel& kernel) {
      std::vector<float> c(unit.m * unit.n);
      kernel({matrix(c.data(), unit.m, unit.n), matrix(problem.a.data(), unit.m, unit.k),
              matrix(problem.b.data(), unit.k, unit.n)});
      return c;
    };
    for (const NamedMultiplier& each : multipliers(Precision::i16)) {
      CAPTURE(each.name, powers[0], powers[1]);
      CHECK(test::distance(solve(each.multiplier.product), solve(twin(Precision::f32))) < 1e-3);
      CHECK(agree(solve(each.multiplier.product), solve(twin(Precision::i16))));
    }
  }
}

TEST_CASE("no sum of 16-bit integers overflows, and infinity reaches only its own row and column") {
  // A row times itself is the largest sum. Its length is all in one term, or spread evenly over many.
  constexpr Index kTerms = 700;
  std::vector<float> x(40 * kTerms);
  for (Index row = 0; row < 40; ++row) {
    const float size = std::pow(-1.02F, static_cast<float>(row));
    std::fill_n(&x[row * kTerms], row % 4 == 0 ? kTerms : row % 4, size);
  }
  x.back() = INFINITY;
  const auto rows = matrix<const float>(x.data(), 40, kTerms);
  std::vector<float> expected(1600);
  twin(Precision::f32)({matrix(expected.data(), 40, 40), rows, rows.transposed()});
  for (Index i = 0; i < 40; ++i) expected[39 * Index{40} + i] = expected[i * 40 + 39] = NAN;
  for (const NamedMultiplier& each : multipliers(Precision::i16)) {
    std::vector<float> c(expected.size());
    each.multiplier.product({matrix(c.data(), 40, 40), rows, rows.transposed()});
    CAPTURE(each.name);
    CHECK(test::distance(c, expected) < 1e-3);
  }
}

TEST_CASE("i16 is used where it gains, and a decoded row does not depend on how many there are") {
  const auto precision_of = [](Products products, Index m, Index n, Index k, bool packed = false) {
    return kernels::chosen({products, Precision::i16}, m, n, k, packed).precision;
  };
  const Precision gaining = kernels::int16_units().front().fast ? Precision::i16 : Precision::f32;
  CHECK(precision_of(Products::automatic, 512, 512, 512) == gaining);
  CHECK(precision_of(Products::automatic, 512, 16, 512) == Precision::f32);
  CHECK(precision_of(Products::automatic, 1, 512, 512) == Precision::f32);
  CHECK(precision_of(Products::automatic, 1, 512, 512, true) == gaining);
  CHECK(precision_of(Products::tiles, 1, 1, 1) == Precision::i16);
  CHECK(precision_of(Products::blas, 512, 512, 512) == Precision::f32);
}

TEST_CASE("packed weights change no bit, and hold only the weights, within their limit") {
  const Precision precision = GENERATE(Precision::f32, Precision::bf16, Precision::i16);
  constexpr Index kIn = 530;
  constexpr Index kOut = 601;
  std::vector<float> weights = normals<float>(kOut * kIn, 1);
  std::vector<float> other = weights;
  const View<float> w(weights.data(), {kOut, kIn});
  const auto product = [&](PackedWeights<float>* packed, Products products = Products::tiles) {
    Tape<float> tape;
    tape.use(products);
    tape.use(precision);
    tape.keep_packed(packed);
    return copy_of(linear(tape.variable({5, kIn}, normals<float>(5 * kIn, 2)), tape.borrow("w", w)).value());
  };
  PackedWeights<float> packed(weights, 1 << 30);
  const std::vector<float> expected = product(nullptr);
  CHECK(product(&packed) == expected);
  CHECK(packed.find(View<float>(other.data(), w.shape()), precision) == nullptr);
  CHECK(PackedWeights<float>(weights, kIn * kOut).find(w, precision) == nullptr);
  PackedWeights<float> unused(weights, 1 << 30);
  product(&unused, Products::blas);

  std::ranges::fill(weights, 0.0F);  // which shows whether a copy was made before
  CHECK(product(&packed) == expected);
  CHECK(product(&unused) == std::vector<float>(expected.size()));
}

}  // namespace deepnet::test
