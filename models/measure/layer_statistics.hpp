#pragma once

#include <vector>

#include "models/config.hpp"

namespace deepnet {

/// What is known of a layer, or of a sublayer, after one step.
struct LayerFigures {
  Place place;
  double grad_norm = 0;  ///< L2, over all its parameters, before clipping
  double weight_norm = 0;
  double update_norm = 0;  ///< of the change in its weights; 0 if no update was made
  double output_rms = 0;
  std::optional<double> norm_input_rms{};  ///< of its last norm, if it has one
  double branch_ratio = 0;                 ///< ‖branch‖ / ‖skip‖ as they are added; a layer's largest
  double output_grad_norm = 0;             ///< layers only
  double turn_degrees = 0;                 ///< layers of a probe only: the angle between input and output
};

struct TensorFigures {
  double grad_norm = 0;
  double weight_norm = 0;
  double update_norm = 0;
};

struct LayerStatistics {
  std::vector<LayerFigures> layers;     ///< the encoder's, then the decoder's
  std::vector<LayerFigures> sublayers;  ///< as in Transformer::places()
  std::vector<TensorFigures> tensors;   ///< as in Layout::tensors()

  /// The first layer whose output is not finite; failing that, the first that backward found a bad gradient
  /// in.
  std::optional<Place> first_non_finite() const;
};

}  // namespace deepnet
