#include "models/measure/recorder.hpp"

#include "models/measure/loop_gradients.hpp"

namespace deepnet {

using kernels::root;
using kernels::SquaresOf;
using kernels::sum_of_squares;

namespace {

template <Real T>
struct TokenSums {
  SquaresOf<T> squares = 0;  ///< of all elements
  MeanSum similarity;        ///< over the sentences that have two rows
};

/// A sentence's similarity is the mean cosine between two different rows. For n unit rows u, the n(n − 1)
/// cosines add up to ‖Σu‖² − n, so the cost is linear. A row of zeros counts as u = 0.
template <Real T>
TokenSums<T> sum_tokens(View<const T> x, Offsets sentences, std::vector<T>& scratch) {
  const kernels::Table<T>& kernel = kernels::fastest<T>();
  const Index dim = x.cols();
  scratch.resize(x.rows());
  T* inverse_norms = scratch.data();
  TokenSums<T> sums;
  kernel.row_squares(kernels::matrix(x), inverse_norms);
  for (Index row = 0; row < x.rows(); ++row) {
    T& norm = inverse_norms[row];
    if (kernels::holds_squares<T>(norm)) {
      sums.squares += norm;
      norm = 1 / std::sqrt(norm);
      continue;
    }
    const SquaresOf<T> squares = kernels::wide_dot(dim, x.row(row), x.row(row));
    sums.squares += squares;
    norm = squares == 0 ? 0 : static_cast<T>(1 / root(squares));
  }
  for (Index s = 0; s + 1 < length(sentences); ++s) {
    const Index n = sentences[s + 1] - sentences[s];
    const T* tokens = x.data() + sentences[s] * dim;
    const T* factors = inverse_norms + sentences[s];
    const auto units = static_cast<double>(n - std::count(factors, factors + n, T{0}));
    if (n < 2) continue;
    const double cosines = kernel.squared_sum_of_rows(kernels::matrix(tokens, n, dim), factors) - units;
    sums.similarity.add(std::clamp(cosines / static_cast<double>(n * (n - 1)), -1.0, 1.0));
  }
  return sums;
}

/// Sets each token's n×n `product` to itself times its matrix in `mixing`. An empty one is the identity.
/// Returns the sum over the tokens of the largest Σ|entry| in a row or a column.
template <Real T>
double extend_products(View<const T> mixing, std::vector<double>& products) {
  const auto n = static_cast<Index>(std::llround(std::sqrt(mixing.cols())));
  require(n * n == mixing.cols(), "note_mixing: {} has no square matrix in each row", mixing.shape());
  std::vector<double> extended(mixing.begin(), mixing.end());
  std::vector<double> sums;
  double total = 0;
  for (Index first = 0; first < mixing.size(); first += n * n) {
    sums.assign(2 * n, 0);
    for (Index i = 0; i < n * n; ++i) {
      double& entry = extended[first + i];
      if (!products.empty()) {
        entry = 0;
        for (Index k = 0; k < n; ++k)
          entry += products[first + i / n * n + k] * mixing[first + k * n + i % n];
      }
      sums[i / n] += std::abs(entry);
      sums[n + i % n] += std::abs(entry);
    }
    total += std::ranges::max(sums);
  }
  products = std::move(extended);
  return total;
}

/// The field that a matrix's gradient counts towards; null if there is none.
double LayerStats::*part_of(Role role) {
  if (role == Role::query) return &LayerStats::query_grad_norm;
  if (role == Role::key) return &LayerStats::key_grad_norm;
  if (role == Role::value) return &LayerStats::value_grad_norm;
  const bool in_ffn = role == Role::ffn_in || role == Role::ffn_out || role == Role::ffn_gate;
  return in_ffn ? &LayerStats::ffn_grad_norm : nullptr;
}

template <typename Wide>
std::optional<double> mean_of(Wide sum, Wide count) {
  return count > 0 ? std::optional(static_cast<double>(sum / count)) : std::nullopt;
}

}  // namespace

/// Sums, most of them of squares, for one sublayer.
template <Real T>
struct LayerRecorder<T>::Sums {
  SquaresOf<T> elements = 0, input = 0, skip = 0, branch = 0, output = 0, output_grad = 0,
               input_dot_output = 0;
  SquaresOf<T> own_skip = 0;  // the shards whose skip path is not the sublayer's input
  SquaresOf<T> norm_input = 0, norm_elements = 0;
  SquaresOf<T> similarity = 0, sentences = 0, entropy = 0, queries = 0, stream_gain = 0, mixed_tokens = 0;
  // Of its tensors.
  SquaresOf<T> grad = 0;
  double weight = 0, change = 0;

