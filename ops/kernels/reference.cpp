// The slow twin of every kernel: plain loops in double, straight from the definitions.

#include <cmath>
#include <numbers>
#include <numeric>

#include "ops/kernels/kernels.hpp"

namespace deepnet::kernels {
namespace slow {

using Row = std::vector<double>;

template <Real T>
void product(const Product<T>& p) {
  for (Index r = 0; r < p.c.rows; ++r) {
    for (Index c = 0; c < p.c.cols; ++c) {
      double sum = p.bias != nullptr ? p.bias[c] : 0;
      if (p.accumulate) sum = p.c(r, c);
      for (Index k = 0; k < p.a.cols; ++k) sum += double{p.a(r, k)} * p.b(k, c);
      p.c(r, c) = static_cast<T>(p.relu && sum < 0 ? 0 : sum);
    }
  }
}

template <Real T>
double dot(Index count, const T* x, const T* y) {
  return std::inner_product(x, x + count, y, 0.0, std::plus(), std::multiplies<double>());
}

template <Real T>
double squares(Index count, const T* x) {
  return dot(count, x, x);
}

template <Real T>
void row_squares(Matrix<const T> x, T* out) {
  for (Index r = 0; r < x.rows; ++r) out[r] = static_cast<T>(squares(x.cols, &x(r, 0)));
}

template <Real T>
double squared_sum_of_rows(const Matrix<const T>& x, const T* factors) {
  Row sum(x.cols);
  for (Index r = 0; r < x.rows; ++r) {
    for (Index c = 0; c < x.cols; ++c) sum[c] += double{factors[r]} * x(r, c);
  }
  return squares(x.cols, sum.data());
}

template <Real T>
T log_sum_exp(Index count, const T* x) {
  const double top = *std::max_element(x, x + count);
  double total = 0;
  for (Index i = 0; i < count; ++i) total += std::exp(x[i] - top);
  return static_cast<T>(top + std::log(total));
}

/// How much one query attends to each key that it sees.
template <Real T>
Row attention_weights(const Head<T>& head, Index query) {
  const Range seen = head.keys_of(query);
  Row p(seen.size());
  for (Index key = 0; key < length(p); ++key)
    p[key] = dot(head.q.cols, &head.q(query, 0), &head.k(seen.first + key, 0)) / std::sqrt(head.q.cols);
  const double log_total = log_sum_exp(length(p), p.data());
  for (double& weight : p) weight = std::exp(weight - log_total);
  return p;
}

template <Real T>
void attend_head(const Head<T>& head, Matrix<T> out) {
  for (Index query = 0; query < out.rows; ++query) {
    const Row p = attention_weights(head, query);
    const Index first = head.keys_of(query).first;
    for (Index c = 0; c < out.cols; ++c) {
      double sum = 0;
      for (Index key = 0; key < length(p); ++key) sum += p[key] * head.v(first + key, c);
      out(query, c) = static_cast<T>(sum);
    }
  }
}

template <Real T>
void attend_head_backward(const Head<T>& head, Matrix<const T> dout, const HeadGradients<T>& d) {
  const auto& [dq, dk, dv, accumulate_q, accumulate_kv] = d;
  for (const auto& [gradient, accumulate] :
       {std::pair(dq, accumulate_q), {dk, accumulate_kv}, {dv, accumulate_kv}}) {
    for (Index r = 0; !accumulate && r < gradient.rows; ++r)
      std::fill_n(&gradient(r, 0), gradient.cols, T{0});
  }
  for (Index query = 0; query < dout.rows; ++query) {
    const Row p = attention_weights(head, query);
    const Index first = head.keys_of(query).first;
    Row dp(p.size());
    for (Index key = 0; key < length(p); ++key)
      dp[key] = dot(dout.cols, &dout(query, 0), &head.v(first + key, 0));
    const double mean = dot(length(p), p.data(), dp.data());
    for (Index key = 0; key < length(p); ++key) {
      const double dscore = p[key] * (dp[key] - mean) / std::sqrt(dout.cols);
      for (Index c = 0; c < dout.cols; ++c) {
        dv(first + key, c) += static_cast<T>(p[key] * dout(query, c));
        dk(first + key, c) += static_cast<T>(dscore * head.q(query, c));
        dq(query, c) += static_cast<T>(dscore * head.k(first + key, c));
      }
    }
  }
}

template <Real T>
void attend(const Attention<T>& a) {
  for (Index i = 0; i < a.sentences() * a.heads; ++i) {
    const HeadBlocks at = a.blocks(i / a.heads, i % a.heads);
    attend_head(a.head(at), at.of_queries(a.out));
  }
}

template <Real T>
void attend_backward(const Attention<T>& a, Matrix<const T> dout, const HeadGradients<T>& d) {
  for (Index i = 0; i < a.sentences() * a.heads; ++i) {
    const HeadBlocks at = a.blocks(i / a.heads, i % a.heads);
    if (at.queries > 0) attend_head_backward(a.head(at), at.of_queries(dout), d.of(at, a.group));
  }
}

template <Real T>
void attend_cached(const CachedQuery<T>& query, T* out) {
  const Index size = query.head_size;
  const Index width = query.heads / query.group * size;
  std::vector<T> gathered;
  for (const Index row : query.rows)
    gathered.insert(gathered.end(), query.cache + row * 2 * width, query.cache + (row + 1) * 2 * width);
  const Matrix<const T> all = matrix<const T>(gathered.data(), length(query.rows), 2 * width);
  for (Index head = 0; head < query.heads; ++head) {
    const Index start = head / query.group * size;
    attend_head<T>({matrix(query.q + head * size, 1, size), all.block(0, start, all.rows, size),
                    all.block(0, width + start, all.rows, size)},
                   matrix(out + head * size, 1, size));
  }
}

template <Real T>
double branch_factor(const Sum<T>& s, Index r, Index c) {
  const std::uint32_t draw =
      Mask::hash(s.mask.row_seed(r) + static_cast<std::uint32_t>(c) * Mask::kColumnStep) >> 8;
  return static_cast<float>(draw) < s.mask.threshold() ? 0 : s.branch_scale / (1 - double{s.mask.rate});
}

template <Real T>
Row sum_row(const Sum<T>& s, Index r) {
  Row z(s.cols);
  for (Index c = 0, i = r * s.cols; c < s.cols; ++c, ++i) {
    z[c] = branch_factor(s, r, c) * s.branch[i] + (s.skip != nullptr ? double{s.skip_scale} * s.skip[i] : 0);
  }
  return z;
}

template <Real T>
void sum(const Sum<T>& s, T* out) {
  for (Index r = 0; r < s.rows; ++r) std::ranges::copy(sum_row(s, r), out + r * s.cols);
}

/// One row of a norm's input, scaled to unit variance.
struct UnitRow {
  template <Real T>
  UnitRow(const Norm<T>& n, Index r) : u(sum_row(n.input, r)), count(static_cast<double>(u.size())) {
    if (n.centred) mean = std::accumulate(u.begin(), u.end(), 0.0) / count;
    for (double& x : u) x -= mean;
    variance = dot(length(u), u.data(), u.data()) / count;
    for (double& x : u) x /= std::sqrt(variance + n.epsilon);
  }
  Row u;
  double count, mean = 0, variance = 0;
};

template <Real T>
void norm(const Norm<T>& n, T* out) {
  for (Index r = 0; r < n.input.rows; ++r) {
    const UnitRow row(n, r);
    n.means[r] = static_cast<T>(row.mean);
    n.variances[r] = static_cast<T>(row.variance);
    for (Index c = 0; c < n.input.cols; ++c)
      *out++ = static_cast<T>(row.u[c] * n.gain[c] + (n.bias != nullptr ? n.bias[c] : 0));
  }
}

template <Real T>
void norm_backward(const Norm<T>& n, const NormGradients<T>& g) {
  const Index cols = n.input.cols;
  for (Index r = 0; r < n.input.rows; ++r) {
    const UnitRow row(n, r);
    Row h(cols);
    for (Index c = 0; c < cols; ++c) h[c] = double{g.dy[r * cols + c]} * n.gain[c];
    const double mean_h = n.centred ? std::accumulate(h.begin(), h.end(), 0.0) / row.count : 0;
    const double mean_hu = dot(cols, h.data(), row.u.data()) / row.count;
    for (Index c = 0, i = r * cols; c < cols; ++c, ++i) {
      const double dz = (h[c] - mean_h - row.u[c] * mean_hu) / std::sqrt(row.variance + n.epsilon);
      g.gain[c] += static_cast<T>(g.dy[i] * row.u[c]);
      if (g.bias != nullptr) g.bias[c] += g.dy[i];
      g.branch[i] =
          static_cast<T>(dz * branch_factor(n.input, r, c) + (g.accumulate_branch ? g.branch[i] : 0));
      if (g.skip != nullptr)
        g.skip[i] = static_cast<T>(dz * n.input.skip_scale + (g.accumulate_skip ? g.skip[i] : 0));
    }
  }
}

template <Real T>
void add_column_sums(const Matrix<const T>& x, const T* y, T* out) {
  for (Index i = 0; i < x.rows * x.cols; ++i) out[i % x.cols] += x.data[i] * (y != nullptr ? y[i] : 1);
}

template <Real T>
void scale_columns(Matrix<const T> x, const T* factors, T* out, bool accumulate) {
  for (Index i = 0; i < x.rows * x.cols; ++i)
    out[i] = x.data[i] * factors[i % x.cols] + (accumulate ? out[i] : 0);
}

template <Real T>
void relu_backward(Index count, const T* y, const T* dy, T* out) {
  for (Index i = 0; i < count; ++i) out[i] = y[i] <= 0 ? 0 : dy[i];
}

double normal_distribution(double x) { return (1 + std::erf(x / std::numbers::sqrt2)) / 2; }

template <Real T>
void gelu(Index count, const T* x, T* out) {
  for (Index i = 0; i < count; ++i) out[i] = static_cast<T>(x[i] * normal_distribution(x[i]));
}

template <Real T>
void gelu_backward(Index count, const T* x, const T* dy, T* out) {
  for (Index i = 0; i < count; ++i) {
    const double density = std::exp(-0.5 * x[i] * x[i]) / std::sqrt(2 * std::numbers::pi);
    out[i] = static_cast<T>(dy[i] * (normal_distribution(x[i]) + x[i] * density));
  }
}

double gelu_angle(double x) { return std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x); }

template <Real T>
void gelu_tanh(Index count, const T* x, T* out) {
  for (Index i = 0; i < count; ++i) out[i] = static_cast<T>(x[i] * (1 + std::tanh(gelu_angle(x[i]))) / 2);
}

template <Real T>
void gelu_tanh_backward(Index count, const T* x, const T* dy, T* out) {
  for (Index i = 0; i < count; ++i) {
    const double t = std::tanh(gelu_angle(x[i]));
    const double dangle = std::sqrt(2 / std::numbers::pi) * (1 + 3 * 0.044715 * x[i] * x[i]);
    out[i] = static_cast<T>(dy[i] * (1 + t + x[i] * (1 - t * t) * dangle) / 2);
  }
}

template <Real T>
void swiglu(Matrix<const T> x, T* out) {
  const Index n = x.cols / 2;
  for (Index r = 0; r < x.rows; ++r) {
    for (Index c = 0; c < n; ++c)
      *out++ = static_cast<T>(x(r, c) / (1 + std::exp(-double{x(r, c)})) * x(r, n + c));
  }
}

template <Real T>
void swiglu_backward(Matrix<const T> x, const T* dy, T* out) {
  const Index n = x.cols / 2;
  for (Index r = 0; r < x.rows; ++r) {
    for (Index c = 0; c < n; ++c, ++dy) {
      const double g = x(r, c);
      const double gate = 1 / (1 + std::exp(-g));
      out[r * x.cols + c] = static_cast<T>(*dy * x(r, n + c) * (gate + g * gate * (1 - gate)));
      out[r * x.cols + n + c] = static_cast<T>(*dy * g * gate);
    }
  }
}

template <Real T>
void rotate(const Turn<T>& turn, T* out) {
  const Index size = turn.angles.cols + turn.still;
  const Index half = turn.angles.cols / 2;
  for (Index r = 0; r < turn.x.rows; ++r) {
    for (Index c = 0; c < turn.x.cols; ++c) {
      double value = turn.x(r, c);
      if (const Index i = c % size; c < turn.heads * size && i < 2 * half) {
        const double partner = i < half ? -turn.x(r, c + half) : turn.x(r, c - half);
        value = value * turn.angles(r, i % half) + partner * turn.direction * turn.angles(r, half + i % half);
      }
      *out++ = static_cast<T>(value);
    }
  }
}

/// Calls visit(w, x, y) with the offsets of the three numbers in each term y += w·x.
template <Real T, typename Visit>
void for_each_term(const Mixing<T>& m, Visit visit) {
  for (Index w = 0; w < m.tokens * m.outputs * m.inputs; ++w) {
    const Index input = w / (m.outputs * m.inputs) * m.inputs + w % m.inputs;
    for (Index c = 0; c < m.dim; ++c) visit(w, input * m.dim + c, w / m.inputs * m.dim + c);
  }
}

template <Real T>
void mix(const Mixing<T>& m, T* out) {
  std::fill_n(out, m.tokens * m.outputs * m.dim, T{0});
  for_each_term(m, [&](Index w, Index x, Index y) { out[y] += m.w[w] * m.x[x]; });
}

template <Real T>
void mix_backward(const Mixing<T>& m, const T* dy, T* dx, bool accumulate) {
  if (!accumulate) std::fill_n(dx, m.tokens * m.inputs * m.dim, T{0});
  for_each_term(m, [&](Index w, Index x, Index y) { dx[x] += m.w[w] * dy[y]; });
}

template <Real T>
void mix_weight_gradient(const Mixing<T>& m, const T* dy, T* dw) {
  std::fill_n(dw, m.tokens * m.outputs * m.inputs, T{0});
  for_each_term(m, [&](Index w, Index x, Index y) { dw[w] += m.x[x] * dy[y]; });
}

/// For each entry of an n×n matrix, the sum of its column in an even step, and of its row in an odd one.
Row line_sums(const Row& m, Index n, Index step) {
  Row sums(m.size());
  for (Index i = 0; i < n * n; ++i) {
    for (Index k = 0; k < n; ++k) sums[i] += step % 2 == 0 ? m[k * n + i % n] : m[i / n * n + k];
  }
  return sums;
}

/// One token's matrix before the first scaling, and after each.
template <Real T>
std::vector<Row> scalings(const Sinkhorn<T>& s, Index token) {
  Row m(s.n * s.n);
  for (Index i = 0; i < length(m); ++i) m[i] = std::exp(double{s.logits[token * length(m) + i]});
  std::vector<Row> all{m};
  for (Index step = 0; step < 2 * s.rounds; ++step) {
    std::ranges::transform(m, line_sums(m, s.n, step), m.begin(), std::divides());
    all.push_back(m);
  }
  return all;
}

template <Real T>
void sinkhorn(const Sinkhorn<T>& s, T* out) {
  for (Index t = 0; t < s.tokens; ++t) out = std::ranges::copy(scalings(s, t).back(), out).out;
}

template <Real T>
void sinkhorn_backward(const Sinkhorn<T>& s, const T* dy, T* out) {
  for (Index t = 0; t < s.tokens; ++t) {
    const std::vector<Row> m = scalings(s, t);
    Row g = m.back();
    for (double& entry : g) entry *= *dy++;
    for (Index step = 2 * s.rounds - 1; step >= 0; --step) {
      const Row sums = line_sums(g, s.n, step);
      for (Index i = 0; i < length(g); ++i) g[i] -= m[step + 1][i] * sums[i];
    }
    out = std::ranges::copy(g, out).out;
  }
}

/// One token's part of a DepthMix.
struct DepthWeights {
  template <Real T>
  DepthWeights(const DepthMix<T>& m, Index token) {
    for (const T* source : m.sources) {
      const T* v = source + token * m.dim;
      rms.push_back(std::sqrt(dot(m.dim, v, v) / static_cast<double>(m.dim) + m.epsilon));
      scores.push_back(dot(m.dim, m.query, v) / rms.back());
    }
    for (const double score : scores)
      p.push_back(std::exp(score - log_sum_exp(length(scores), scores.data())));
  }
  Row rms, scores, p;
};

template <Real T>
void mix_depth(const DepthMix<T>& m, T* out) {
  for (Index at = 0; at < m.tokens * m.dim; ++at) {
    const DepthWeights w(m, at / m.dim);
    double sum = 0;
    for (Index i = 0; i < length(w.p); ++i) sum += w.p[i] * m.sources[i][at];
    out[at] = static_cast<T>(sum);
  }
}

template <Real T>
void mix_depth_backward(const DepthMix<T>& m, Range tokens, const DepthMixGradients<T>& d) {
  for (Index t = tokens.first; t < tokens.last; ++t) {
    const DepthWeights w(m, t);
    Row dp;
    for (const T* source : m.sources) dp.push_back(dot(m.dim, d.dy + t * m.dim, source + t * m.dim));
    for (Index i = 0; i < length(dp); ++i) {
      const double dscore = w.p[i] * (dp[i] - dot(length(dp), w.p.data(), dp.data()));
      for (Index c = 0, at = t * m.dim; c < m.dim; ++c, ++at) {
        const double unit = m.sources[i][at] / w.rms[i];
        d.query[c] += static_cast<T>(dscore * unit);
        const double across = m.query[c] - w.scores[i] * unit / static_cast<double>(m.dim);
        d.sources[i][at] += static_cast<T>(w.p[i] * d.dy[at] + dscore * across / w.rms[i]);
      }
    }
  }
}

template <Real T>
LogitSums exponentiate_logits(Index count, T* x) {
  const double logits = std::accumulate(x, x + count, 0.0);
  const T top = std::isnan(logits) ? static_cast<T>(logits) : *std::max_element(x, x + count);
  for (Index i = 0; i < count; ++i) x[i] = std::exp(x[i] - top);
  return {top, logits, std::accumulate(x, x + count, 0.0)};
}

template <Real T>
void scale_and_shift(Index count, T* x, T factor, T shift) {
  for (Index i = 0; i < count; ++i) x[i] = factor * x[i] + shift;
}

template <Real T>
UpdateSquares update(const Update<T>& u, bool /*measure*/) {
  UpdateSquares squares;
  for (Index i = 0; i < u.count; ++i) {
    T direction = u.clip * u.g[i];
    if (u.m != nullptr) {
      u.m[i] = u.beta1 * u.m[i] + (1 - u.beta1) * direction;
      u.v[i] = u.beta2 * u.v[i] + (1 - u.beta2) * direction * direction;
      direction = u.m[i] / (std::sqrt(u.v[i]) * u.v_correction + u.epsilon);
    }
    const double before = u.w[i];
    u.w[i] = u.decay * u.w[i] - u.rate * direction;
    squares.weight += std::pow(double{u.w[i]}, 2);
    squares.change += std::pow(u.w[i] - before, 2);
  }
  return squares;
}

#include "ops/kernels/table-inl.hpp"

template <Real T>
constexpr Table<T> kTable = table<T>({product<T>, nullptr, nullptr});

}  // namespace slow

template <Real T>
const Table<T>& reference() {
  return slow::kTable<T>;
}
template const Table<float>& reference<float>();
template const Table<double>& reference<double>();

}  // namespace deepnet::kernels
