#include "models/scheme.hpp"
#include "models/schemes/formula.hpp"

namespace deepnet {
namespace {

/// Where the norms go.
struct Placement {
  bool on_input = false;
  bool on_branch = false;
  bool on_sum = false;
};

Placement places_of(NormPlacement placement) {
  using enum NormPlacement;
  return {.on_input = placement == pre || placement == sandwich,
          .on_branch = placement == branch || placement == sandwich,
          .on_sum = placement == post};
}

/// Sets the plan's factors on the optimizer to those of one layer.
void set_factors(StackPlan& plan, const Depth& depth, Index layer) {
  const auto factor = [&](const char* name, const std::string& formula) {
    const double value = Formula(name, formula, depth, layer).constant();
    require<UsageError>(value >= 0, "{}: '{}' is {} in {} layer l = {}, and cannot be negative", name,
                        formula, value, name_of(depth.stack), layer + 1);
    return value;
  };
  const CustomScheme& given = depth.model.custom;
  plan.rate_factor = factor("layer-lr-scale", given.layer_lr_scale);
  plan.norm_rate_factor = factor("norm-lr-scale", given.norm_lr_scale);
  plan.epsilon_factor = factor("eps-scale", given.eps_scale);
}

/// Whether every layer has the plan's α and β, and nothing else is scaled.
bool is_plain_post_norm(const StackPlan& plan, const Depth& depth) {
  const CustomScheme& given = depth.model.custom;
  if (given.branch_scale != "1" || given.norm_scale != "1" || given.layer_lr_scale != "1") return false;
  for (Index layer = 0; layer < depth.own_layers(); ++layer) {
    if (Formula("skip-scale", given.skip_scale, depth, layer).after(0) != plan.alpha ||
        Formula("init-gain", given.init_gain, depth, layer).constant() != plan.beta)
      return false;
  }
  return true;
}

/// The scheme that ModelConfig::custom spells out.
struct Custom {
  static constexpr std::array kOptions{"norm",           "norm-placement", "skip-scale",
                                       "branch-scale",   "norm-scale",     "init-gain",
                                       "layer-lr-scale", "norm-lr-scale",  "eps-scale"};

  /// The constants of the last layer, before the first update.
  static StackPlan plan(const Depth& depth) {
    const CustomScheme& given = depth.model.custom;
    const NormKind kind = given.norm;
    const Placement where = places_of(given.placement);
    const auto last = depth.own_layers() - 1;
    StackPlan plan{Formula("skip-scale", given.skip_scale, depth, last).after(0),
                   Formula("init-gain", given.init_gain, depth, last).constant()};
    if (where.on_input || where.on_branch) plan.final_norm = kind;
    set_factors(plan, depth, last);
    plan.has_update_bound = where.on_sum && is_plain_post_norm(plan, depth);
    return plan;
  }

  explicit Custom(Site& site)
      : skip_scale("skip-scale", site.depth.model.custom.skip_scale, site.depth, site.place.layer),
        branch_scale("branch-scale", site.depth.model.custom.branch_scale, site.depth, site.place.layer),
        norm_scale("norm-scale", site.depth.model.custom.norm_scale, site.depth, site.place.layer) {
    const CustomScheme& given = site.depth.model.custom;
    site.value_gain = Formula("init-gain", given.init_gain, site.depth, site.place.layer).constant();
    set_factors(site.plan, site.depth, site.place.layer);
    site.reads_updates =
        skip_scale.follows_step() || branch_scale.follows_step() || norm_scale.follows_step();

    const NormKind kind = given.norm;
    const Placement where = places_of(given.placement);
    if (where.on_sum) on_sum = site.add_norm(kind);
    if (where.on_input) on_input = site.add_norm(kind);
    if (where.on_branch) on_branch = site.add_norm(kind, on_input ? "_branch" : "");
  }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    const Index t = f.updates();
    const auto scaled = [factor = norm_scale.after(t)](const Norm& norm, Var<T> y) {
      return norm && factor != 1 ? residual<T>({.branch = y, .branch_scale = factor}) : y;
    };
    const Var<T> input = scaled(on_input, f.norm(on_input, x));
    const Var<T> branch = scaled(on_branch, f.norm(on_branch, f(input)));
    return scaled(on_sum, f.add_norm(on_sum, skip_scale.after(t), x, branch, branch_scale.after(t)));
  }

  Formula skip_scale, branch_scale, norm_scale;
  Norm on_input, on_branch, on_sum;  // an absent norm does nothing
};

}  // namespace

Scheme custom_scheme() {
  return make_scheme<Custom>("custom", "norm(skip·x + branch·f(x)), or as placed",
                             "formulas in flags or the config", "yours");
}

}  // namespace deepnet
