// A residual scheme that is a Python function of x and f.
//
// A model needs its parameters before it runs, so the function is first rehearsed for each sublayer, on two
// made-up tokens. That shows which norms and parameters it uses, and what it sets on f.

#include "tools/python/function_call.hpp"

namespace deepnet::python {
namespace {

/// The newest function of each name.
std::map<std::string, Function> functions;  // under the GIL

/// Stands in for the model during a rehearsal. Its f and its norms pass their input on.
class StandIn final : public Sublayer<double> {
 public:
  StandIn(Tape<double>& tape, const Script& script)
      : tape_(tape), script_(script), x_(filled({2, script.dim}, 1)) {}

  Var<double> operator()(Var<double> x) override { return x; }
  Var<double> norm(const Norm& /*norm*/, Var<double> x) override { return x; }
  Var<double> add(double skip_scale, Var<double> skip, Var<double> branch, double branch_scale) override {
    return residual<double>({skip, branch, skip_scale, branch_scale});
  }
  Var<double> add_norm(const Norm& /*norm*/, double skip_scale, Var<double> skip, Var<double> branch,
                       double branch_scale) override {
    return add(skip_scale, skip, branch, branch_scale);
  }
  Var<double> parameter(Parameter parameter) override {
    const TensorInfo& tensor = script_.tensors[parameter.id];
    return filled(tensor.shape, tensor.mean);
  }
  Var<double> shared() const override { return {}; }
  Var<double> layer_input() const override { return x_; }

 private:
  Var<double> filled(const Shape& shape, double value) const {
    const Var<double> x = tape_.make("constant", shape);
    std::ranges::fill(x.value(), value);
    return x;
  }

  Tape<double>& tape_;
  const Script& script_;
  Var<double> x_;
};

Script rehearse(const Depth& depth, Place place) {
  thread_local Tape<double> tape;
  const Scope<double> scope(tape, Recording::off);
  const nb::gil_scoped_acquire gil;
  Script script(functions.at(depth.model.scheme), depth, place);
  StandIn f(tape, script);
  FunctionCall::run<double>(script, &script, f.layer_input(), f);
  return script;
}

void set_factors(StackPlan& plan, const Choices& choices) {
  plan.rate_factor = choices.layer_lr_scale;
  plan.norm_rate_factor = choices.norm_lr_scale;
  plan.epsilon_factor = choices.eps_scale;
}

class FunctionScheme {
 public:
  /// The constants of the last sublayer. A stream that no norm acts on gets a final one, as in Pre-Norm.
  static StackPlan plan(const Depth& depth) {
    const Script last =
        rehearse(depth, {depth.stack, static_cast<Index>(depth.layers()) - 1, Block::feed_forward});
    StackPlan plan{.alpha = last.skip_scale, .beta = last.choices.init_gain};
    if (!last.norms.empty() && !last.normalises_stream) plan.final_norm = last.norms.back().kind;
    set_factors(plan, last.choices);
    return plan;
  }

  explicit FunctionScheme(Site& site) : script_(rehearse(site.depth, site.place)) {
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

/// Returns the name by which the settings know it.
std::string add_function(const std::string& identifier, const nb::callable& callable) {
  std::string name = std::string(detail::kAddedPrefix) + identifier;
  detail::AddedScheme& scheme = detail::add_scheme(
      make_scheme<FunctionScheme>(name, "the Python function " + identifier, "as it sets them", "yours"));
  Function& function = functions[name];
  if (function.callable.is(callable)) return name;
  scheme.follows_step = false;
  function = {callable.inc_ref(), &scheme};
  return name;
}

}  // namespace

void bind_schemes(nb::module_& module) {
  module.def("add_function", add_function, "identifier"_a, "function"_a);
}

}  // namespace deepnet::python
