#pragma once

#include "models/measure/measurements.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// What the charts' scripts need to know of the measurements that they draw.
inline Json drawn_measurements() {
  Json rows;
  for (const LayerColumn& column : kLayerColumns) {
    if (column.label == nullptr) continue;
    rows.push_back({{"key", column.name},
                    {"name", column.label},
                    {"scale", std::array{"log", "unit", "linear"}.at(static_cast<std::size_t>(column.scale))},
                    {"worse", column.low_is_worse ? "low" : "high"},
                    {"howToRead", column.how_to_read}});
  }
  return rows;
}

}  // namespace deepnet::tools
