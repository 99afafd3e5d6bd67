#pragma once

#include "tools/config/command.hpp"
#include "tools/data/scored_corpus.hpp"

namespace deepnet::tools {

/// The flags of `eval`, other than those that name the model.
struct EvalConfig {
  CorpusConfig corpus;
  std::string skipped;
  EngineConfig engine;
  ProductPrecision precision = ProductPrecision::f32;

  Settings settings();
};

/// Scores the corpus, forward only.
Outcome evaluate_corpus(const TextModel& model, const Weights<float>& weights, const EvalConfig& config,
                        const Flags& flags, Caller& caller);

}  // namespace deepnet::tools
