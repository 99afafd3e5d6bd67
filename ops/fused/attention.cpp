#include "ops/fused.hpp"
#include "ops/kernels/kernels.hpp"
#include "ops/kernels/workspace.hpp"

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

/// The kernels' view of an attention, with no room yet for its result.
template <Real T>
kernels::Attention<T> heads_of(Columns<T> q, Columns<T> k, Columns<T> v, const AttentionPattern& pattern) {
  const Index width = pattern.heads * pattern.head_size;
  const auto columns = [](Columns<T> x, Index count) {
    const kernels::Matrix<const T> all = kernels::matrix(x.matrix.value());
    return all.block(0, x.first, all.rows, count);
  };
  const kernels::Attention<T> all{.q = columns(q, width),
                                  .k = columns(k, width / pattern.group),
                                  .v = columns(v, width / pattern.group),
                                  .out = {},
                                  .queries = pattern.queries,
                                  .keys = pattern.keys,
                                  .heads = pattern.heads,
                                  .head_size = pattern.head_size,
                                  .group = pattern.group,
                                  .causal = pattern.causal,
                                  .window = pattern.window};
  for (Index s = 0; s < all.sentences(); ++s) {
    const kernels::HeadBlocks at = all.blocks(s, 0);
    require(at.queries == 0 || (pattern.causal ? at.keys == at.queries : at.keys > 0),
            "attention: sentence {} has {} queries but {} keys", s, at.queries, at.keys);
  }
  return all;
}

/// Scratch memory on the tape would be where the next values go, which is not yet in the cache.
template <Real T>
kernels::Attention<T> with_scratch(kernels::Attention<T> all) {
  all.scratch = static_cast<T*>(kernels::thread_scratch(all.scratch_size() * Index{sizeof(T)}));
  return all;
}

/// Calls visit(head, blocks) for every head of every sentence that has a query.
template <Real T, typename Visit>
void for_each_head(const kernels::Attention<T>& all, Visit visit) {
  for (Index i = 0; i < all.sentences() * all.heads; ++i) {
    const kernels::HeadBlocks at = all.blocks(i / all.heads, i % all.heads);
    if (at.queries > 0) visit(all.head(at), at);
  }
}

/// The gradients of the operands' whole matrices. In the usual layers they hold nothing yet, and backward
/// reaches each of their numbers once, so they need no zeroing.
template <Real T>
kernels::HeadGradients<T> operand_gradients(Columns<T> q, Columns<T> k, Columns<T> v,
                                            const kernels::Attention<T>& all) {
  const std::array operands{q.matrix, k.matrix, v.matrix};
  const std::array slots{q.matrix.grad_slot(), k.matrix.grad_slot(), v.matrix.grad_slot()};
  const auto& [dq, dk, dv] = slots;
  const Index width = all.q.cols;
  const Index key_width = all.k.cols;
  const bool keys_then_values =
      dk.data == dv.data && v.first == k.first + key_width && v.first + key_width == v.matrix.cols();
  const bool queries_before = dq.data == dk.data ? q.first == 0 && k.first == width
                                                 : q.matrix.cols() == width && k.first == 0 && !dk.accumulate;
  const bool no_empty_sentence = std::ranges::adjacent_find(all.queries) == all.queries.end();
  const bool written_whole = !dq.accumulate && keys_then_values && queries_before && no_empty_sentence;
  for (int i = 0; i < 3; ++i) {
    if (!written_whole && !slots[i].accumulate) std::fill_n(slots[i].data, operands[i].size(), T{0});
  }
  const auto like = [](const kernels::Matrix<const T>& x, T* first) {
    return kernels::Matrix<T>{first, x.rows, x.cols, x.row_stride};
  };
  return {like(all.q, dq.data + q.first), like(all.k, dk.data + k.first), like(all.v, dv.data + v.first),
          !written_whole, !written_whole};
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
  kernels::Attention<T> all = heads_of(q, k, v, pattern);
  all.out = kernels::matrix(y.value());
  all.queries = tape.keep(pattern.queries);
  all.keys = tape.keep(pattern.keys);
  if (const Index notes = all.notes_size(); notes > 0) all.notes = tape.scratch(notes).data();
  kernels::fastest_at<T>(all.head_size).attend(with_scratch(all));

  // With P = softmax(q kᵀ / √size), which is computed again and not stored:
  //   dv += Pᵀ dy,   dP = dy vᵀ,   dS = P ∘ (dP − Σ P ∘ dP) / √size,   dq += dS k,   dk += dSᵀ q
  tape.record(y, [=](const View<const T>& dy) {
    const auto gradients = operand_gradients(q, k, v, all);
    kernels::fastest_at<T>(all.head_size).attend_backward(with_scratch(all), kernels::matrix(dy), gradients);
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
  for_each_head(heads_of(q, k, k, pattern), [&](const kernels::Head<T>& head, const kernels::HeadBlocks& at) {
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
  for_each_head(heads_of(q, k, k, pattern), [&](const kernels::Head<T>& head, const kernels::HeadBlocks& at) {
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