  /// The fields that add up over shards and ranks.
  static constexpr auto activations() {
    return std::array{&Sums::elements,         &Sums::input,       &Sums::skip,
                      &Sums::branch,           &Sums::output,      &Sums::output_grad,
                      &Sums::input_dot_output, &Sums::norm_input,  &Sums::norm_elements,
                      &Sums::similarity,       &Sums::sentences,   &Sums::entropy,
                      &Sums::queries,          &Sums::stream_gain, &Sums::mixed_tokens,
                      &Sums::own_skip};
  }
};

template <Real T>
class LayerRecorder<T>::Shard final : public Observer<T> {
 public:
  explicit Shard(const LayerRecorder& owner) : owner_(owner) {}

  void see(const Observation<T>& seen) override {
    const Index sublayers = length(owner_.model_.places());
    sums.resize(std::max(length(sums), (seen.loop + 1) * sublayers));
    Sums& s = sums[seen.loop * sublayers + seen.sublayer] = {
        .elements = static_cast<SquaresOf<T>>(seen.output.size())};
    s.branch = std::pow(seen.branch_scale / seen.skip_scale, 2) * squares(seen.branch);
    // Any other input is the output before it, and a skip is most often the input, so those are not summed
    // again.
    if (owner_.has_own_input(seen.sublayer)) s.input = squares(seen.input);
    if (seen.skip.data() != nullptr && seen.skip.data() != seen.input.data()) {
      s.own_skip = 1;
      s.skip = squares(seen.skip);
    }
    if (seen.norm_input_squares) {
      s.norm_input = *seen.norm_input_squares;
      s.norm_elements = static_cast<SquaresOf<T>>(seen.norm_input_size);
    }
    s.entropy = seen.attention_entropy.sum;
    s.queries = seen.attention_entropy.count;
    if (owner_.extras_ == Extras::measure && seen.mixing.data() != nullptr) {
      s.stream_gain = extend_products(seen.mixing, mixing_products_);
      s.mixed_tokens = static_cast<SquaresOf<T>>(seen.mixing.rows());
    }
    const Place place = owner_.model_.place_in_loop(seen.sublayer, seen.loop);
    if (place.layer == 0 && place.block == Block::self_attention) mixing_products_.clear();
    if (place.block != Block::feed_forward) {
      s.output = squares(seen.output);
      return;
    }
    s.output_grad = squares(seen.output_grad);
    const TokenSums<T> tokens = sum_tokens(seen.output, seen.sentences, scratch_);
    s.output = owner_.extras_ == Extras::measure ? squares(seen.output) : tokens.squares;
    s.similarity = tokens.similarity.sum;
    s.sentences = tokens.similarity.count;
    if (owner_.extras_ == Extras::measure)
      s.input_dot_output = kernels::wide_dot(seen.output.size(), seen.layer_input.data(), seen.output.data());
  }
  void see_gradient(Index loop, Parameter parameter, View<const T> gradient) override {
    owner_.loop_gradients_->add(loop, parameter, gradient);
  }
  bool wants_attention_entropy() const override { return owner_.extras_ == Extras::measure; }

  std::vector<Sums> sums;  ///< [loops, sublayers]

 private:
  /// A small turn_degrees needs every digit.
  SquaresOf<T> squares(const View<const T>& x) const {
    return owner_.extras_ == Extras::measure ? kernels::wide_dot(x.size(), x.data(), x.data())
                                             : kernels::quick_squares(x.size(), x.data());
  }

