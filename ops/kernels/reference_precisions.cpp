// The slow twins of the products that round their inputs.

#include <functional>

#include "ops/kernels/bfloat16.hpp"
#include "ops/kernels/int16.hpp"

namespace deepnet::kernels {
namespace {

using Terms = std::vector<double>;

/// Multiplies in double, after round() has changed each row of a and each column of b.
void multiply_rounded(const Product<float>& p, const std::function<void(Terms&)>& round) {
  const auto rounded_rows = [&](Matrix<const float> x) {
    std::vector<Terms> rows(x.rows);
    for (Index r = 0; r < x.rows; ++r) {
      for (Index k = 0; k < x.cols; ++k) rows[r].push_back(x(r, k));
      round(rows[r]);
    }
    return rows;
  };
  const std::vector<Terms> a = rounded_rows(p.a);
  const std::vector<Terms> b = rounded_rows(p.b.transposed());
  for (Index r = 0; r < p.c.rows; ++r) {
    for (Index c = 0; c < p.c.cols; ++c) {
      double sum = p.bias != nullptr ? p.bias[c] : 0;
      if (p.accumulate) sum = p.c(r, c);
      for (Index k = 0; k < p.a.cols; ++k) sum += a[r][k] * b[c][k];
      p.c(r, c) = static_cast<float>(p.relu && sum < 0 ? 0 : sum);
    }
  }
}

/// x with `bits` significant bits, of which whole() decides the last.
double with_bits(double x, int bits, double (*whole)(double)) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(whole(std::ldexp(fraction, bits)), exponent - bits);
}

}  // namespace

void reference_bfloat16_product(const Product<float>& product) {
  multiply_rounded(product, [](Terms& terms) {
    for (double& x : terms) x = static_cast<float>(with_bits(x, 8, std::nearbyint));
  });
}

void reference_int16_product(const Product<float>& product) {
  multiply_rounded(product, [](Terms& terms) {
    for (Index first = 0; first < length(terms); first += kRunTerms) {
      const std::span run = std::span(terms).subspan(first, std::min(kRunTerms, length(terms) - first));
      double squares = 0;
      for (const double x : run) squares += x * x;
      const double exact = std::min<double>(kIntegerLength / std::sqrt(squares), kLargestScale);
      const double scale = with_bits(exact, kScaleBits, std::floor);
      for (double& x : run) x = std::isfinite(squares) ? std::nearbyint(x * scale) / scale : NAN;
    }
  });
}

}  // namespace deepnet::kernels
