#pragma once

#include "models/measure/audit.hpp"
#include "tools/store/foreign_weights.hpp"
#include "tools/store/model_description.hpp"

namespace deepnet::tools {

struct AuditReport {
  ModelDescription model;
  std::string equation;
  Audit audit;
};

/// Audits the weights in `file` or, if there is none, fresh ones from `key`.
AuditReport run_audit(const Transformer& model, const std::optional<TensorReader>& file, Key key);

Json to_json(const AuditReport& report);

}  // namespace deepnet::tools
