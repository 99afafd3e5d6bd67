#pragma once

#include "models/measure/probe.hpp"
#include "tools/config/choices.hpp"
#include "tools/config/model_description.hpp"

namespace deepnet::tools {

enum class Precision { f32, f64, bf16, i16 };
inline const Names<Precision> kPrecisions{"f32", "f64", "bf16", "i16"};

struct ProbeReport {
  ModelDescription model;
  Precision precision = Precision::f32;
  ProbeResult result;
  double peak_memory_bytes = 0;
  std::string weights, data;  ///< in words
};

Json to_json(const ProbeReport& report);

/// With several reports, the rows start with their schemes.
std::string probe_csv(const std::vector<ProbeReport>& reports);
/// Of a deep stack only some layers are shown, unless `all`. Several reports are shown side by side.
std::string probe_text(const std::vector<ProbeReport>& reports, bool all);

}  // namespace deepnet::tools
