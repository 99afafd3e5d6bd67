// A residual scheme that is a Python function of x and f.
//
// A model needs its parameters before it runs, so the function is first rehearsed for each sublayer, on two
// made-up tokens. That shows which norms and parameters it uses, and what it sets on f.

#include <cmath>
#include <thread>

#include "models/schemes/added.hpp"
#include "tools/python/tensor.hpp"

namespace deepnet::python {
namespace {

/// The newest function of each name. None is ever released, so that a model can hold one without the GIL.
struct Function {
  nb::handle callable;
  detail::AddedScheme* scheme = nullptr;
};
std::map<std::string, Function> functions;  // under the GIL

/// What the function may set on f.
struct Choices {
  double init_gain = 1;
  double layer_lr_scale = 1;
  double norm_lr_scale = 1;
  double eps_scale = 1;
};

/// One sublayer's place, and what its rehearsal showed.
struct Script {
  Script(const Depth& depth, Place place)
      : function(functions.at(depth.model.scheme)),
        place(place),
        dim(depth.model.dim),
        encoder_layers(depth.model.encoder_layers),
        decoder_layers(depth.model.decoder_layers),
        layers(static_cast<Index>(depth.layers())),
        sublayers(static_cast<Index>(depth.sublayers())) {}

  Function function;
  Place place;
  Index dim, encoder_layers, decoder_layers, layers, sublayers;

  Choices choices;
  double skip_scale = 1;
  bool normalises_stream = false;  ///< a norm follows the sum
  std::vector<Norm> norms;         ///< in the order of the calls
  std::vector<TensorInfo> tensors;
  std::vector<Parameter> parameters;  ///< for each of `tensors`
};

NormKind parse_kind(const std::string& word) {
  require<UsageError>(word == "layer" || word == "rms", "norm must be layer or rms, not '{}'", word);
  return word == "rms" ? NormKind::rms : NormKind::layer;
}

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

/// One call of the function. Once it is over, the Vars that its tensors name may be gone.
class FunctionCall final : public Owner, public std::enable_shared_from_this<FunctionCall> {
 public:
  /// In a rehearsal, `draft` is `script`, and is filled in.
  template <Real T>
  static Var<T> run(const Script& script, Script* draft, Var<T> x, Sublayer<T>& f);

  FunctionCall(const Script& script, Script* draft, std::variant<Sublayer<float>*, Sublayer<double>*> f,
               const Shape& shape)
      : script_(script), draft_(draft), f_(f), shape_(shape) {}

  void check() const override {
    require(!over_,
            "this value belonged to one call of a scheme's function, and its tape has moved on; "
            "keep a tensor's .value instead");
    require(thread_ == std::this_thread::get_id(), "this value belongs to a scheme's call on another thread");
  }
  std::optional<Shape> stream_shape() const override { return shape_; }
  AnyVar join(const Term& skip, const Term& branch) override { return join({}, skip, branch); }

  const Script& script() const {
    check();
    return script_;
  }
  Choices choices;

  Tensor call_f(const Tensor& x) {
    require_stream(x, "f");
    const AnyVar input = x.var();
    require(!std::exchange(called_f_, true), "{} calls f twice; keep its result in a variable", name());
    const nb::gil_scoped_release released;
    return tensor(
        std::visit([&]<Real T>(Sublayer<T>* f) -> AnyVar { return (*f)(std::get<Var<T>>(input)); }, f_),
        true);
  }

  Tensor norm(const Tensor& x, NormKind kind) {
    require_stream(x, "f.norm");
    if (draft_ != nullptr) {
      draft_->norms.push_back({.kind = kind});
      if (joined_ || x.branch) draft_->normalises_stream = true;
    }
    require(norms_used_ < length(script_.norms) && script_.norms[norms_used_].kind == kind,
            "{} uses other norms than it did when the model was built", name());
    const Norm norm = script_.norms[norms_used_++];
    if (x.branch) return tensor(join(norm, x.term, *x.branch));
    const AnyVar input = x.var();
    const nb::gil_scoped_release released;
    const auto normalise = [&]<Real T>(Sublayer<T>* f) -> AnyVar {
      return f->norm(norm, std::get<Var<T>>(input));
    };
    return tensor(std::visit(normalise, f_), x.from_f);
  }

