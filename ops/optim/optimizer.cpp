#include "ops/optimizer.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "engine/fetch.hpp"
#include "ops/optim/muon.hpp"

namespace deepnet {
namespace {

bool is_frozen(const TensorInfo& tensor, const OptimizerConfig& config) {
  return config.freeze_layers && !tensor.is_table();
}

/// In a model that numbers no sublayers, the roles alone say what is outside the layers.
double rate_scale_of(const TensorInfo& tensor, const OptimizerConfig& config, bool has_sublayers) {
  if (is_frozen(tensor, config)) return 0;
  if (has_sublayers ? tensor.sublayer < 0 : tensor.is_table())
    return config.embedding_lr_scale * tensor.rate_factor;
  return (tensor.is_vector() ? config.vector_lr_scale : 1) * tensor.rate_factor;
}

}  // namespace

double Schedule::rate(Index step) const {
  const auto now = static_cast<double>(step);
  const auto warm = static_cast<double>(std::max<Index>(warmup, 1));
  require<UsageError>(decay == Decay::cosine || cosine_end == 0,
                      "a Schedule's cosine_end needs Decay::cosine");
  if (now < warm) return peak * now / warm;
  if (decay == Decay::cosine) {
    if (step > cosine_end) return 0;
    const double done = (now - warm) / (static_cast<double>(cosine_end) + 1 - warm);
    return peak * (1 + std::cos(std::numbers::pi * done)) / 2;
  }
  return decay == Decay::inverse_sqrt ? peak * std::sqrt(warm / now) : peak;
}

template <Real T>
Optimizer<T>::Optimizer(const std::shared_ptr<const Layout>& layout, const OptimizerConfig& config,
                        Index part, Index parts)
    : layout_(layout),
      config_(config),
      weight_squares_(layout->tensors().size()),
      change_squares_(layout->tensors().size()) {
  require(config.beta1 >= 0 && config.beta1 < 1 && config.beta2 >= 0 && config.beta2 < 1,
          "Adam's betas must be in [0, 1), not {} and {}", config.beta1, config.beta2);
  if (config.kind != OptimizerConfig::Kind::sgd) {
    moments_.emplace_back(layout);
    moments_.emplace_back(layout);
  }
  constexpr Index kPieceSize = 1 << 16;
  // The square of a gradient below this is flushed to zero, which leaves only epsilon to divide it by.
  const double least_epsilon = std::sqrt(double{std::numeric_limits<T>::min()});
  const Index first = layout->part_start(part, parts);
  const Index end = layout->part_start(part + 1, parts);
  const bool has_sublayers =
      std::ranges::any_of(layout->tensors(), [](const TensorInfo& tensor) { return tensor.sublayer >= 0; });
  const auto by_muon = [&](Index tensor) {
    return config.kind == OptimizerConfig::Kind::muon && is_for_muon(layout->tensors()[tensor]);
  };
  for (Index i = 0; i < length(layout->tensors()); ++i) {
    const TensorInfo& tensor = layout->tensors()[i];
    if (tensor.offset < first || tensor.offset >= end) continue;
    const Index size = by_muon(i) ? tensor.shape.size() : kPieceSize;
    for (Index start = 0; start < tensor.shape.size(); start += size) {
      pieces_.push_back({.tensor = i,
                         .offset = tensor.offset + start,
                         .count = std::min(size, tensor.shape.size() - start),
                         .rate_scale = rate_scale_of(tensor, config, has_sublayers),
                         .epsilon = std::max(config.epsilon * tensor.epsilon_factor, least_epsilon),
                         .weight_decay = config.weight_decay * tensor.decay_factor});
    }
  }
  const auto is_muons = [&](const Piece& piece) { return by_muon(piece.tensor); };
  muon_pieces_ = std::stable_partition(pieces_.begin(), pieces_.end(), is_muons) - pieces_.begin();
}

template <Real T>
double Optimizer<T>::trained_norm(const Gradients<T>& gradients) const {
  if (!config_.freeze_layers) return gradients.norm();
  double squares = 0;
  for (Index i = 0; i < length(layout_->tensors()); ++i) {
    if (!is_frozen(layout_->tensors()[i], config_)) squares += gradients.squares()[i];
  }
  return std::sqrt(squares);
}

template <Real T>
bool Optimizer<T>::update(Weights<T>& weights, const Gradients<T>& gradients, Index step, double rate,
                          bool measure) {
  require(weights.layout() == layout_ && gradients.values().layout() == layout_,
          "update: the weights, gradients and optimizer belong to different models");
  require(step >= 1, "update: steps count from 1, not {}", step);
  if (!std::isfinite(gradients.norm())) return false;
  const double norm = config_.clip_norm > 0 ? trained_norm(gradients) : 0;

  const bool adam = !moments_.empty();
  const auto unbias = [&](double beta) {
    return adam ? 1 / (1 - std::pow(beta, static_cast<double>(step))) : 1;
  };
  const double m_correction = unbias(config_.beta1);
  const kernels::Update<T> common{
      .clip = static_cast<T>(config_.clip_norm > 0 ? std::min(1.0, config_.clip_norm / (norm + 1e-6)) : 1),
      .beta1 = static_cast<T>(config_.beta1),
      .beta2 = static_cast<T>(config_.beta2),
      .v_correction = static_cast<T>(std::sqrt(unbias(config_.beta2)))};

  const auto move = [&](Piece& piece, kernels::Update<T>& update, double correction) {
    update.count = piece.count;
    update.w = weights.data() + piece.offset;
    update.rate = static_cast<T>(rate * piece.rate_scale * correction);
    update.decay = static_cast<T>(1 - rate * piece.rate_scale * piece.weight_decay);
    const kernels::UpdateSquares squares = kernels::fastest<T>().update(update, measure);
    if (!measure) return;
    piece.weight_squares = squares.weight;
    piece.change_squares = squares.change;
  };
  if (muon_pieces_ > 0) {
    muon_scratch_.resize(thread_count());
    work_queue(muon_pieces_, length(muon_scratch_), [&](Index i, Index worker) {
      const TensorInfo& matrix = layout_->tensors()[pieces_[i].tensor];
      const T* direction = muon_direction(gradients.values()[matrix], common.clip, moments_[0][matrix].data(),
                                          config_.products, muon_scratch_[worker]);
      kernels::Update<T> update{.g = direction};
      move(pieces_[i], update, 1);
    });
  }
  parallel_for(length(pieces_) - muon_pieces_, [&](Index i) {
    Piece& piece = pieces_[muon_pieces_ + i];
    fetch_object(&piece, 4);
    kernels::Update<T> update = common;
    update.g = gradients.values().data() + piece.offset;
    update.m = adam ? moments_[0].data() + piece.offset : nullptr;
    update.v = adam ? moments_[1].data() + piece.offset : nullptr;
    update.epsilon = static_cast<T>(piece.epsilon);
    move(piece, update, m_correction);
  });
  weights.set_updates(weights.updates() + 1);

  if (measure) {
    std::ranges::fill(weight_squares_, 0);
    std::ranges::fill(change_squares_, 0);
    for (const Piece& piece : pieces_) {
      weight_squares_[piece.tensor] += piece.weight_squares;
      change_squares_[piece.tensor] += piece.change_squares;
    }
  }
  return true;
}

template class Optimizer<float>;
template class Optimizer<double>;

}  // namespace deepnet
