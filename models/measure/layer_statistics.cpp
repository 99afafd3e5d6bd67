#include "models/measure/layer_statistics.hpp"

#include <cmath>

namespace deepnet {

std::optional<Place> LayerStatistics::first_non_finite() const {
  for (const LayerFigures& layer : layers) {
    if (!std::isfinite(layer.output_rms)) return layer.place;
  }
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    if (!std::isfinite(layer->grad_norm)) return layer->place;
  }
  return std::nullopt;
}

}  // namespace deepnet
