#include "models/formula.hpp"
#include "models/scheme.hpp"

namespace deepnet {
namespace {

/// The scheme that ModelConfig::custom spells out.
struct Custom {
  /// The constants of the last layer.
  static StackPlan plan(const Depth& depth) {
    const CustomScheme& given = depth.model.custom;
    const std::string& where = given.placement;
    require<UsageError>(given.norm == "layer" || given.norm == "rms", "norm must be layer or rms, not '{}'",
                        given.norm);
    const bool open_stream = where == "pre" || where == "branch" || where == "sandwich";
    require<UsageError>(open_stream || where == "post" || where == "none",
                        "norm-placement must be post, pre, branch, sandwich or none, not '{}'", where);
    const auto last = static_cast<Index>(depth.layers()) - 1;
    StackPlan plan{detail::evaluate("skip-scale", given.skip_scale, depth, last),
                   detail::evaluate("init-gain", given.init_gain, depth, last)};
    if (open_stream) plan.final_norm = kind(given);
    return plan;
  }
  static NormKind kind(const CustomScheme& given) {
    return given.norm == "rms" ? NormKind::rms : NormKind::layer;
  }

  explicit Custom(Site& site) {
    const CustomScheme& given = site.depth.model.custom;
    const auto value = [&](const char* name, const std::string& formula) {
      return detail::evaluate(name, formula, site.depth, site.place.layer);
    };
    skip_scale = value("skip-scale", given.skip_scale);
    branch_scale = value("branch-scale", given.branch_scale);
    norm_scale = value("norm-scale", given.norm_scale);
    site.value_gain = value("init-gain", given.init_gain);
    if (given.placement == "post") on_sum = site.add_norm(kind(given));
    if (given.placement == "pre" || given.placement == "sandwich") on_input = site.add_norm(kind(given));
    if (given.placement == "branch" || given.placement == "sandwich")
      on_branch = site.add_norm(kind(given), on_input ? "_branch" : "");
  }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    const auto scaled = [&](const Norm& norm, Var<T> y) {
      return norm && norm_scale != 1 ? residual<T>({.branch = y, .branch_scale = norm_scale}) : y;
    };
    const Var<T> input = scaled(on_input, f.norm(on_input, x));
    const Var<T> branch = scaled(on_branch, f.norm(on_branch, f(input)));
    return scaled(on_sum, f.add_norm(on_sum, skip_scale, x, branch, branch_scale));
  }

  double skip_scale, branch_scale, norm_scale;
  Norm on_input, on_branch, on_sum;  // an absent norm does nothing
};

}  // namespace

Scheme custom_scheme() {
  return make_scheme<Custom>("custom", "norm(skip·x + branch·f(x)), or as placed",
                             "formulas in flags or the config", "yours");
}

}  // namespace deepnet
