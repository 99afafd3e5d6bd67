// A pass through the encoder or the decoder. stack_building.cpp puts their layers together.

#include "models/transformer/stack.hpp"

#include "engine/checkpoint.hpp"
#include "ops/streams.hpp"

namespace deepnet {
namespace {

/// The Sublayer that a scheme's connect() is handed. It notes what passes through, for the observer.
template <Real T, typename F>
class SublayerRun final : public Sublayer<T> {
 public:
  /// `f` maps a Var to a Var. An attention also fills in the AttentionNotes that it is given.
  SublayerRun(Index sublayer, F f, const StackContext<T>& context, Var<T> layer_input, Var<T> shared)
      : f_(f), context_(context), layer_input_(layer_input), shared_(shared) {
    seen_.sublayer = sublayer;
    seen_.sentences = context.sentences;
  }

  Var<T> operator()(Var<T> x) override {
    if (!observed()) return f_(x, {});
    Observer<T>& observer = *context_.pass.observer;
    return f_(x, {.entropy = observer.wants_attention_entropy() ? &seen_.attention_entropy : nullptr,
                  .weights = observer.attention_weights(seen_.sublayer)});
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
  const StackContext<T>& context_;
  Var<T> layer_input_;
  Var<T> shared_;
  Observation<T> seen_;
  bool joined_ = false;
};

}  // namespace

template <Real T>
Var<T> LayerStack::run_layer(Index number, Var<T> x, const StackContext<T>& context) const {
  const Pass<T>& pass = context.pass;
  const Layer& layer = layers_[number];
  const Var<T> layer_input = x;
  const Var<T> shared = pass[layer.shared];
  // x ← the scheme's connect(x, f)
  const auto connect = [&](const auto& wired, auto f) {
    SublayerRun<T, decltype(f)> sublayer(wired.sublayer, f, context, layer_input, shared);
    const Var<T> y = wired.wiring->connect(x, sublayer);
    if (!sublayer.joined()) warn_of_plain_sum();
    sublayer.observe(x, y);
    x = y;
  };

  const auto& self = layer.self_attention;
  connect(self, [&](Var<T> h, AttentionNotes notes) {
    return self.f(h, context.sentences, pass, context.rotation, context.cache(self.sublayer), notes);
  });
  if (layer.cross_attention) {
    const auto& cross = *layer.cross_attention;
    connect(cross, [&](Var<T> h, AttentionNotes notes) {
      return cross.f(h, context.sentences, context.memory, context.memory_sentences, pass,
                     context.cache(cross.sublayer), notes);
    });
  }
  connect(layer.feed_forward,
          [&](Var<T> h, AttentionNotes /*notes*/) { return layer.feed_forward.f(h, pass); });
  return x;
}

template <Real T>
Var<T> LayerStack::run_layers(Range numbers, Var<T> x, const StackContext<T>& context) const {
  for (Index number = numbers.first; number < numbers.last; ++number) {
    if (!context.pass.skipped_layers.contains(layers_before_ + number)) x = run_layer(number, x, context);
  }
  return x;
}

template <Real T>
Var<T> LayerStack::run_all(Var<T> x, const StackContext<T>& context) const {
  Tape<T>& tape = x.tape();
  const Index depth = length(layers_);
  const Index span = context.pass.recompute;
  const Shape shape = x.shape();
  if (plan_.streams > 1) x = copy_to_streams(x, plan_.streams);
  if (!tape.recording()) {
    // Nothing is needed later, so every layer works in the same memory.
    for (Index number = 0; number < depth; ++number) {
      const Scope<T> layer(tape);
      const Var<T> y = run_layers({number, number + 1}, x, context);
      if (y.value().data() != x.value().data()) std::ranges::copy(y.value(), x.value().begin());
    }
  } else if (span > 0) {
    for (Index first = 0; first < depth; first += span) {
      const Range layers{first, std::min(first + span, depth)};
      x = checkpoint(x,
                     [this, layers, &context](Var<T> input) { return run_layers(layers, input, context); });
    }
  } else {
    x = run_layers({0, depth}, x, context);
  }
  const Var<T> output = leave(x, context.pass);
  require(output.shape() == shape,
          "{} turns {} into {}; with several streams, its leave() must make one of them", name_, shape,
          output.shape());
  return output;
}

template <Real T>
Var<T> LayerStack::operator()(const StackInput& input, StackContext<T> context, Var<T> tied) const {
  const ModelConfig& config = depth_.model;
  context.sentences = input.sentences;
  context.row_keys = input.row_keys;
  context.dropout_rate = config.dropout;
  if (config.positions == Positions::rotary)
    context.rotation = {context.pass.tape, input.positions, config.dim / config.heads, config.rotary_base};
  // Recomputation reads the context during backward, so it must live on the tape.
  const StackContext<T>& kept = context.pass.tape.keep(std::span<const StackContext<T>>(&context, 1))[0];
  // The sublayers' masks are numbered from 0, and the embeddings' below that.
  const Dropout mask = kept.dropout(side() == Stack::encoder ? -1 : -2);
  return run_all(dropout(embedding_(input.tokens, input.positions, kept.pass, tied), mask), kept);
}

void LayerStack::warn_of_plain_sum() const {
  if (warned_.exchange(true)) return;
  const std::string warning = fmt::format(
      "deepnet: warning: {} joins f(x) to the stream without f.add or f.add_norm, so it has no residual "
      "dropout and no branch_ratio; write f.add(1, x, f(x)) for x + f(x)\n",
      name_);
  std::fputs(warning.c_str(), stderr);
}

template Var<float> LayerStack::operator()(const StackInput&, StackContext<float>, Var<float>) const;
template Var<double> LayerStack::operator()(const StackInput&, StackContext<double>, Var<double>) const;

}  // namespace deepnet
