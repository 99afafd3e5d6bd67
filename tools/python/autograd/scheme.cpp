// A residual scheme that is a Python function of x and f.
#include "tools/python/autograd/scheme.hpp"

#include "tools/config/scheme_table.hpp"
#include "tools/python/autograd/dry_run.hpp"

namespace deepnet::python {
namespace {

using SharedFunction = std::shared_ptr<const Function>;

void set_factors(StackPlan& plan, const Choices& choices) {
  plan.rate_factor = choices.layer_lr_scale;
  plan.norm_rate_factor = choices.norm_lr_scale;
  plan.epsilon_factor = choices.eps_scale;
}

/// The constants of the last sublayer. A stream that no norm acts on gets a final one, as in Pre-Norm.
StackPlan plan_of(const SharedFunction& function, const Depth& depth) {
  const nb::gil_scoped_acquire gil;
  const Script last = dry_run(function, depth, {depth.stack, depth.own_layers() - 1, Block::feed_forward});
  StackPlan plan{.alpha = last.skip_scale, .beta = last.choices.init_gain};
  if (!last.norms.empty() && !last.normalises_stream) plan.final_norm = last.norms.back().kind;
  set_factors(plan, last.choices);
  return plan;
}

class FunctionScheme {
 public:
  /// It needs the GIL.
  FunctionScheme(Site& site, const SharedFunction& function)
      : script_(dry_run(function, site.depth, site.place)) {
    site.fingerprint = checked_fingerprint(script_);
    site.reads_updates = script_.reads_updates;
    if (script_.reads_earlier) site.plan.earlier_every = 1;
    site.value_gain = script_.choices.init_gain;
    set_factors(site.plan, script_.choices);
    for (Index i = 0; i < length(script_.norms); ++i)
      script_.norms[i] = site.add_norm(script_.norms[i].kind, i == 0 ? "" : fmt::format("_{}", i + 1));
    for (Index i = 0; i < length(script_.tensors); ++i)
      script_.parameters[i] = site.add_tensor(script_.tensors[i]);
  }

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    const nb::gil_scoped_acquire gil;
    return FunctionCall::run<T>(script_, nullptr, x, f);
  }

 private:
  Script script_;
};

}  // namespace

Scheme scheme_of_function(const std::string& name, const nb::callable& function) {
  const SharedFunction shared(new Function{name, function}, [](const Function* last) {
    if (!nb::is_alive()) return;  // Python has ended, and taken the function with it
    const nb::gil_scoped_acquire gil;
    delete last;
  });
  return {.name = name,
          .equation = "the Python function " + tools::SchemeTable::function_name(name),
          .constants = "as it sets them",
          .source = "yours",
          .plan = [shared](const Depth& depth) { return plan_of(shared, depth); },
          .wire = [shared](Site& site) -> std::unique_ptr<Wiring> {
            const nb::gil_scoped_acquire gil;
            return std::make_unique<WiringOf<FunctionScheme>>(site, shared);
          },
          .predicted_slopes = {}};
}

}  // namespace deepnet::python
