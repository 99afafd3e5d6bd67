#pragma once

#include <deque>

#include "models/transformer.hpp"
#include "ops/kernels/kernels.hpp"
#include "ops/optimizer.hpp"
#include "tools/train/cluster.hpp"

namespace deepnet::tools {

/// What is known of a layer, or of a sublayer, after one step.
struct Figures {
  Place place;
  double grad_norm = 0;  ///< L2, over all its parameters, before clipping
  double weight_norm = 0;
  std::optional<double> update_norm{};
  double output_rms = 0;
  std::optional<double> norm_input_rms{};  ///< of its last norm
  double branch_ratio = 0;                 ///< ‖branch‖ / ‖skip‖ as they are added; a layer's largest
  double output_grad_norm = 0;             ///< layers only
  double turn_degrees = 0;                 ///< layers only: the angle between input and output
};

/// Turns a step's gradients and activations into figures for each layer and sublayer.
template <Real T>
class Recorder {
 public:
  /// `with_turns` also measures turn_degrees, at the cost of another pass.
  explicit Recorder(const Transformer& model, bool with_turns = false);

  void begin(Index shards);
  Observer<T>& observer(Index shard) { return shards_[shard]; }
  /// `optimizer` is null if no update was made. With a `cluster`, the figures are those of all its ranks.
  void finish(const Gradients<T>& gradients, const Optimizer<T>* optimizer, const Weights<T>& weights,
              Cluster* cluster = nullptr);

  const std::vector<Figures>& layers() const { return layers_; }
  const std::vector<Figures>& sublayers() const { return sublayers_; }
  /// For each tensor.
  const std::vector<double>& weight_squares() const { return weight_squares_; }
  const std::vector<double>& change_squares() const { return change_squares_; }

 private:
  /// Sums of squares, for one sublayer.
  struct Sums {
    kernels::Squares elements = 0, input = 0, skip = 0, branch = 0, output = 0, output_grad = 0,
                     input_dot_output = 0;
    kernels::Squares norm_input = 0, norm_elements = 0;
    kernels::Squares grad = 0;
    double weight = 0, change = 0;
  };
  struct Shard final : Observer<T> {
    explicit Shard(const Recorder& owner) : owner(owner), sums(owner.places_.size()) {}
    void see(const Observation<T>& seen) override;
    const Recorder& owner;
    std::vector<Sums> sums;
  };
  bool starts_stack(Index sublayer) const {
    return sublayer == 0 || places_[sublayer - 1].stack != places_[sublayer].stack;
  }
  void add_shards(Cluster* cluster);

  const std::vector<Place>& places_;
  bool with_turns_;
  std::deque<Shard> shards_;
  Index active_ = 0;
  std::vector<double>
      flat_;  // the totals, for adding over ranks, which train in float and so need no more range
  std::vector<Sums> totals_;
  std::vector<double> weight_squares_, change_squares_;
  std::vector<Figures> layers_, sublayers_;
};

/// The first layer whose output is not finite; failing that, the first that backward found a bad gradient in.
std::optional<Place> first_non_finite(const std::vector<Figures>& layers);

}  // namespace deepnet::tools
