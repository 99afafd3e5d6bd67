#include "ops/mixtures.hpp"

#include "ops/gradient_terms.hpp"
#include "ops/kernels/long_sum.hpp"

namespace deepnet {
namespace {

/// The result of `op`, which has the shape of every term.
template <Real T>
Var<T> make_like(const char* op, Var<T> factors, std::span<const Var<T>> terms) {
  require(!terms.empty(), "{}: there are no terms", op);
  for (const Var<T>& term : terms) {
    require(&term.tape() == &factors.tape(), "these Vars are on different tapes");
    require(term.shape() == terms[0].shape(), "{}: one term is {} but another is {}", op, terms[0].shape(),
            term.shape());
  }
  return factors.tape().make(op, terms[0].shape(), {factors, terms.front(), terms.back()});
}

}  // namespace

template <Real T>
Var<T> weighted_sum(Var<T> weights, std::span<const Var<T>> terms) {
  require(weights.size() == length(terms), "weighted_sum: {} weights for {} terms", weights.size(),
          terms.size());
  const Var<T> y = make_like("weighted_sum", weights, terms);
  for (Index i = 0; i < length(terms); ++i)
    kernels::add_scaled(y.size(), terms[i].value().data(), weights.value()[i], y.value().data(), i > 0);

  // dweightᵢ += dy · termᵢ,   dtermᵢ += weightᵢ·dy
  y.tape().record(y, [weights, kept = y.tape().keep(terms)](View<const T> dy) {
    for (Index i = 0; i < length(kept); ++i) {
      weights.grad()[i] +=
          static_cast<T>(kernels::fastest<T>().dot(dy.size(), dy.data(), kept[i].value().data()));
      add_scaled(kept[i].grad_slot(), weights.value()[i], dy);
    }
  });
  return y;
}

template <Real T>
Var<T> attend_over_depth(Var<T> query, std::span<const Var<T>> sources, double epsilon) {
  const Var<T> y = make_like("attend_over_depth", query, sources);
  require(query.shape() == Shape{y.cols()}, "attend_over_depth: the sources are {} but the query is {}",
          y.shape(), query.shape());
  Tape<T>& tape = y.tape();
  const std::span<const T*> values = tape.template scratch<const T*>(length(sources));
  std::ranges::transform(sources, values.begin(), [](Var<T> source) { return source.value().data(); });
  kernels::DepthMix<T> mix{.tokens = y.rows(),
                           .dim = y.cols(),
                           .query = query.value().data(),
                           .sources = values,
                           .epsilon = static_cast<T>(epsilon)};
  mix.notes = tape.scratch(mix.notes_size()).data();
  kernels::fastest<T>().mix_depth(mix, y.value().data());

  // With r = 1 / rms(v), s = r·(query · v), p = softmax(s) and ds = p·(dy · v − Σ p·(dy · v)):
  //   dquery += Σ ds·r·v,   dv += p·dy + ds·r·(query − s·r·v / dim)
  tape.record(y, [query, mix, kept = tape.keep(sources)](View<const T> dy) {
    const Scope<T> temporary(query.tape());
    const std::span<T*> dsources = query.tape().template scratch<T*>(length(kept));
    std::ranges::transform(kept, dsources.begin(), [](Var<T> source) { return source.grad().data(); });
    const kernels::DepthMixGradients<T> d{dy.data(), query.grad().data(), dsources,
                                          query.tape().scratch(length(kept)).data()};
    kernels::sum_in_blocks<T>(mix.tokens, {kernels::matrix(query.grad())}, [&](Index first, Index count) {
      kernels::fastest<T>().mix_depth_backward(mix, {first, first + count}, d);
    });
  });
  return y;
}

template Var<float> weighted_sum(Var<float>, std::span<const Var<float>>);
template Var<double> weighted_sum(Var<double>, std::span<const Var<double>>);
template Var<float> attend_over_depth(Var<float>, std::span<const Var<float>>, double);
template Var<double> attend_over_depth(Var<double>, std::span<const Var<double>>, double);

}  // namespace deepnet
