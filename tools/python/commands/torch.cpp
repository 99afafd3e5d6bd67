// What deepnet.torch asks of C++: the run folder, the fit of the laws, and the schemes' constants.

#include "tools/python/binding.hpp"
#include "tools/python/commands/call.hpp"
#include "tools/verify/laws.hpp"
#include "tools/watch/watched_run.hpp"

namespace deepnet::python {
namespace {

using tools::WatchedRun;

/// One fresh model's quantities by name, and each layer's fc2 gradient and token similarity.
using Measured = std::tuple<std::map<std::string, double>, std::vector<double>, std::vector<double>>;

std::map<Quantity, double> by_quantity(const std::map<std::string, double>& by_name) {
  std::map<Quantity, double> values;
  for (const auto& [name, value] : by_name) values[find_quantity(name, "a quantity")] = value;
  return values;
}

/// So that a mistake shows before the models are measured.
void check_study(const std::string& scheme, const std::map<std::string, double>& expect,
                 std::optional<Index> predict) {
  if (!scheme.empty()) find_scheme(scheme);
  by_quantity(expect);
  require_within("predict", predict.value_or(1), 1, ModelConfig::kMaxLayers);
}

Reply judge_laws(const std::string& model, Index width, const std::string& scheme,
                 const std::string& architecture, const std::map<Index, std::vector<Measured>>& by_depth,
                 const std::map<std::string, double>& expect, std::optional<Index> predict, double lr,
                 const std::string& update) {
  LawStudy study{.architecture = tools::kArchitectures.parse_stored("verify", "architecture", architecture),
                 .depths = {}};
  study.model.dim = width;
  study.outside_model = model;
  study.expected = by_quantity(expect);
  SchemeMeasurements all{.scheme = scheme.empty() ? model : scheme};
  if (!scheme.empty()) all.theory = predicted_slopes(find_scheme(scheme));
  for (const auto& [depth, seeds] : by_depth) {
    study.depths.push_back(depth);
    study.seeds = length(seeds);
    all.measurements.emplace_back();
    for (const auto& [values, gradients, similarities] : seeds)
      all.measurements.back().push_back({by_quantity(values), gradients, similarities});
  }
  const DepthLaws laws = fit_depth_laws(study, {all});
  Json json = tools::laws_json(laws);
  std::string text = tools::laws_text(laws);
  if (predict) {
    const Forecast ahead = forecast(laws, *predict, find_quantity(update, "the update"));
    json["prediction"] = tools::forecast_json(ahead, lr);
    text += tools::forecast_text(ahead, lr);
  }
  return reply_from({json, text});
}

StackPlan stack_plan(const std::string& scheme, Index encoder_layers, Index decoder_layers, bool of_encoder) {
  ModelConfig model;
  model.encoder_layers = encoder_layers;
  model.decoder_layers = decoder_layers;
  require_within("a stack's layers", std::max(encoder_layers, decoder_layers), 1, ModelConfig::kMaxLayers);
  require_within("a stack's layers", std::min(encoder_layers, decoder_layers), 0);
  return find_scheme(scheme).plan({model, of_encoder ? Stack::encoder : Stack::decoder});
}

void open_run(WatchedRun* run, const nb::bytes& save_dir, const std::string& model, Index encoder_layers,
              Index decoder_layers, const std::string& scheme, bool dropout, bool overwrite, Index done) {
  new (run) WatchedRun(save_dir.c_str(), {model, encoder_layers, decoder_layers, scheme, "", dropout},
                       overwrite, done);
}

std::optional<Reply> finish_run(WatchedRun& run, bool interrupted) {
  const std::optional<tools::Diagnosis> found = run.finish(interrupted);
  if (!found) return std::nullopt;
  return reply_from({to_json(*found), diagnosis_text(*found)});
}

}  // namespace

void bind_torch(nb::module_& module) {
  nb::class_<WatchedRun>(module, "WatchedRun")
      .def("__init__", open_run, "save_dir"_a, "model"_a, "encoder_layers"_a, "decoder_layers"_a, "scheme"_a,
           "dropout"_a, "overwrite"_a, "done"_a)
      .def("path", [](const WatchedRun& run) { return nb::bytes(run.path().c_str()); })
      .def("note_optimizer", &WatchedRun::note_optimizer, "name"_a)
      .def("write_layers", &WatchedRun::write_layers, "step"_a, "layers"_a)
      .def("write_metrics", &WatchedRun::write_metrics, "first_step"_a, "rows"_a)
      .def("finish", finish_run, "interrupted"_a);
  nb::class_<StackPlan>(module, "StackPlan")
      .def_ro("alpha", &StackPlan::alpha)
      .def_ro("beta", &StackPlan::beta)
      .def_ro("branch_scale", &StackPlan::branch_scale)
      .def_ro("rate_factor", &StackPlan::rate_factor)
      .def_ro("norm_rate_factor", &StackPlan::norm_rate_factor)
      .def_ro("epsilon_factor", &StackPlan::epsilon_factor)
      .def_prop_ro("final_norm", [](const StackPlan& plan) { return plan.final_norm.has_value(); });
  module.def("stack_plan", stack_plan, "scheme"_a, "encoder_layers"_a, "decoder_layers"_a, "of_encoder"_a);
  module.def("check_study", check_study, "scheme"_a, "expect"_a, "predict"_a.none());
  module.def("judge_laws", judge_laws, "model"_a, "width"_a, "scheme"_a, "architecture"_a, "by_depth"_a,
             "expect"_a, "predict"_a.none(), "lr"_a, "update"_a);
}

}  // namespace deepnet::python
