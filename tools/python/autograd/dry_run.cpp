#include "tools/python/autograd/dry_run.hpp"

#include <cmath>

namespace deepnet::python {
namespace {

// Stored runs hold fingerprints, so the made-up values and the sums of this file must never change.

/// The made-up tokens go by their numbers. The second list has some of the first, in other places.
constexpr std::array<Index, 5> kRows{0, 1, 2, 3, 4};
constexpr std::array<Index, 11> kOtherRows{3, 5, 0, 6, 7, 8, 9, 10, 4, 2, 1};

/// From −1 to 1.
double made_up(Key key, Index i) { return static_cast<double>(key.fold(i).bits() >> 11) * 0x1p-52 - 1; }

/// When the function is called.
struct Occasion {
  Index updates = 0;
  bool training = false;
};

/// Stands in for the model. Its f, its norms and its parameters are all unlike each other, and unlike the
/// identity, so that whatever the function does with them shows.
class MockSublayer final : public Sublayer<double> {
 public:
  MockSublayer(Tape<double>& tape, const Script& script, std::span<const Index> rows, Occasion when)
      : tape_(tape), script_(script), rows_(rows), when_(when) {}

  Var<double> tokens(const char* purpose) const {
    constexpr std::array kSizes{1.0, 2.0, 0.05, 1.0, 20.0};
    const Var<double> x = tape_.make("constant", {length(rows_), script_.dim});
    for (Index r = 0; r < x.rows(); ++r) {
      const Key key = Key().fold(purpose).fold(rows_[r]);
      double* row = x.value().row(r);
      for (Index i = 0; i < script_.dim; ++i) row[i] = kSizes.at(rows_[r] % kSizes.size()) * made_up(key, i);
    }
    return x;
  }

  Var<double> operator()(Var<double> x) override { return bent(x, 0.7, 0.2); }
  Var<double> norm(const Norm& norm, Var<double> x) override {
    return bent(x, norm.kind == NormKind::rms ? 1.3 : 1.1, 0.1 * static_cast<double>(++norms_));
  }
  Var<double> add(double skip_scale, Var<double> skip, Var<double> branch, double branch_scale) override {
    return residual<double>({skip, branch, skip_scale, branch_scale});
  }
  Var<double> add_norm(const Norm& kind, double skip_scale, Var<double> skip, Var<double> branch,
                       double branch_scale) override {
    const Var<double> sum = add(skip_scale, skip, branch, branch_scale);
    return kind ? norm(kind, sum) : sum;
  }
  Var<double> parameter(Parameter parameter) override {
    const TensorInfo& tensor = script_.tensors[parameter.id];
    const Var<double> x = tape_.make("constant", tensor.shape);
    const View<double> values = x.value();
    const Key key = Key().fold(tensor.name);
    for (Index i = 0; i < values.size(); ++i)
      values[i] = tensor.mean + (0.1 + tensor.deviation) * (0.5 + made_up(key, i) / 4);
    return x;
  }
  Var<double> shared() const override { return {}; }
  void note_mixing(Var<double> /*matrices*/) override {}
  Var<double> layer_input() const override {
    return tokens(script_.place.block == Block::self_attention ? "x" : "layer");
  }
  std::span<const Var<double>> earlier() const override {
    const std::array kinds{tokens("first"), tokens("second"), tokens("third")};
    earlier_.clear();
    for (Index layer = 0; layer < script_.place.layer; ++layer)
      earlier_.push_back(kinds.at(layer % kinds.size()));
    earlier_.push_back(layer_input());
    return earlier_;
  }
  bool training() const override { return when_.training; }
  Key key() const override { return Key().fold(script_.place.layer).fold(when_.updates); }
  Var<double> uniform(Key key, Each each) const override {
    const Var<double> x = tape_.make("constant", {length(rows_), each == Each::feature ? script_.dim : 1});
    for (Index r = 0; r < x.rows(); ++r)
      Draws(key.fold(rows_[r])).uniform(View<double>(x.value().row(r), {x.cols()}));
    return x;
  }
  Index updates() const override { return when_.updates; }

 private:
  /// A smooth function of each element that loses nothing, and grows as its root.
  Var<double> bent(Var<double> x, double gain, double shift) const {
    const Var<double> y = tape_.make("constant", x.shape());
    std::ranges::transform(x.value(), y.value().begin(),
                           [=](double v) { return gain * v / std::sqrt(1 + std::abs(v)) + shift; });
    return y;
  }

