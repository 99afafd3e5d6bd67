#pragma once

#include <functional>

#include "tools/config/run_config.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

struct LawStudy {
  ModelConfig model;
  EngineConfig engine;
  std::vector<std::string> schemes{"postnorm", "prenorm", "deepnorm"};
  std::vector<Index> depths{6, 12, 25, 50, 100};
  Index seeds = 8;
  std::string architecture = "encoder-decoder";
  std::map<std::string, double> expected{};  ///< slopes of the user's own, by quantity, for every scheme

  void validate() const;
};

/// How far a slope's interval may lie from the prediction: the laws are limits, and the depths are finite.
inline constexpr double kSlopeTolerance = 0.1;

/// Measures every quantity over the schemes, depths and seeds, and judges each prediction.
/// `on_progress` is given the share that is done, from any thread but one at a time.
Json study_laws(const LawStudy& study, const std::function<void(double)>& on_progress = {});

/// Sets the layers of the stacks that `architecture` has: encoder-decoder, encoder-only or decoder-only.
void set_depth(ModelConfig& model, const std::string& architecture, Index depth);

}  // namespace deepnet::tools
