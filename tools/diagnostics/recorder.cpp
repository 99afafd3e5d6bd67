#include "tools/diagnostics/recorder.hpp"

#include "ops/kernels/kernels.hpp"

namespace deepnet::tools {

using kernels::root;
using kernels::Squares;
using kernels::sum_of_squares;

template <Real T>
Recorder<T>::Recorder(const Transformer& model, bool with_turns)
    : places_(model.places()),
      with_turns_(with_turns),
      totals_(places_.size()),
      weight_squares_(model.layout()->tensors().size()),
      change_squares_(weight_squares_.size()) {}

template <Real T>
void Recorder<T>::begin(Index shards) {
  while (length(shards_) < shards) shards_.emplace_back(*this);
  active_ = shards;
}

template <Real T>
void Recorder<T>::Shard::see(const Observation<T>& seen) {
  Sums& s = sums[seen.sublayer] = {.elements = static_cast<Squares>(seen.output.size())};
  s.output = sum_of_squares(seen.output);
  s.branch = std::pow(seen.branch_scale / seen.skip_scale, 2) * sum_of_squares(seen.branch);
  if (owner.starts_stack(seen.sublayer)) s.input = sum_of_squares(seen.input);  // later ones are outputs too
  if (seen.skip.data() != seen.input.data()) s.skip = sum_of_squares(seen.skip);  // else left at 0
  if (seen.norm_input_squares) {
    s.norm_input = *seen.norm_input_squares;
    s.norm_elements = s.elements;
  }
  if (owner.places_[seen.sublayer].block != Block::feed_forward) return;
  s.output_grad = sum_of_squares(seen.output_grad);
  if (owner.with_turns_)
    s.input_dot_output = kernels::wide_dot(seen.output.size(), seen.layer_input.data(), seen.output.data());
}

template <Real T>
void Recorder<T>::add_shards(Cluster* cluster) {
  constexpr std::array kFields{&Sums::elements,         &Sums::input,      &Sums::skip,
                               &Sums::branch,           &Sums::output,     &Sums::output_grad,
                               &Sums::input_dot_output, &Sums::norm_input, &Sums::norm_elements};
  std::fill(totals_.begin(), totals_.end(), Sums{});
  for (Index shard = 0; shard < active_; ++shard) {
    for (std::size_t i = 0; i < totals_.size(); ++i) {
      for (const auto field : kFields) totals_[i].*field += shards_[shard].sums[i].*field;
    }
  }
  if (cluster == nullptr) return;
  flat_.clear();
  for (const Sums& total : totals_) {
    for (const auto field : kFields) flat_.push_back(static_cast<double>(total.*field));
  }
  cluster->sum(flat_);
  const double* sum = flat_.data();
  for (Sums& total : totals_) {
    for (const auto field : kFields) total.*field = *sum++;
  }
}

template <Real T>
void Recorder<T>::finish(const Gradients<T>& gradients, const Optimizer<T>* optimizer,
                         const Weights<T>& weights, Cluster* cluster) {
  add_shards(cluster);
  const std::vector<TensorInfo>& tensors = weights.layout()->tensors();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    weight_squares_[i] = optimizer != nullptr ? optimizer->weight_squares()[i]
                                              : static_cast<double>(sum_of_squares(weights[tensors[i]]));
    change_squares_[i] = optimizer != nullptr ? optimizer->change_squares()[i] : 0;
  }
  if (cluster != nullptr && optimizer != nullptr) {  // each rank has updated its own part
    cluster->sum(weight_squares_);
    cluster->sum(change_squares_);
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].sublayer < 0) continue;
    Sums& owner = totals_[tensors[i].sublayer];
    const Squares norm = gradients.norm(static_cast<Index>(i));
    owner.grad += norm * norm;
    owner.weight += weight_squares_[i];
    owner.change += change_squares_[i];
  }

  layers_.clear();
  sublayers_.clear();
  Squares layer_input = 0;
  for (Index i = 0; i < length(places_); ++i) {
    const Sums& s = totals_[i];
    const Squares input = starts_stack(i) ? s.input : totals_[i - 1].output;
    Figures part{places_[i], root(s.grad), std::sqrt(s.weight), std::sqrt(s.change),
                 root(s.output / s.elements)};
    part.branch_ratio = root(s.branch / (s.skip != 0 ? s.skip : input));
    if (s.norm_elements > 0) part.norm_input_rms = root(s.norm_input / s.norm_elements);
    sublayers_.push_back(part);

    if (places_[i].block == Block::self_attention) {
      layers_.push_back(part);
      layer_input = input;
      continue;
    }
    Figures& layer = layers_.back();
    layer.grad_norm = std::hypot(layer.grad_norm, part.grad_norm);
    layer.weight_norm = std::hypot(layer.weight_norm, part.weight_norm);
    layer.update_norm = std::hypot(layer.update_norm.value_or(0), std::sqrt(s.change));
    layer.branch_ratio = std::max(part.branch_ratio, layer.branch_ratio);
    layer.output_rms = part.output_rms;
    layer.norm_input_rms = part.norm_input_rms;
    layer.output_grad_norm = root(s.output_grad);
    const auto cosine = static_cast<double>(s.input_dot_output / std::sqrt(layer_input * s.output));
    if (with_turns_) layer.turn_degrees = std::acos(std::clamp(cosine, -1.0, 1.0)) * 180 / std::numbers::pi;
  }
}

template class Recorder<float>;
template class Recorder<double>;

std::optional<Place> first_non_finite(const std::vector<Figures>& layers) {
  for (const Figures& layer : layers) {
    if (!std::isfinite(layer.output_rms)) return layer.place;
  }
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    if (!std::isfinite(layer->grad_norm)) return layer->place;
  }
  return std::nullopt;
}

}  // namespace deepnet::tools