  Tensor parameter(const TensorInfo& wanted) {
    check();
    if (const auto used = used_.find(wanted.name); used != used_.end()) return tensor(used->second);
    if (draft_ != nullptr) {
      draft_->parameters.push_back({length(draft_->tensors)});
      draft_->tensors.push_back(wanted);
    }
    const auto known = std::ranges::find(script_.tensors, wanted.name, &TensorInfo::name);
    require(known != script_.tensors.end(), "{} did not use the parameter {} when the model was built",
            name(), wanted.name);
    const Parameter parameter = script_.parameters[known - script_.tensors.begin()];
    return tensor(used_[wanted.name] =
                      std::visit([&](auto* f) -> AnyVar { return f->parameter(parameter); }, f_));
  }

  Tensor layer_input() {
    check();
    return tensor(std::visit([](auto* f) -> AnyVar { return f->layer_input(); }, f_));
  }

  Index updates() const {
    script().function.scheme->follows_step = true;
    return std::visit([](auto* f) { return f->updates(); }, f_);
  }

 private:
  std::string name() const { return "the scheme " + script_.function.scheme->row.name; }
  Tensor tensor(const AnyVar& var, bool from_f = false) {
    return {.owner = shared_from_this(), .term = {var}, .from_f = from_f};
  }
  void require_stream(const Tensor& x, const char* what) const {
    check();
    const Shape shape = x.shape();
    require(x.owner.get() == this, "{} needs a tensor that was computed from this call's x", what);
    require(shape == shape_, "{} needs a tensor of x's shape, {}, not {}", what, shape_, shape);
  }
  AnyVar join(const Norm& norm, const Term& skip, const Term& branch) {
    joined_ = true;
    if (draft_ != nullptr) draft_->skip_scale = skip.scale;
    const nb::gil_scoped_release released;
    const auto add = [&]<Real T>(Sublayer<T>* f) -> AnyVar {
      return f->add_norm(norm, skip.scale, std::get<Var<T>>(skip.var), std::get<Var<T>>(branch.var),
                         branch.scale);
    };
    return std::visit(add, f_);
  }
  AnyVar result_of(const Tensor& x);

