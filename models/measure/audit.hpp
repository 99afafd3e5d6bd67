#pragma once

#include "models/transformer.hpp"

namespace deepnet {

/// The same tensor of every layer, pooled.
struct AuditRow {
  std::string name;  ///< such as "decoder.layers.*.ffn.fc1.weight"
  Index tensors = 0;
  double expected_mean = 0;
  double measured_mean = 0;
  double expected_std = 0;
  double measured_std = 0;  ///< about the expected mean
  bool ok = true;
};

struct Audit {
  std::vector<AuditRow> rows;
  std::vector<std::string> findings;  ///< what is wrong, in words

  bool ok() const { return findings.empty(); }
};

/// Holds weights against what the model's scheme would have drawn, and looks for layers that were cloned.
Audit audit(const Transformer& model, const Weights<float>& weights);

}  // namespace deepnet