  Tape<double>& tape_;
  const Script& script_;
  std::span<const Index> rows_;
  Occasion when_;
  mutable std::vector<Var<double>> earlier_;
  Index norms_ = 0;
};

std::vector<double> result_on(const Script& script, Script* draft, std::span<const Index> rows,
                              Occasion when) {
  thread_local Tape<double> tape;
  const Scope<double> scope(tape, Recording::off);
  MockSublayer f(tape, script, rows, when);
  const View<double> y = FunctionCall::run<double>(script, draft, f.tokens("x"), f).value();
  return {y.begin(), y.end()};
}

bool agree(std::span<const double> a, std::span<const double> b) {
  return std::ranges::equal(a, b, [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= 1e-9 * (1 + std::abs(y));
  });
}

void check(const Script& script, const std::vector<double>& result, Occasion when, Index repeats) {
  const auto require_repeatable = [&] {
    require<UsageError>(
        agree(result_on(script, nullptr, kRows, when), result),
        "the scheme {} gives another answer when it is called again, so its gradients would be wrong; "
        "draw any random number with f.random",
        script.function->name);
  };
  for (Index i = 0; i < repeats; ++i) require_repeatable();
  const std::vector<double> among_others = result_on(script, nullptr, kOtherRows, when);
  const auto row = [&](const std::vector<double>& all, Index number) {
    return std::span(all).subspan(number * script.dim, script.dim);
  };
  for (Index place = 0; place < length(kOtherRows); ++place) {
    if (kOtherRows[place] >= length(kRows) || agree(row(among_others, place), row(result, kOtherRows[place])))
      continue;
    for (int i = 0; i < 32; ++i) require_repeatable();  // in case that is the cause
    fail<UsageError>(
        "the scheme {} mixes the rows of x, or tells them apart by their order. They are the tokens of "
        "several sentences, so a token would see those that it is to predict; treat each row alone",
        script.function->name);
  }
}

double summed(std::span<const double> values, Key key) {
  double sum = 0;
  for (Index i = 0; i < length(values); ++i)
    sum += made_up(key, i) * (std::isfinite(values[i]) ? std::asinh(values[i]) : 1);
  return sum;
}

/// Past the first. A stack's first and last layers are tried at many, and the rest at one.
std::vector<Index> updates_to_try(const Script& script) {
  if (!script.reads_updates) return {};
  if (script.place.layer > 0 && script.place.layer + 1 < script.layers) return {100};
  std::vector<Index> counts;
  for (Index t = 1; t < 2'000'000; t += 1 + t / 4) counts.push_back(t);
  return counts;
}

}  // namespace

Script dry_run(const std::shared_ptr<const Function>& function, const Depth& depth, Place place) {
  Script script(function, depth, place);
  result_on(script, &script, kRows, {});
  return script;
}

double checked_fingerprint(const Script& script) {
  const Key key =
      Key().fold(name_of(script.place.stack)).fold(script.place.layer).fold(name_of(script.place.block));
  const Choices& set = script.choices;
  double fingerprint = summed(std::array{set.init_gain, set.layer_lr_scale, set.norm_lr_scale, set.eps_scale},
                              key.fold("set"));
  const std::vector<double> first = result_on(script, nullptr, kRows, {});
  check(script, first, {}, 1 + 64 / script.sublayers);
  fingerprint += summed(first, key.fold(0));
  constexpr Index kTrainingDraws = 4;
  for (Index draw = 0; script.reads_training && draw < kTrainingDraws; ++draw) {
    const std::vector<double> drawn = result_on(script, nullptr, kRows, {draw, true});
    check(script, drawn, {draw, true}, 1 + 16 / script.sublayers);
    fingerprint += summed(drawn, key.fold("training").fold(draw));
  }

  for (const Index updates : updates_to_try(script)) {
    std::vector<double> later;
    try {
      later = result_on(script, nullptr, kRows, {updates});
    } catch (const std::exception&) {
      continue;  // a run may never get there, and one that does will raise it
    }
    check(script, later, {updates}, 1);
    fingerprint += summed(later, key.fold(updates));
  }
  return fingerprint;
}

}  // namespace deepnet::python
