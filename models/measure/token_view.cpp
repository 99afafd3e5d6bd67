#include "models/measure/token_view.hpp"

#include <complex>
#include <map>
#include <numeric>

#include "ops/kernels/kernels.hpp"

namespace deepnet {
namespace {

using Rows = TokenView::Rows;
using PlanePoints = std::vector<std::complex<double>>;

double inner(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

template <Real T>
Rows cosines_of(View<const T> x) {
  const auto dot = [&](Index i, Index j) {
    return kernels::fastest<T>().dot(x.cols(), x.data() + i * x.cols(), x.data() + j * x.cols());
  };
  Rows cosines(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index j = 0; j < x.rows(); ++j) cosines[i].push_back(dot(i, j) / std::sqrt(dot(i, i) * dot(j, j)));
  }
  return cosines;
}

/// The Gram matrix of the same vectors, less their mean.
Rows centred(Rows gram) {
  const std::vector<double> weights(gram.size(), 1 / static_cast<double>(gram.size()));
  std::vector<double> means;
  for (const std::vector<double>& row : gram) means.push_back(inner(row, weights));
  const double mean = inner(means, weights);
  for (std::size_t i = 0; i < gram.size(); ++i) {
    for (std::size_t j = 0; j < gram.size(); ++j) gram[i][j] += mean - means[i] - means[j];
  }
  return gram;
}

/// The vectors' coordinates along their first principal axis, by power iteration. The axis leaves `gram`.
std::vector<double> take_principal_axis(Rows& gram, Key key) {
  Draws draws(key);
  std::vector<double> axis(gram.size()), next(gram.size());
  for (double& entry : axis) entry = static_cast<double>(draws.below(1000)) + 1;
  for (int round = 0; round < 100; ++round) {
    for (std::size_t i = 0; i < gram.size(); ++i) next[i] = inner(gram[i], axis);
    const double spread = inner(axis, next);
    // next / √spread is a projection on a unit vector after any round, converged or not.
    const double unit = std::sqrt(round < 99 ? inner(next, next) : spread);
    if (!(spread > 1e-14)) return std::vector<double>(gram.size());  // only rounding is left
    for (std::size_t i = 0; i < gram.size(); ++i) axis[i] = next[i] / unit;
  }
  for (std::size_t i = 0; i < gram.size(); ++i) {
    for (std::size_t j = 0; j < gram.size(); ++j) gram[i][j] -= axis[i] * axis[j];
  }
  return axis;
}

/// Turns the points, and mirrors them if that is better, to lie nearest to `earlier`.
void match(PlanePoints& points, const PlanePoints& earlier) {
  std::complex<double> turned, mirrored;
  for (std::size_t i = 0; i < points.size(); ++i) {
    turned += earlier[i] * std::conj(points[i]);
    mirrored += earlier[i] * points[i];
  }
  const bool mirror = std::abs(mirrored) > std::abs(turned);
  const std::complex<double> turn = std::polar(1.0, std::arg(mirror ? mirrored : turned));
  for (std::complex<double>& point : points) point = turn * (mirror ? std::conj(point) : point);
}

PlanePoints points_of(const Rows& cosines) {
  Rows gram = centred(cosines);
  const std::vector<double> x = take_principal_axis(gram, Key(1));
  const std::vector<double> y = take_principal_axis(gram, Key(2));
  PlanePoints points(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) points[i] = {x[i], y[i]};
  return points;
}

template <Real T>
class TokenWatcher final : public Observer<T> {
 public:
  explicit TokenWatcher(const Transformer& model) : model_(model) {}

  std::vector<double>* attention_weights(Index sublayer) override {
    return model_.places()[sublayer].block == Block::self_attention ? &weights_[sublayer] : nullptr;
  }
  /// Backward comes to a layer's feed-forward network first, and to its self-attention last.
  void see(const Observation<T>& seen) override {
    const Place place = model_.place_in_loop(seen.sublayer, seen.loop);
    if (place.block == Block::feed_forward) views.push_back({place, cosines_of(seen.output), {}, {}});
    if (place.block != Block::self_attention) return;
    const std::vector<double>& weights = weights_[seen.sublayer];
    const Index tokens = seen.output.rows();
    for (auto row = weights.begin(); row != weights.end(); row += tokens)
      views.back().attention.emplace_back(row, row + tokens);
  }

  std::vector<TokenView> views;  ///< from the last layer down

 private:
  const Transformer& model_;
  std::map<Index, std::vector<double>> weights_;
};

}  // namespace

template <Real T>
std::vector<TokenView> view_tokens(const Transformer& model, const Weights<T>& weights, const Batch& batch) {
  const Index longest = std::max(length(batch.source[0]), length(batch.target[0]));
  require<UsageError>(longest <= TokenView::kMostTokens,
                      "the first sentence has {} tokens, and at most {} can be shown", longest,
                      TokenView::kMostTokens);
  Batch first;
  first.add_pair_of(batch, 0);
  TokenWatcher<T> watcher(model);
  Tape<T> tape;
  tape.backward(
      model.with_loops(model.loops_for(batch))
          .template loss<T>({.tape = tape, .weights = weights, .observer = &watcher, .recompute = 1}, first));

  std::ranges::reverse(watcher.views);
  PlanePoints earlier;
  for (TokenView& view : watcher.views) {
    PlanePoints points = points_of(view.cosines);
    if (view.place.layer > 0) match(points, earlier);
    for (const std::complex<double> point : points) view.points.push_back({point.real(), point.imag()});
    earlier = std::move(points);
  }
  return std::move(watcher.views);
}

template std::vector<TokenView> view_tokens(const Transformer&, const Weights<float>&, const Batch&);
template std::vector<TokenView> view_tokens(const Transformer&, const Weights<double>&, const Batch&);

}  // namespace deepnet
