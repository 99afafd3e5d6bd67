#include "tools/studies/audit.hpp"

#include "models/training/memory_plan.hpp"

namespace deepnet::tools {

AuditReport run_audit(const Transformer& model, const std::optional<TensorReader>& file, Key key) {
  require_room_for_weights(model);
  const Weights<float> weights = file ? weights_in<float>(*file, model) : model.initial_weights<float>(key);
  return {describe(model), model.scheme().equation, audit(model, weights)};
}

Json to_json(const AuditReport& report) {
  Json json{{"model", to_json(report.model)},
            {"equation", report.equation},
            {"findings", report.audit.findings},
            {"ok", report.audit.ok()}};
  for (const AuditRow& row : report.audit.rows) {
    json["kinds"].push_back({{"kind", row.name},
                             {"tensors", row.tensors},
                             {"expected_mean", row.expected_mean},
                             {"measured_mean", row.measured_mean},
                             {"expected_std", row.expected_std},
                             {"measured_std", row.measured_std},
                             {"ok", row.ok}});
  }
  return json;
}

}  // namespace deepnet::tools
