#include "models/transformer/plain_form.hpp"

#include "models/transformer/parts.hpp"

namespace deepnet {
namespace {

bool is_same(Var<float> a, Var<float> b) { return a && b && a.value().data() == b.value().data(); }

/// Computes nothing: each call gives a new token of zeros, and notes what it was called on.
class Watcher final : public Sublayer<float> {
 public:
  Watcher(const Pass<float>& pass, Index dim) : pass_(pass), zeros_(dim) {}

  Var<float> token() const { return pass_.tape.variable({1, length(zeros_)}, zeros_); }

  Var<float> operator()(Var<float> x) override { return (f_ = {x, token()}).output; }
  Var<float> norm(const Norm& norm, Var<float> x) override {
    return norm ? (norm_ = {x, token(), norm}).output : x;
  }
  Var<float> add(double skip_scale, Var<float> skip, Var<float> branch, double branch_scale) override {
    return add_norm({}, skip_scale, skip, branch, branch_scale);
  }
  Var<float> add_norm(const Norm& norm, double skip_scale, Var<float> skip, Var<float> branch,
                      double branch_scale) override {
    sum_ = {skip, branch, skip_scale, branch_scale};
    return (join_ = {branch, token(), norm}).output;
  }
  Var<float> parameter(Parameter parameter) override { return pass_[parameter]; }
  Var<float> shared() const override { return pass_.tape.variable({1}, {0}); }
  Var<float> layer_input() const override { return token(); }
  std::span<const Var<float>> earlier() const override { return {}; }
  bool training() const override { return false; }
  Key key() const override { return Key(); }
  Var<float> uniform(Key /*key*/, Each /*each*/) const override { return token(); }
  Index updates() const override { return pass_.weights.updates(); }
  void note_mixing(Var<float> /*matrices*/) override {}

  /// Of the calls that turned x into y.
  std::optional<PlainForm> form(Var<float> x, Var<float> y) const {
    if (!is_same(y, join_.output) || !is_same(sum_.skip, x) || !is_same(sum_.branch, f_.output)) return {};
    if (join_.norm && is_same(f_.input, x))
      return PlainForm{PlainForm::Placement::post, join_.norm.kind, sum_.skip_scale, sum_.branch_scale};
    if (!join_.norm && is_same(f_.input, norm_.output) && is_same(norm_.input, x))
      return PlainForm{PlainForm::Placement::pre, norm_.norm.kind, sum_.skip_scale, sum_.branch_scale};
    return {};
  }

 private:
  struct Call {
    Var<float> input{}, output{};
    Norm norm{};
  };

  const Pass<float>& pass_;
  std::vector<float> zeros_;
  Call f_, norm_, join_;
  ResidualSum<float> sum_;
};

}  // namespace

std::optional<PlainForm> plain_form(const Transformer& model, const Weights<float>& weights, Place place) {
  if (model.plan(place.stack).streams > 1 || model.plan(place.stack).earlier_every > 0) return std::nullopt;
  const LayerStack& layers = model.parts().stack(place.stack).value();
  Tape<float> tape;
  const Pass<float> pass{tape, weights};
  Watcher watcher(pass, model.config().dim);
  const Var<float> x = watcher.token();
  const Var<float> y = layers.wiring_at(place).connect(x, watcher);
  return watcher.form(x, y);
}

}  // namespace deepnet
