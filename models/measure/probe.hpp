#pragma once

#include <functional>

#include "models/measure/recorder.hpp"
#include "models/measure/token_view.hpp"

namespace deepnet {

struct ProbeOptions {
  double label_smoothing = 0;
  Index skip_blocks = 0;             ///< also find the loss with each of this many blocks of a stack left out
  std::optional<Key> dropout_key{};  ///< as in Pass
  Index recompute = 0;               ///< as in Pass
  Products products = Products::automatic;
  std::function<void(double)> on_skipping{};  ///< told the share of the blocks that has been tried, from 0
  bool lens = false;  ///< also find each layer's lens_loss, which costs an output projection a layer
  ProductPrecision precision = ProductPrecision::f32;
};

struct SkippedBlock {
  Stack stack = Stack::encoder;
  Range layers;
  double loss = 0;           ///< with no dropout or smoothing
  double loss_increase = 0;  ///< over the same with no layer left out
};

struct ProbeResult {
  double loss = 0;
  double grad_norm = 0;
  LayerStatistics statistics;
  std::vector<SkippedBlock> skipped;
  std::vector<TokenView> tokens{};  ///< for a caller that adds view_tokens()
};

/// One forward and backward pass, measured layer by layer. Each gradient is let go once it is measured,
/// unless there are `gradients` to hold them.
template <Real T>
ProbeResult probe(const Transformer& model, const Weights<T>& weights, const Batch& batch,
                  const ProbeOptions& options = {}, Gradients<T>* gradients = nullptr);

/// Hands each batch of a corpus to its argument.
using Batches = std::function<void(Callback<const Batch&>)>;

/// The same result as for one batch that held them all, in the memory of the largest and of the gradients.
template <Real T>
ProbeResult probe(const Transformer& model, const Weights<T>& weights, const Batches& batches,
                  const ProbeOptions& options, Gradients<T>& gradients);

}  // namespace deepnet
