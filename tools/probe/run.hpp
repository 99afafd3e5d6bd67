#pragma once

#include "tools/data/scored_corpus.hpp"
#include "tools/interop/model_source.hpp"
#include "tools/io/console.hpp"
#include "tools/probe/report.hpp"

namespace deepnet::tools {

struct ProbeRequest {
  EngineConfig engine;
  Precision precision = Precision::f32;
  Batch batch;
  ScoredCorpus* corpus = nullptr;  ///< in place of the batch
  bool tokens_are_random = false;  ///< to a model of text, so that they show nothing of what its layers do
  double label_smoothing = 0;
  Index skip_blocks = 0;
  bool show_tokens = false;
  std::string gradients_file;  ///< where to save them, if anywhere
  std::string logits_file;
  StageCallback on_stage = ignore_stage;
  std::string batch_name;  ///< for the charts' headings
};

/// Plans the memory, loads or draws the weights, probes them, and saves what was asked for.
ProbeReport run_probe(const Transformer& model, const ModelSource& source, const ProbeRequest& request);

}  // namespace deepnet::tools
