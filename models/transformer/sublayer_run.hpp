#pragma once

#include "models/layers/attention.hpp"
#include "models/scheme.hpp"
#include "models/transformer/stack_context.hpp"

namespace deepnet {

/// The Sublayer that a scheme's connect() is handed. It notes what passes through, for the observer.
template <Real T, typename F>
class SublayerRun final : public Sublayer<T> {
 public:
  /// `f` maps a Var to a Var. An attention also fills in the AttentionNotes that it is given.
  SublayerRun(Index sublayer, F f, const StackContext<T>& context, Var<T> layer_input, Var<T> shared)
      : sublayer_(sublayer), f_(f), context_(context), layer_input_(layer_input), shared_(shared) {
    if (context.pass.observer == nullptr || !context.pass.tape.recording()) return;
    seen_ = std::construct_at(context.pass.tape.template scratch<Observation<T>>(1).data());
    seen_->sublayer = sublayer;
    seen_->sentences = context.sentences;
    seen_->loop = context.loop;
    seen_->earlier = context.earlier;
  }

  Var<T> operator()(Var<T> x) override {
    called_ = true;
    if (!observed()) return f_(x, {});
    Observer<T>& observer = *context_.pass.observer;
    return f_(x, {.entropy = observer.wants_attention_entropy() ? &seen_->attention_entropy : nullptr,
                  .weights = observer.attention_weights(sublayer_)});
  }
  Var<T> norm(const Norm& norm, Var<T> x) override { return norm ? normalise(norm, {.branch = x}) : x; }
  Var<T> add(double skip_scale, Var<T> skip, Var<T> branch, double branch_scale) override {
    return residual(join(skip_scale, skip, branch, branch_scale));
  }
  Var<T> add_norm(const Norm& norm, double skip_scale, Var<T> skip, Var<T> branch,
                  double branch_scale) override {
    return normalise(norm, join(skip_scale, skip, branch, branch_scale));
  }
  Var<T> parameter(Parameter parameter) override { return context_.pass[parameter]; }
  Var<T> shared() const override { return shared_; }
  Var<T> layer_input() const override { return layer_input_; }
  std::span<const Var<T>> earlier() const override {
    require(!context_.earlier.empty(),
            "a scheme that reads earlier layers must set earlier_every in its plan");
    return context_.earlier;
  }
  bool training() const override { return context_.pass.dropout_key.has_value(); }
  Key key() const override {
    require(training(), "a scheme may draw random numbers only while it is training");
    return context_.key(sublayer_).fold("scheme");
  }
  Var<T> uniform(Key key, Each each) const override {
    const Offsets sentences = context_.sentences;
    const Var<T> draws =
        context_.pass.tape.make("constant", {sentences.back(), each == Each::feature ? context_.dim : 1});
    for (Index s = 0; s + 1 < length(sentences); ++s) {
      for (Index row = sentences[s]; row < sentences[s + 1]; ++row)
        Draws(key.fold(context_.row_keys[each == Each::sentence ? sentences[s] : row]))
            .uniform(View<T>(draws.value().row(row), {draws.cols()}));
    }
    return draws;
  }
  Index updates() const override { return context_.pass.weights.updates(); }
  void note_mixing(Var<T> matrices) override {
    if (observed()) seen_->mixing = matrices.value();
  }

  /// Whether the scheme called f, but neither add() nor add_norm().
  bool summed_by_hand() const { return called_ && !joined_; }
  /// Has backward show the observer this sublayer, which turned x into y.
  void observe(Var<T> x, Var<T> y) {
    if (!observed()) return;
    seen_->layer_input = layer_input_.value();
    seen_->input = x.value();
    seen_->output = y.value();
    x.tape().on_backward("observe", [observer = context_.pass.observer, seen = seen_, y] {
      seen->output_grad = y.grad();
      observer->see(*seen);
    });
  }

 private:
  bool observed() const { return seen_ != nullptr; }

  ResidualSum<T> join(double skip_scale, Var<T> skip, Var<T> branch, double branch_scale) {
    joined_ = true;
    if (observed()) {
      seen_->skip = skip ? skip.value() : View<T>();
      seen_->branch = branch.value();
      seen_->skip_scale = skip_scale;
      seen_->branch_scale = branch_scale;
    }
    return {skip, branch, skip_scale, branch_scale, context_.dropout(sublayer_)};
  }
  Var<T> normalise(const Norm& norm, const ResidualSum<T>& sum) {
    if (!norm || !observed()) return norm.of_sum(sum, context_.pass);
    seen_->norm_input_size = sum.branch.size();
    return norm.of_sum(sum, context_.pass, &seen_->norm_input_squares.emplace());
  }

  Index sublayer_;
  F f_;
  const StackContext<T>& context_;
  Var<T> layer_input_;
  Var<T> shared_;
  Observation<T>* seen_ = nullptr;  // on the tape, if the sublayer is observed
  bool called_ = false;
  bool joined_ = false;
};

}  // namespace deepnet
