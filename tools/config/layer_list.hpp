#pragma once

#include "engine/tensor.hpp"
#include "tools/config/settings.hpp"

namespace deepnet::tools {

/// The flags that remove or repeat layers. They count from 0, and the encoder's first.
struct LayerList {
  std::string kept, skipped;

  Settings settings();
  bool changes() const { return !kept.empty() || !skipped.empty(); }
  /// What is left of `count` layers, in its order.
  std::vector<Index> layers(Index count) const;
};

/// The flag --skip-layers.
Setting skipped_layers_setting(std::string& list);

/// The items of "0-9,12", where a-b has b too. Each must be among `count` layers.
std::vector<Range> layer_ranges(const char* name, const std::string& list, Index count);

}  // namespace deepnet::tools
