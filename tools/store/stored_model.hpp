#pragma once

#include "models/transformer.hpp"
#include "tools/config/run_config.hpp"
#include "tools/data/vocabulary.hpp"

namespace deepnet::tools {

/// The things that every stored model has.
struct StoredModel {
  const RunConfig& config;
  const Vocabulary& vocabulary;
  const Transformer& model;
  const Weights<float>& weights;
};

}  // namespace deepnet::tools
