#pragma once

#include "models/stack.hpp"

namespace deepnet::detail {

/// The Sublayer that a scheme's connect() is handed. It notes what passes through, for the observer.
template <Real T, typename F>
class SublayerRun final : public Sublayer<T> {
 public:
  /// `f` maps a Var to a Var. An attention also adds its entropy to a RunningMean, if it is given one.
  SublayerRun(Index sublayer, F f, const Context<T>& context, Var<T> layer_input, Var<T> shared)
      : f_(f), context_(context), layer_input_(layer_input), shared_(shared) {
    seen_.sublayer = sublayer;
    seen_.sentences = context.sentences;
  }

  Var<T> operator()(Var<T> x) override {
    const bool wanted = observed() && context_.pass.observer->wants_attention_entropy();
    return f_(x, wanted ? &seen_.attention_entropy : nullptr);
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
  Index updates() const override { return context_.pass.weights.updates(); }
  void note_mixing(Var<T> matrices) override { seen_.mixing = matrices.value(); }

  /// Whether the scheme called add() or add_norm().
  bool joined() const { return joined_; }
  /// Has backward show the observer this sublayer, which turned x into y.
  void observe(Var<T> x, Var<T> y) {
    if (!observed()) return;
    seen_.layer_input = layer_input_.value();
    seen_.input = x.value();
    seen_.output = y.value();
    x.tape().on_backward("observe", [observer = context_.pass.observer, seen = seen_, y] {
      Observation<T> complete = seen;
      complete.output_grad = y.grad();
      observer->see(complete);
    });
  }

 private:
  bool observed() const { return context_.pass.observer != nullptr && context_.pass.tape.recording(); }

  ResidualSum<T> join(double skip_scale, Var<T> skip, Var<T> branch, double branch_scale) {
    joined_ = true;
    seen_.skip = skip.value();
    seen_.branch = branch.value();
    seen_.skip_scale = skip_scale;
    seen_.branch_scale = branch_scale;
    return {skip, branch, skip_scale, branch_scale, context_.dropout(seen_.sublayer)};
  }
  Var<T> normalise(const Norm& norm, const ResidualSum<T>& sum) {
    double* input_squares = norm && observed() ? &seen_.norm_input_squares.emplace() : nullptr;
    if (norm) seen_.norm_input_size = sum.branch.size();
    return norm.of_sum(sum, context_.pass, input_squares);
  }

  F f_;
  const Context<T>& context_;
  Var<T> layer_input_;
  Var<T> shared_;
  Observation<T> seen_;
  bool joined_ = false;
};

}  // namespace deepnet::detail
