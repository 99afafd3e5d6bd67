#include "tools/python/autograd/function_call.hpp"

#include "ops/mixtures.hpp"

namespace deepnet::python {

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
  const nb::object result = script_.function->callable(Tensor(x), SublayerHandle{shared_from_this()});
  require(nb::isinstance<Tensor>(result), "{} must return a tensor, not {}", name(),
          nb::inst_name(result).c_str());
  const Tensor y = nb::cast<Tensor>(result);
  require_stream(y, "the scheme's result");
  const AnyVar var = y.var();
  const bool drops_sublayer = !called_f_ && std::visit([](auto* f) { return f->training(); }, f_);
  require(joined_ || drops_sublayer, "{} never adds f(x) to the stream; for no skip path, write 0 * x + f(x)",
          name());
  if (draft_ != nullptr) draft_->choices = choices;
  return var;
}

void FunctionCall::check() const {
  require(!over_,
          "this value belonged to one call of a scheme's function, and its tape has moved on; "
          "keep a tensor's .value instead");
  require(thread_ == std::this_thread::get_id(), "this value belongs to a scheme's call on another thread");
}

Tensor FunctionCall::call_f(const Tensor& x) {
  require_stream(x, "f");
  const AnyVar input = x.var();
  require(!std::exchange(called_f_, true), "{} calls f twice; keep its result in a variable", name());
  const nb::gil_scoped_release released;
  return tensor(
      std::visit([&]<Real T>(Sublayer<T>* f) -> AnyVar { return (*f)(std::get<Var<T>>(input)); }, f_), true);
}

Tensor FunctionCall::norm(const Tensor& x, NormKind kind) {
  require_stream(x, "f.norm");
  if (draft_ != nullptr) {
    draft_->norms.push_back({.kind = kind, .gain = {0}});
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

Tensor FunctionCall::parameter(const TensorInfo& wanted) {
  check();
  if (const auto used = used_.find(wanted.name); used != used_.end()) return tensor(used->second);
  if (draft_ != nullptr) {
    draft_->parameters.push_back({length(draft_->tensors)});
    draft_->tensors.push_back(wanted);
  }
  const auto known = std::ranges::find(script_.tensors, wanted.name, &TensorInfo::name);
  require(known != script_.tensors.end(), "{} did not use the parameter {} when the model was built", name(),
          wanted.name);
  const Parameter parameter = script_.parameters[known - script_.tensors.begin()];
  return tensor(used_[wanted.name] =
                    std::visit([&](auto* f) -> AnyVar { return f->parameter(parameter); }, f_));
}

Tensor FunctionCall::layer_input() {
  check();
  return tensor(std::visit([](auto* f) -> AnyVar { return f->layer_input(); }, f_));
}

std::vector<Tensor> FunctionCall::earlier() {
  check();
  if (draft_ != nullptr) draft_->reads_earlier = true;
  require(script_.reads_earlier, "{} did not read f.earlier when the model was built", name());
  std::vector<Tensor> outputs;
  std::visit(
      [&](auto* f) {
        for (const auto& output : f->earlier()) outputs.push_back(tensor(output));
      },
      f_);
  return outputs;
}

Tensor FunctionCall::weighted_sum(const Tensor& weights, const std::vector<Tensor>& terms) {
  require(weights.owner.get() == this, "f.weighted_sum needs weights from this call, such as an f.parameter");
  std::vector<AnyVar> vars;
  for (const Tensor& term : terms) {
    require_stream(term, "f.weighted_sum");
    vars.push_back(term.var());
  }
  Tensor sum = apply(weights, [&]<Real T>(Var<T> factors) {
    std::vector<Var<T>> own(vars.size());
    std::ranges::transform(vars, own.begin(), [](const AnyVar& var) { return std::get<Var<T>>(var); });
    return deepnet::weighted_sum<T>(factors, own);
  });
  sum.from_f = std::ranges::any_of(terms, &Tensor::from_f);
  return sum;
}

bool FunctionCall::training() const {
  check();
  if (draft_ != nullptr) draft_->reads_training = true;
  return std::visit([](auto* f) { return f->training(); }, f_);
}

Key FunctionCall::next_key() {
  require(training(), "{} may call f.random only if f.training, so that a translation is the same each time",
          name());
  return std::visit([](auto* f) { return f->key(); }, f_).fold(draws_++);
}

double FunctionCall::random() { return Draws(next_key()).uniform(); }

Tensor FunctionCall::random(Each each) {
  const Key key = next_key();
  return tensor(std::visit([&](auto* f) -> AnyVar { return f->uniform(key, each); }, f_));
}

Index FunctionCall::updates() const {
  check();
  if (draft_ != nullptr) draft_->reads_updates = true;
  return std::visit([](auto* f) { return f->updates(); }, f_);
}

void FunctionCall::require_stream(const Tensor& x, const char* what) const {
  check();
  const Shape shape = x.shape();
  require(x.owner.get() == this, "{} needs a tensor that was computed from this call's x", what);
  require(shape == shape_, "{} needs a tensor of x's shape, {}, not {}", what, shape_, shape);
}

AnyVar FunctionCall::join(const Norm& norm, const Term& skip, const Term& branch) {
  joined_ = true;
  if (draft_ != nullptr) draft_->skip_scale = skip.scale;
  const nb::gil_scoped_release released;
  const auto add = [&]<Real T>(Sublayer<T>* f) -> AnyVar {
    return f->add_norm(norm, skip.scale, std::get<Var<T>>(skip.var), std::get<Var<T>>(branch.var),
                       branch.scale);
  };
  return std::visit(add, f_);
}

template Var<float> FunctionCall::run(const Script&, Script*, Var<float>, Sublayer<float>&);
template Var<double> FunctionCall::run(const Script&, Script*, Var<double>, Sublayer<double>&);

}  // namespace deepnet::python