  const Script& script_;
  Script* draft_;
  std::variant<Sublayer<float>*, Sublayer<double>*> f_;
  Shape shape_;
  std::thread::id thread_ = std::this_thread::get_id();
  bool over_ = false;
  bool called_f_ = false;
  bool joined_ = false;
  Index norms_used_ = 0;
  std::map<std::string, AnyVar> used_;  // a parameter may go on the tape only once
};

/// What the function knows as f.
struct SublayerHandle {
  std::shared_ptr<FunctionCall> call;
};

template <Real T>
Var<T> FunctionCall::run(const Script& script, Script* draft, Var<T> x, Sublayer<T>& f) {
  const auto call = std::make_shared<FunctionCall>(script, draft, &f, x.shape());
  try {
    const Var<T> y = std::get<Var<T>>(call->result_of(call->tensor(x)));
    call->over_ = true;
    return y;
  } catch (...) {
    call->over_ = true;
    throw;
  }
}

AnyVar FunctionCall::result_of(const Tensor& x) {
  const nb::object result = script_.function.callable(Tensor(x), SublayerHandle{shared_from_this()});
  require(nb::isinstance<Tensor>(result), "{} must return a tensor, not {}", name(),
          nb::inst_name(result).c_str());
  const Tensor y = nb::cast<Tensor>(result);
  require_stream(y, "the scheme's result");
  const AnyVar var = y.var();
  require(joined_, "{} never adds f(x) to the stream; for no skip path, write 0 * x + f(x)", name());
  if (draft_ != nullptr) draft_->choices = choices;
  return var;
}

Script rehearse(const Depth& depth, Place place) {
  thread_local Tape<double> tape;
  const Scope<double> scope(tape, Recording::off);
  const nb::gil_scoped_acquire gil;
  Script script(depth, place);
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
  const std::string name = std::string(detail::kAddedPrefix) + identifier;
  detail::AddedScheme& scheme = detail::add_scheme(
      make_scheme<FunctionScheme>(name, "the Python function " + identifier, "as it sets them", "yours"));
  Function& function = functions[name];
  if (function.callable.is(callable)) return name;
  scheme.follows_step = false;
  function = {callable.inc_ref(), &scheme};
  return name;
}

Tensor parameter(const SublayerHandle& f, const std::string& name, double start,
                 const std::vector<Index>& shape, double deviation) {
  const auto is_plain = [](unsigned char letter) {
    return letter < 128 && (std::isalnum(letter) != 0 || letter == '_');
  };
  require<UsageError>(!name.empty() && std::ranges::all_of(name, is_plain),
                      "a parameter's name has ASCII letters, digits and _; '{:.60}' does not", name);
  require<UsageError>(std::isfinite(start) && std::isfinite(deviation) && deviation >= 0,
                      "the parameter {} needs a finite start, and a finite deviation of at least 0", name);
  const Shape extents = shape.empty() ? Shape{1} : shape_from(shape);
  require<UsageError>(extents.size() > 0, "the parameter {} would be empty", name);
  return f.call->parameter({.name = name, .shape = extents, .mean = start, .deviation = deviation});
}

void bind_facts(nb::class_<SublayerHandle>& f) {
  const auto fact = [&](const char* name, auto read, const char* doc) {
    f.def_prop_ro(
        name, [read](const SublayerHandle& handle) { return read(handle.call->script()); }, doc);
  };
  fact(
      "stack", [](const Script& s) { return name_of(s.place.stack); }, "'encoder' or 'decoder'.");
  fact(
      "block", [](const Script& s) { return name_of(s.place.block); },
      "'self_attn', 'encoder_attn' or 'ffn'.");
  fact(
      "layer", [](const Script& s) { return s.place.layer; }, "This layer's number in its stack, from 0.");
  fact(
      "layers", [](const Script& s) { return s.layers; }, "The layers of this stack, L.");
  fact(
      "sublayers", [](const Script& s) { return s.sublayers; }, "The sublayers of this stack, S.");
  fact(
      "encoder_layers", [](const Script& s) { return s.encoder_layers; }, "The encoder's layers, N.");
  fact(
      "decoder_layers", [](const Script& s) { return s.decoder_layers; }, "The decoder's layers, M.");
  fact(
      "dim", [](const Script& s) { return s.dim; }, "The model's width.");
}

void bind_choices(nb::class_<SublayerHandle>& f) {
  const auto choice = [&](const char* name, double Choices::*field, const char* doc) {
    const auto get = [field](const SublayerHandle& handle) { return handle.call->choices.*field; };
    const auto set = [field, name](const SublayerHandle& handle, double value) {
      handle.call->check();
      require<UsageError>(std::isfinite(value) && value >= 0, "{} must be finite and at least 0, not {}",
                          name, value);
      handle.call->choices.*field = value;
    };
    f.def_prop_rw(name, get, set, doc);
  };
  choice("init_gain", &Choices::init_gain,
         "Set it to scale the initial deviation of V, O, fc1 and fc2, as β does.");
  choice("layer_lr_scale", &Choices::layer_lr_scale,
         "Set it to scale the learning rate of this sublayer's tensors.");
  choice("norm_lr_scale", &Choices::norm_lr_scale, "Set it to scale the rate of its norms further.");
  choice("eps_scale", &Choices::eps_scale, "Set it to scale Adam's epsilon for its tensors.");
}

}  // namespace

void bind_schemes(nb::module_& module) {
  nb::class_<SublayerHandle> f(
      module, "Sublayer",
      "The f of a scheme's function: attention or the feed-forward network, and its place.");
  f.def(
       "__call__", [](const SublayerHandle& f, const Tensor& x) { return f.call->call_f(x); }, "x"_a,
       "f(x). Call it once.")
      .def(
          "norm",
          [](const SublayerHandle& f, const Tensor& x, const std::string& kind) {
            return f.call->norm(x, parse_kind(kind));
          },
          "x"_a, "kind"_a = "layer",
          "LayerNorm, or with kind='rms' RMSNorm. Each call in the function has gains of its own.")
      .def("parameter", parameter, "name"_a, "start"_a = 0.0, "shape"_a = nb::tuple(), "deviation"_a = 0.0,
           "A learned tensor of this sublayer, by default one number. It starts at `start`, plus normal "
           "noise.")
      .def_prop_ro(
          "layer_input", [](const SublayerHandle& f) { return f.call->layer_input(); },
          "What entered the first sublayer of this layer.")
      .def_prop_ro(
          "updates", [](const SublayerHandle& f) { return f.call->updates(); },
          "The updates that the weights have had, t.");
  bind_facts(f);
  bind_choices(f);
  module.def("add_function", add_function, "identifier"_a, "function"_a);
}

}  // namespace deepnet::python
