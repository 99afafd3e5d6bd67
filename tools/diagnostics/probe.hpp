#pragma once

#include "tools/config/run_config.hpp"
#include "tools/diagnostics/recorder.hpp"
#include "tools/io/json.hpp"
#include "tools/store/foreign_weights.hpp"

namespace deepnet::tools {

struct ProbeRequest {
  EngineConfig engine;
  const TensorReader* weights = nullptr;  ///< fresh weights if null
  Batch batch;
  double label_smoothing = 0;
  std::string gradients_file;  ///< where to save them; if empty, each is measured and let go
  std::string logits_file;
  Index skip_blocks = 0;  ///< also find the loss with each of this many blocks of a stack left out
};

struct SkippedBlock {
  Stack stack;
  Range layers;
  double loss;
};

struct ProbeResult {
  double loss = 0;
  double grad_norm = 0;
  double plain_loss = 0;  ///< with no dropout or smoothing, to hold the skipped blocks against
  std::vector<Figures> layers;
  std::vector<Figures> sublayers;
  std::vector<SkippedBlock> skipped;
};

/// One forward and backward pass.
template <Real T>
ProbeResult probe(const Transformer& model, const ProbeRequest& request);

Json to_json(const ProbeResult& result);

/// Reads {"source": [[ids]], "target": [[ids]]}.
Batch read_batch(const Path& path, const ModelConfig& model);

}  // namespace deepnet::tools
