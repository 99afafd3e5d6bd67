#pragma once

#include "models/measure/forecast.hpp"
#include "tools/config/model_description.hpp"
#include "tools/config/model_settings.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

inline const Names<Architecture> kArchitectures{"encoder-decoder", "encoder-only", "decoder-only"};
inline const Names<DepthFit::Shape> kShapes{"power", "exponential", "irregular", "unmeasured"};

/// The study, with the engine's seed, recomputation and products.
LawStudy on_engine(LawStudy study, const EngineConfig& engine);

/// The predictions in "update_adam=0,grad_last=-0.5".
std::map<Quantity, double> parse_expectations(const std::string& list);

/// Those in "grad_last,update_sgd", or all if the list is empty.
std::vector<Quantity> parse_quantities(const std::string& list);
/// The 1/√L law is often told of the first block under any scheme. For grad_first it is shown, not judged.
std::optional<bool> shrinks_as_inverse_root(const Law& law);

Json law_json(const Law& law);
Json laws_json(const DepthLaws& result);

std::string laws_text(const DepthLaws& result);
/// Only the laws that a theory speaks of.
std::string predictions_text(const DepthLaws& result);

/// For training at the rate `lr`.
Json forecast_json(const Forecast& forecast, double lr);
std::string forecast_text(const Forecast& forecast, double lr);

}  // namespace deepnet::tools
