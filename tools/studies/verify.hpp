#pragma once

#include "models/measure/depth_laws.hpp"
#include "tools/config/model_settings.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

inline const Names<Architecture> kArchitectures{"encoder-decoder", "encoder-only", "decoder-only"};
inline const Names<DepthFit::Shape> kShapes{"power", "exponential", "irregular", "unmeasured"};

/// The study, with the engine's seed, recomputation and products.
LawStudy on_engine(LawStudy study, const EngineConfig& engine);

/// The predictions in "update_adam=0,grad_last=-0.5".
std::map<Quantity, double> parse_expectations(const std::string& list);

/// The 1/√L law is often told of the first block under any scheme. For grad_first it is shown, not judged.
std::optional<bool> shrinks_as_inverse_root(const Law& law);

/// Such as "64-128-2".
std::string size_text(const ModelConfig& model);

Json to_json(const Law& law);
Json to_json(const DepthLaws& result);

}  // namespace deepnet::tools
