#pragma once

// The few ops that the models run on. Each takes [tokens, features], the sentences of a batch laid end to end
// with no padding. An op copies the ids, offsets and keys that its gradient will need.

#include <cstdint>
#include <span>

#include "engine/random.hpp"
#include "engine/tape.hpp"

namespace deepnet {

/// A vocabulary id.
using Token = std::int32_t;

/// Sentence i has the rows from offsets[i] up to offsets[i + 1].
using Offsets = std::span<const std::int32_t>;

/// y = x Wᵀ + b        x: [..., in]   W: [out, in]   b: [out], or absent
template <Real T>
Var<T> linear(Var<T> x, Var<T> w, Var<T> b = {});

/// relu(linear(x, w, b)), in one pass.
template <Real T>
Var<T> linear_relu(Var<T> x, Var<T> w, Var<T> b = {});

/// The columns of `matrix` from `first` on, so that Q, K and V can come out of one product.
template <Real T>
struct Columns {
  Var<T> matrix;
  Index first = 0;
};

/// Which keys each query sees, and how the features divide into heads.
struct AttentionPattern {
  Index heads = 1;
  Index head_size = 0;
  Offsets queries;
  Offsets keys;
  bool causal = false;  ///< query i of a sentence sees its keys 0 to i
  Index group = 1;      ///< so many heads in a row share one head of the keys and values
  Index window = 0;     ///< if above 0, a causal query sees only the last so many of those keys
};

/// softmax(q kᵀ / √head_size) v, for each sentence and head → [queries, heads·head_size].
template <Real T>
Var<T> attention(Columns<T> q, Columns<T> k, Columns<T> v, const AttentionPattern& pattern);

/// A mean in the making, to which the parts of a batch add.
struct MeanSum {
  double sum = 0;
  double count = 0;

  void add(double value) {
    sum += value;
    ++count;
  }
};

/// Adds −Σ A ln A / ln(keys seen) for each head and each query that sees two keys or more, where A are the
/// weights that attention() gives them. It has no gradient.
template <Real T>
void add_attention_entropy(Columns<T> q, Columns<T> k, const AttentionPattern& pattern, MeanSum& entropy);

/// The weights that attention() gives in the first head of the first sentence, as [queries, keys]. They have
/// no gradient.
template <Real T>
std::vector<double> first_attention_weights(Columns<T> q, Columns<T> k, const AttentionPattern& pattern);

/// Zeroes each element with probability `rate`, and scales the others by 1 / (1 − rate).
struct Dropout {
  double rate = 0;
  Key key{};
  /// A number for each row that stands in for its position, so that a token's mask is the same in any batch.
  std::span<const std::uint32_t> row_keys{};
};

/// skip_scale·skip + branch_scale·dropout(branch), not yet computed. The skip may be absent.
template <Real T>
struct ResidualSum {
  Var<T> skip{};
  Var<T> branch{};
  double skip_scale = 1;
  double branch_scale = 1;
  Dropout dropout{};
};

/// Computes the sum.
template <Real T>
Var<T> residual(const ResidualSum<T>& sum);

/// x under a dropout mask.
template <Real T>
Var<T> dropout(Var<T> x, const Dropout& mask) {
  return mask.rate == 0 ? x : residual<T>({.branch = x, .dropout = mask});
}

/// LayerNorm subtracts each row's mean before it divides by the root mean square; RMSNorm does not.
enum class NormKind { layer, rms };

/// norm(sum)·gain + bias over the last axis, in one pass. The gain and the bias may be absent.
/// If `input_squares` is given, it receives the sum of the squares of the norm's input.
template <Real T>
Var<T> residual_norm(const ResidualSum<T>& sum, NormKind kind, Var<T> gain, Var<T> bias,
                     double* input_squares = nullptr, double epsilon = 1e-5);

/// LayerNorm over the last axis.
template <Real T>
Var<T> layer_norm(Var<T> x, Var<T> gain, Var<T> bias) {
  return residual_norm<T>({.branch = x}, NormKind::layer, gain, bias);
}

/// RMSNorm over the last axis.
template <Real T>
Var<T> rms_norm(Var<T> x, Var<T> gain) {
  return residual_norm<T>({.branch = x}, NormKind::rms, gain, {});
}

/// x ∘ factors, with one factor for each column of x, or one for all.
template <Real T>
Var<T> scale(Var<T> x, Var<T> factors);

/// table[token]·√d plus the sinusoids of the token's position → [tokens, d]        table: [vocabulary, d]
template <Real T>
Var<T> embedding(Var<T> table, std::span<const Token> tokens, std::span<const std::int32_t> positions);

/// A label that projection_loss leaves out.
inline constexpr Token kUnscored = -1;

/// Sums over the scored tokens of a batch.
struct LossTotals {
  double loss = 0;    ///< cross-entropy in nats, with label smoothing
  double nll = 0;     ///< and without
  Index correct = 0;  ///< labels whose logit was above all others; a tie does not count
  Index tokens = 0;

  double mean_loss() const { return loss / static_cast<double>(tokens); }
  double mean_nll() const { return nll / static_cast<double>(tokens); }

  LossTotals& operator+=(const LossTotals& other) {
    loss += other.loss;
    nll += other.nll;
    correct += other.correct;
    tokens += other.tokens;
    return *this;
  }
};

/// weight·Σ cross_entropy(x Wᵀ + b, labels), as a scalar, with PyTorch's label smoothing. Adds to `totals`,
/// if given. The logits exist only a block of rows at a time.
/// x: [tokens, d]   W: [vocabulary, d]   b: [vocabulary], or absent
template <Real T>
Var<T> projection_loss(Var<T> x, Var<T> w, std::span<const Token> labels, double smoothing, double weight,
                       LossTotals* totals = nullptr, Var<T> b = {});

}  // namespace deepnet
