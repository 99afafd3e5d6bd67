#pragma once

#include "models/measure/probe.hpp"
#include "tools/io/console.hpp"
#include "tools/store/model_description.hpp"
#include "tools/studies/model_source.hpp"

namespace deepnet::tools {

enum class Precision { f32, f64 };
inline const Names<Precision> kPrecisions{"f32", "f64"};

struct ProbeRequest {
  EngineConfig engine;
  Precision precision = Precision::f32;
  Batch batch;
  bool tokens_are_random = false;  ///< to a model of text, so that they show nothing of what its layers do
  double label_smoothing = 0;
  Index skip_blocks = 0;
  std::string gradients_file;  ///< where to save them, if anywhere
  std::string logits_file;
  StageCallback on_stage = ignore_stage;
  std::string batch_name;  ///< for the figures' headings
};

struct ProbeReport {
  ModelDescription model;
  Precision precision = Precision::f32;
  ProbeResult result;
  double peak_memory_bytes = 0;
  std::string weights, data;  ///< in words
};

/// Plans the memory, loads or draws the weights, probes them, and saves what was asked for.
ProbeReport run_probe(const Transformer& model, const ModelSource& source, const ProbeRequest& request);

Json to_json(const ProbeReport& report);

}  // namespace deepnet::tools
