#include "ops/fused.hpp"
#include "ops/kernels/kernels.hpp"

namespace deepnet {
namespace {

template <Real T>
void check_operand(const char* name, const Columns<T>& x, Offsets offsets, Index width) {
  require(x.matrix.shape().rank() == 2 && x.first >= 0 && x.first + width <= x.matrix.cols(),
          "attention: {} is {}, which has no {} columns from {}", name, x.matrix.shape(), width, x.first);
  require(!offsets.empty() && offsets.front() == 0 && offsets.back() == x.matrix.rows() &&
              std::is_sorted(offsets.begin(), offsets.end()),
          "attention: the offsets of {} must rise from 0 to its {} rows", name, x.matrix.rows());
}

/// One head of one sentence, as blocks of the matrices over all tokens.
struct HeadBlocks {
  Index first_query, queries, first_key, keys, head, group, size;

  template <typename T>
  kernels::Matrix<T> of_queries(const kernels::Matrix<T>& all, Index first = 0) const {
    return all.block(first_query, first + head * size, queries, size);
  }
  template <typename T>
  kernels::Matrix<T> of_keys(const kernels::Matrix<T>& all, Index first) const {
    return all.block(first_key, first + head / group * size, keys, size);
  }
};

/// Calls visit(head, blocks) for every head of every sentence.
template <Real T, typename Visit>
void for_each_head(Columns<T> q, Columns<T> k, Columns<T> v, const AttentionPattern& pattern, Visit visit) {
  const auto qs = kernels::matrix(q.matrix.value());
  const auto ks = kernels::matrix(k.matrix.value());
  const auto vs = kernels::matrix(v.matrix.value());
  for (Index s = 0; s + 1 < length(pattern.queries); ++s) {
    HeadBlocks at{.first_query = pattern.queries[s],
                  .queries = pattern.queries[s + 1] - pattern.queries[s],
                  .first_key = pattern.keys[s],
                  .keys = pattern.keys[s + 1] - pattern.keys[s],
                  .head = 0,
                  .group = pattern.group,
                  .size = pattern.head_size};
    if (at.queries == 0) continue;
    require(pattern.causal ? at.keys == at.queries : at.keys > 0,
            "attention: sentence {} has {} queries but {} keys", s, at.queries, at.keys);
    const Scope<T> temporary(q.matrix.tape());
    T* scratch = q.matrix.tape().scratch(kernels::attention_scratch(at.keys, at.size, pattern.window)).data();
    for (; at.head < pattern.heads; ++at.head) {
      visit(kernels::Head<T>{at.of_queries(qs, q.first), at.of_keys(ks, k.first), at.of_keys(vs, v.first),
                             pattern.causal, scratch, pattern.window},
            at);
    }
  }
}

/// The gradients of the operands' whole matrices. In the usual layers they hold nothing yet, and backward
/// reaches each of their numbers once, so they need no zeroing.
template <Real T>
kernels::HeadGradients<T> operand_gradients(Columns<T> q, Columns<T> k, Columns<T> v,
                                            const AttentionPattern& pattern) {
  const std::array operands{q.matrix, k.matrix, v.matrix};
  const std::array slots{q.matrix.grad_slot(), k.matrix.grad_slot(), v.matrix.grad_slot()};
  const auto& [dq, dk, dv] = slots;
  const Index width = pattern.heads * pattern.head_size;
  const Index key_width = width / pattern.group;
  const bool keys_then_values =
      dk.data == dv.data && v.first == k.first + key_width && v.first + key_width == v.matrix.cols();
  const bool queries_before = dq.data == dk.data ? q.first == 0 && k.first == width
                                                 : q.matrix.cols() == width && k.first == 0 && !dk.accumulate;
  const bool no_empty_sentence = std::ranges::adjacent_find(pattern.queries) == pattern.queries.end();
  const bool written_whole = !dq.accumulate && keys_then_values && queries_before && no_empty_sentence;
  for (int i = 0; i < 3; ++i) {
    if (!written_whole && !slots[i].accumulate) std::fill_n(slots[i].data, operands[i].size(), T{0});
  }
  const auto whole = [&](int i) {
    return kernels::matrix(slots[i].data, operands[i].rows(), operands[i].cols());
  };
  return {whole(0), whole(1), whole(2), !written_whole, !written_whole};
}

}  // namespace

template <Real T>
Var<T> attention(Columns<T> q, Columns<T> k, Columns<T> v, const AttentionPattern& pattern) {
  require(pattern.heads > 0 && pattern.head_size > 0, "attention: cannot have {} heads of size {}",
          pattern.heads, pattern.head_size);
  require(pattern.group > 0 && pattern.heads % pattern.group == 0,
          "attention: {} heads do not divide into groups of {}", pattern.heads, pattern.group);
  require(pattern.window == 0 || (pattern.window > 0 && pattern.causal),
          "attention: a window must be positive, and needs a causal pattern");
  const Index width = pattern.heads * pattern.head_size;
  check_operand("q", q, pattern.queries, width);
  check_operand("k", k, pattern.keys, width / pattern.group);
  check_operand("v", v, pattern.keys, width / pattern.group);
  require(pattern.queries.size() == pattern.keys.size(),
          "attention: the queries have {} sentences but the keys {}", pattern.queries.size() - 1,
          pattern.keys.size() - 1);

  Tape<T>& tape = q.matrix.tape();
  const Var<T> y = tape.make("attention", {q.matrix.rows(), width}, {q.matrix, k.matrix, v.matrix});
  const auto ys = kernels::matrix(y.value());
  for_each_head(q, k, v, pattern, [&](const kernels::Head<T>& head, const HeadBlocks& at) {
    kernels::fastest<T>().attend(head, at.of_queries(ys));
  });

  AttentionPattern kept = pattern;
  kept.queries = tape.keep(pattern.queries);
  kept.keys = tape.keep(pattern.keys);
  // With P = softmax(q kᵀ / √size), which is computed again and not stored:
  //   dv += Pᵀ dy,   dP = dy vᵀ,   dS = P ∘ (dP − Σ P ∘ dP) / √size,   dq += dS k,   dk += dSᵀ q
  tape.record(y, [=](View<const T> upstream) {
    const auto dy = kernels::matrix(upstream);
    const auto gradients = operand_gradients(q, k, v, kept);
    for_each_head(q, k, v, kept, [&](const kernels::Head<T>& head, const HeadBlocks& at) {
      const bool follows_its_group = at.head % at.group > 0;
      kernels::fastest<T>().attend_backward(
          head, at.of_queries(dy),
          {at.of_queries(gradients.q, q.first), at.of_keys(gradients.k, k.first),
           at.of_keys(gradients.v, v.first), gradients.accumulate_q,
           gradients.accumulate_kv || follows_its_group});
    });
  });
  return y;
}

template <Real T>
void add_attention_entropy(Columns<T> q, Columns<T> k, const AttentionPattern& pattern, MeanSum& entropy) {
  constexpr Index kQueries = 32;  // at a time, so that memory stays linear in the sentence's length
  const kernels::Table<T>& kernel = kernels::fastest<T>();
  const auto scale = static_cast<T>(1 / std::sqrt(pattern.head_size));
  std::vector<T> scores;
  std::vector<T> exponentials;
  for_each_head(q, k, k, pattern, [&](const kernels::Head<T>& head, const HeadBlocks& at) {
    Range keys;  // that the present queries see
    for (Index query = 0; query < at.queries; ++query) {
      if (query % kQueries == 0) {
        const Index rows = std::min(kQueries, at.queries - query);
        keys = {head.keys_of(query).first, head.keys_of(query + rows - 1).last};
        scores.resize(rows * keys.size());
        kernel.multiplier.product({.c = kernels::matrix(scores.data(), rows, keys.size()),
                                   .a = head.q.block(query, 0, rows, at.size),
                                   .b = head.k.block(keys.first, 0, keys.size(), at.size).transposed()});
      }
      const Index seen = head.keys_of(query).size();
      if (seen < 2) continue;
      // With s = score − max and Z = Σ exp s, the entropy is ln Z − Σ s·exp s / Z.
      T* s = scores.data() + query % kQueries * keys.size() + head.keys_of(query).first - keys.first;
      const T top = *std::max_element(s, s + seen);
      std::transform(s, s + seen, s, [&](T score) { return (score - top) * scale; });
      exponentials.assign(s, s + seen);
      const double z = kernel.exponentiate_logits(seen, exponentials.data()).exponentials;
      entropy.add((std::log(z) - kernel.dot(seen, s, exponentials.data()) / z) / std::log(seen));
    }
  });
}

template <Real T>
std::vector<double> first_attention_weights(Columns<T> q, Columns<T> k, const AttentionPattern& pattern) {
  std::vector<double> weights;
  for_each_head(q, k, k, pattern, [&](const kernels::Head<T>& head, const HeadBlocks& at) {
    if (!weights.empty()) return;
    weights.resize(at.queries * at.keys);
    for (Index query = 0; query < at.queries; ++query) {
      const Index first = head.keys_of(query).first;
      const Index seen = head.keys_of(query).size();
      double* row = &weights[query * at.keys + first];
      for (Index key = 0; key < seen; ++key)
        row[key] = kernels::fastest<T>().dot(at.size, &head.q(query, 0), &head.k(first + key, 0)) /
                   std::sqrt(at.size);
      const double total = kernels::fastest<double>().exponentiate_logits(seen, row).exponentials;
      std::for_each_n(row, seen, [&](double& weight) { weight /= total; });
    }
  });
  return weights;
}

template std::vector<double> first_attention_weights(Columns<float>, Columns<float>, const AttentionPattern&);
template std::vector<double> first_attention_weights(Columns<double>, Columns<double>,
                                                     const AttentionPattern&);
template void add_attention_entropy(Columns<float>, Columns<float>, const AttentionPattern&, MeanSum&);
template void add_attention_entropy(Columns<double>, Columns<double>, const AttentionPattern&, MeanSum&);
template Var<float> attention(Columns<float>, Columns<float>, Columns<float>, const AttentionPattern&);
template Var<double> attention(Columns<double>, Columns<double>, Columns<double>, const AttentionPattern&);

}  // namespace deepnet
