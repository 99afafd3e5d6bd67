#pragma once

// A layer holds no numbers. Its constructor adds tensors to a Layout, through a LayerBuilder, and each call
// takes their values from the Pass. Shapes are [tokens, features], with a batch's sentences laid end to end.

#include "models/layers/pass.hpp"

namespace deepnet {

/// Where a layer's tensors go, and what their names start with.
struct LayerBuilder {
  Layout& layout;
  std::string name{};   ///< such as "decoder.layers.3.ffn"
  Index sublayer = -1;  ///< as in TensorInfo
  /// These multiply the factors of each tensor that it adds.
  double rate_factor = 1;
  double epsilon_factor = 1;
  bool biases = true;  ///< whether a Linear or a LayerNorm gets one
  double norm_epsilon = 1e-5;

  /// For a part of the layer: NAME.PART, or either alone if the other is empty.
  LayerBuilder child(std::string_view part) const {
    LayerBuilder builder = *this;
    builder.name = fmt::format("{}{}{}", name, name.empty() || part.empty() ? "" : ".", part);
    return builder;
  }
  /// `tensor`, with its name under this one's, and this sublayer and these factors, ready for Layout::add.
  TensorInfo own(TensorInfo tensor) const {
    tensor.name = child(tensor.name).name;
    tensor.sublayer = sublayer;
    tensor.rate_factor *= rate_factor;
    tensor.epsilon_factor *= epsilon_factor;
    return tensor;
  }
  Parameter add(TensorInfo tensor) const { return layout.add({own(std::move(tensor))}); }
};

}  // namespace deepnet
