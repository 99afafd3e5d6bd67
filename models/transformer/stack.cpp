// A pass through the encoder or the decoder. stack_building.cpp puts their layers together.

#include "models/transformer/stack.hpp"

#include "engine/checkpoint.hpp"
#include "engine/fetch.hpp"
#include "models/transformer/sublayer_run.hpp"
#include "ops/gradient_terms.hpp"
#include "ops/streams.hpp"

namespace deepnet {
namespace {

/// Adds one loop's gradients to the parameters that all the loops share, and shows them to the observer.
template <Real T>
class LoopSink final : public GradientSink<T> {
 public:
  LoopSink(const StackContext<T>& context, Index first_id)
      : tied_(context.tied), first_id_(first_id), loop_(context.loop), observer_(context.pass.observer) {}

  void add(Parameter parameter, const View<const T>& gradient) override {
    add_scaled<T>(tied_[parameter.id - first_id_].grad_slot(), 1, gradient);
    if (observer_ != nullptr) observer_->see_gradient(loop_, parameter, gradient);
  }

 private:
  std::span<const Var<T>> tied_;
  Index first_id_, loop_;
  Observer<T>* observer_;
};

/// Empty Vars, which last as long as those made now.
template <Real T>
std::span<Var<T>> list_on(Tape<T>& tape, Index count) {
  const std::span<Var<T>> list = tape.template scratch<Var<T>>(count);
  std::uninitialized_value_construct(list.begin(), list.end());
  return list;
}

template <Real T>
void overwrite(Var<T> to, Var<T> from) {
  if (to.value().data() != from.value().data()) std::ranges::copy(from.value(), to.value().begin());
}

}  // namespace

bool LayerStack::keeps_input_of(Index number) const {
  return plan_.earlier_every > 0 && number % length(layers_) % plan_.earlier_every == 0;
}

template <Real T>
std::span<Var<T>> LayerStack::kept_for(Index number, const StackContext<T>& context) const {
  if (plan_.earlier_every == 0) return {};
  const Index a_loop = length(context.kept) / context.loops;
  return context.kept.subspan(number / length(layers_) * a_loop,
                              number % length(layers_) / plan_.earlier_every + 1);
}

template <Real T>
Var<T> LayerStack::run_sublayers(const Layer& layer, Var<T> x, const StackContext<T>& context,
                                 bool skipped) const {
  const Pass<T>& pass = context.pass;
  const Var<T> layer_input = x;
  const Var<T> shared = pass[layer.shared];
  // x ← the scheme's connect(x, f)
  const auto connect = [&](const auto& wired, auto own_f) {
    const auto f = [&](Var<T> h, AttentionNotes notes) { return skipped ? h * T{0} : own_f(h, notes); };
    SublayerRun<T, decltype(f)> sublayer(wired.sublayer, f, context, layer_input, shared);
    Var<T> y = wired.wiring->connect(x, sublayer);
    // A dropped sublayer gives a copy, so that x's gradients add up in the same order under a checkpoint.
    if (y.value().data() == x.value().data()) y = residual<T>({.branch = x});
    if (sublayer.summed_by_hand()) warn_of_plain_sum();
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
Var<T> LayerStack::run_layer(Index number, Var<T> x, StackContext<T> context) const {
  Pass<T>& pass = context.pass;
  context.loop = number / length(layers_);
  context.earlier = kept_for(number, context);
  if (!context.tied.empty() && pass.tape.recording())
    pass.sink = &pass.tape.template hold<LoopSink<T>>(context, looped_parameters_.first);

  const Layer& layer = layers_[number % length(layers_)];
  fetch_object(&layer, 1);
  const bool skipped = std::ranges::any_of(pass.skipped_layers, [&](Range some) {
    return some.contains(layers_before_ * context.loops + number);
  });
  // What later layers read of this one must still be there, so then only its branches are left out.
  if (!skipped || plan_.earlier_every > 0) x = run_sublayers(layer, x, context, skipped);
  if (pass.observer != nullptr && !pass.tape.recording())
    pass.observer->see_forward({side(), number, Block::feed_forward}, x, context.earlier);
  if (&layer != &layers_.back()) {
    const Index every = depth_.model.add_input_every;
    return every > 0 && (number % length(layers_) + 1) % every == 0 ? residual<T>({x, context.input}) : x;
  }

  x = last_wiring().last_mix(x, context.earlier, pass);
  return context.loop + 1 < context.loops ? residual<T>({loop_norm_(x, pass), context.input}) : x;
}

template <Real T>
Var<T> LayerStack::run_for_backward(Var<T> x, const StackContext<T>& context) const {
  const Index depth = length(layers_) * context.loops;
  const Index span = context.pass.recompute;
  for (Range layers; layers.last < depth;) {
    layers = {layers.last, layers.last + 1};
    // A checkpoint has one output, so it ends wherever a later layer may read the stream.
    while (layers.last < depth && layers.size() < span && !keeps_input_of(layers.last)) ++layers.last;
    if (keeps_input_of(layers.first)) kept_for(layers.first, context).back() = x;
    const auto run = [this, layers, &context](Var<T> h) {
      for (Index number = layers.first; number < layers.last; ++number) h = run_layer(number, h, context);
      return h;
    };
    x = span > 0 ? checkpoint(x, run) : run(x);
  }
  return x;
}

/// No gradient is wanted, so every layer works in the same memory, and so does every loop.
template <Real T>
Var<T> LayerStack::run_in_place(Var<T> x, const StackContext<T>& context) const {
  Tape<T>& tape = x.tape();
  const Var<T> stream = tape.make("stream", x.shape());
  overwrite(stream, x);
  for (Index number = 0; number < length(layers_) * context.loops; ++number) {
    if (keeps_input_of(number)) {
      Var<T>& kept = kept_for(number, context).back();
      kept = number < length(layers_) ? tape.make("stream", x.shape())
                                      : kept_for(number % length(layers_), context).back();
      overwrite(kept, stream);
    }
    const Scope<T> layer(tape);
    overwrite(stream, run_layer(number, stream, context));
  }
  return stream;
}

template <Real T>
Var<T> LayerStack::operator()(const StackInput& input, StackContext<T> context, Var<T> tied) const {
  const ModelConfig& config = depth_.model;
  const Pass<T>& pass = context.pass;
  Tape<T>& tape = pass.tape;
  context.dim = config.dim;
  context.sentences = input.sentences;
  context.row_keys = input.row_keys;
  context.dropout_rate = config.dropout;
  if (config.positions == Positions::rotary)
    context.rotation = {tape,
                        input.positions,
                        config.head_size(),
                        config.rotary_base,
                        config.rotary_dim,
                        config.rotary_stretch};
  // The sublayers' masks are numbered from 0, and the embeddings' below that.
  const Dropout mask = context.dropout(side() == Stack::encoder ? -1 : -2);
  const Var<T> embedded =
      dropout(embedding_norm_(embedding_(input.tokens, input.positions, pass, tied), pass), mask);
  context.input = plan_.streams > 1 ? copy_to_streams(embedded, plan_.streams) : embedded;

  if (context.loops > 1 && pass.sink != nullptr && tape.recording()) {
    const std::span<Var<T>> parameters = list_on(tape, looped_parameters_.size());
    for (Index i = 0; i < length(parameters); ++i) parameters[i] = pass[{looped_parameters_.first + i}];
    context.tied = parameters;
  }
  if (plan_.earlier_every > 0)
    context.kept = list_on(tape, context.loops * plan_.kept_inputs(length(layers_)));

  // Recomputation reads the context during backward, so it must live on the tape.
  const StackContext<T>& lasting = tape.keep(std::span<const StackContext<T>>(&context, 1))[0];
  const Var<T> x =
      tape.recording() ? run_for_backward(context.input, lasting) : run_in_place(context.input, lasting);
  const Var<T> output = last_wiring().leave(x, final_norm_, pass);
  require(output.shape() == embedded.shape(),
          "{} turns {} into {}; with several streams, its leave() must make one of them", name_,
          embedded.shape(), output.shape());
  return output;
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