  const LayerRecorder& owner_;
  std::vector<T> scratch_;
  std::vector<double> mixing_products_;  // of the sublayers that backward has passed in this stack
};

template <Real T>
LayerRecorder<T>::LayerRecorder(Transformer model, Extras extras)
    : model_(std::move(model)),
      extras_(extras),
      loop_gradients_(std::make_unique<LoopGradients<T>>(model_.layout())) {}

template <Real T>
LayerRecorder<T>::~LayerRecorder() = default;

template <Real T>
void LayerRecorder<T>::begin(const Weights<T>& weights, Index shards) {
  require(weights.layout() == model_.layout(), "this recorder belongs to another model");
  while (length(shards_) < shards) shards_.push_back(std::make_unique<Shard>(*this));
  active_shards_ = shards;
  kept_.clear();
  for (const std::unique_ptr<Shard>& shard : shards_) shard->sums.clear();
  loop_gradients_->begin(shards == 1 && extras_ == Extras::measure);
}

template <Real T>
Observer<T>& LayerRecorder<T>::observer(Index shard) {
  return *shards_[shard];
}

template <Real T>
void LayerRecorder<T>::finish(const Weights<T>& weights, const Gradients<T>& gradients,
                              const Optimizer<T>* optimizer, Ranks& ranks) {
  count_loops(ranks);
  totals_ = kept_;
  totals_.resize(loops_ * model_.places().size());
  add_activations(ranks);
  if (loops_ > 1) loop_gradients_->finish(loops_, ranks);
  add_tensors(weights, gradients, optimizer, ranks);

  statistics_.layers.clear();
  statistics_.sublayers.clear();
  model_.for_each_sublayer(loops_, [&](Index sublayer, Index loop) { add_rows(loop, sublayer); });
  if (extras_ == Extras::measure) fill_parts();
}

/// They may differ from one update to the next. A rank that had no pairs learns them from the others.
template <Real T>
void LayerRecorder<T>::count_loops(Ranks& ranks) {
  const Index seen = active_shards_ > 0 ? length(shards_[0]->sums) / length(model_.places()) : 0;
  std::array<double, 2> loops_and_ranks{static_cast<double>(seen), seen > 0 ? 1.0 : 0.0};
  ranks.sum(loops_and_ranks);
  loops_ = loops_and_ranks[1] > 0 ? std::llround(loops_and_ranks[0] / loops_and_ranks[1]) : 1;
}

template <Real T>
double LayerRecorder<T>::grad_norm(Index loop, Index tensor) const {
  return loops_ > 1 ? loop_gradients_->norm(loop, tensor) : statistics_.tensors[tensor].grad_norm;
}

/// Whether its input is not just the output before it, since the stack's input has come in.
template <Real T>
bool LayerRecorder<T>::has_own_input(Index sublayer) const {
  const Index every = model_.config().add_input_every;
  const Place& place = model_.places()[sublayer];
  return (every > 0 ? place.layer % every : place.layer) == 0 && place.block == Block::self_attention;
}

template <Real T>
void LayerRecorder<T>::add_shards(std::vector<Sums>& sums) const {
  for (Index shard = 0; shard < active_shards_; ++shard) {
    sums.resize(std::max(sums.size(), shards_[shard]->sums.size()));
    for (std::size_t i = 0; i < shards_[shard]->sums.size(); ++i) {
#pragma GCC unroll 16
      for (const auto field : Sums::activations()) sums[i].*field += shards_[shard]->sums[i].*field;
    }
  }
}

template <Real T>
void LayerRecorder<T>::keep_batch() {
  add_shards(kept_);
  for (const std::unique_ptr<Shard>& shard : shards_) std::ranges::fill(shard->sums, Sums{});
}

template <Real T>
void LayerRecorder<T>::add_activations(Ranks& ranks) {
  add_shards(totals_);
  if (ranks.size() == 1) return;

  // Ranks train in float, so a double has the range for their squares.
  message_.clear();
  for (const Sums& total : totals_) {
    for (const auto field : Sums::activations()) message_.push_back(static_cast<double>(total.*field));
  }
  ranks.sum(message_);
  const double* sum = message_.data();
  for (Sums& total : totals_) {
    for (const auto field : Sums::activations()) total.*field = *sum++;
  }
}

template <Real T>
void LayerRecorder<T>::add_tensors(const Weights<T>& weights, const Gradients<T>& gradients,
                                   const Optimizer<T>* optimizer, Ranks& ranks) {
  const std::vector<TensorInfo>& tensors = model_.layout()->tensors();
  const Index count = length(tensors);
  message_.assign(2 * count, 0);
  const std::span<double> weight_squares = std::span(message_).first(count);
  const std::span<double> change_squares = std::span(message_).last(count);
  if (optimizer != nullptr) {
    std::ranges::copy(optimizer->weight_squares(), weight_squares.begin());
    std::ranges::copy(optimizer->change_squares(), change_squares.begin());
    ranks.sum(message_);  // each rank has updated its own part
  } else {
    for (Index i = 0; i < count; ++i)
      weight_squares[i] = static_cast<double>(sum_of_squares(weights[tensors[i]]));
  }

  statistics_.tensors.resize(count);
  for (Index i = 0; i < count; ++i) {
    statistics_.tensors[i] = {gradients.norm(i), std::sqrt(weight_squares[i]), std::sqrt(change_squares[i])};
    for (Index loop = 0; tensors[i].sublayer >= 0 && loop < loops_; ++loop) {
      Sums& owner = totals_[loop * length(model_.places()) + tensors[i].sublayer];
      const SquaresOf<T> norm = grad_norm(loop, i);
      owner.grad += norm * norm;
      owner.weight += weight_squares[i];
      owner.change += change_squares[i];
    }
  }
}

/// Adds a sublayer's row, and starts its layer's or adds to that.
template <Real T>
void LayerRecorder<T>::add_rows(Index loop, Index sublayer) {
  const std::vector<Place>& places = model_.places();
  const Sums* sums = &totals_[loop * length(places)];
  const auto input_of = [&](Index i) { return has_own_input(i) ? sums[i].input : sums[i - 1].output; };
  const Sums& s = sums[sublayer];
  const Place place = model_.place_in_loop(sublayer, loop);
  LayerStats part{.place = place,
                  .grad_norm = root(s.grad),
                  .weight_norm = std::sqrt(s.weight),
                  .update_norm = std::sqrt(s.change),
                  .update_ratio = std::sqrt(s.change) / std::sqrt(s.weight),
                  .output_rms = root(s.output / s.elements),
                  .branch_ratio = root(s.branch / (s.own_skip > 0 ? s.skip : input_of(sublayer))),
                  .attention_entropy = mean_of(s.entropy, s.queries),
                  .stream_gain = mean_of(s.stream_gain, s.mixed_tokens)};
  if (s.norm_elements > 0) part.norm_input_rms = root(s.norm_input / s.norm_elements);
  statistics_.sublayers.push_back(part);
  if (place.block == Block::self_attention) return statistics_.layers.push_back(part);

  LayerStats& layer = statistics_.layers.back();
  layer.grad_norm = std::hypot(layer.grad_norm, part.grad_norm);
  layer.weight_norm = std::hypot(layer.weight_norm, part.weight_norm);
  layer.update_norm = std::hypot(layer.update_norm, part.update_norm);
  layer.update_ratio = layer.update_norm / layer.weight_norm;
  layer.branch_ratio = std::max(part.branch_ratio, layer.branch_ratio);
  layer.output_rms = part.output_rms;
  layer.norm_input_rms = part.norm_input_rms;
  layer.output_grad_norm = root(s.output_grad);
  layer.token_similarity = mean_of(s.similarity, s.sentences);
  if (extras_ == Extras::skip) return;
  const SquaresOf<T> layer_input =
      input_of(sublayer - (places[sublayer - 1].block == Block::cross_attention ? 2 : 1));
  const auto cosine = static_cast<double>(s.input_dot_output / std::sqrt(layer_input * s.output));
  layer.turn_degrees = std::acos(std::clamp(cosine, -1.0, 1.0)) * 180 / std::numbers::pi;
}

template <Real T>
void LayerRecorder<T>::fill_parts() {
  const std::vector<TensorInfo>& tensors = model_.layout()->tensors();
  for (Index i = 0; i < length(tensors); ++i) {
    if (tensors[i].sublayer < 0) continue;
    const Place& place = model_.places()[tensors[i].sublayer];
    const auto part = part_of(tensors[i].role);
    if (part == nullptr || place.block == Block::cross_attention) continue;
    const Index before = place.stack == Stack::decoder ? model_.config().encoder_layers * loops_ : 0;

    for (Index loop = 0; loop < loops_; ++loop) {
      double& norm = statistics_.layers[before + model_.place_in_loop(tensors[i].sublayer, loop).layer].*part;
      norm = std::hypot(norm, grad_norm(loop, i));
    }
  }
}

template class LayerRecorder<float>;
template class LayerRecorder<double>;

}  // namespace deepnet
