#include "models/measure/probe.hpp"

#include <map>

#include "models/training/held_out_loss.hpp"
#include "models/transformer/parts.hpp"

namespace deepnet {
namespace {

/// Scores the output of each layer of the last stack as if it were the stack's, and shows `next` all it sees.
template <Real T>
class Lens final : public Observer<T> {
 public:
  Lens(const Transformer& model, const Weights<T>& weights, const Batch& batch, const ProbeOptions& options,
       Observer<T>& next)
      : model_(model),
        parts_(model.parts()),
        stack_(parts_.decoder ? *parts_.decoder : parts_.encoder.value()),
        weights_(weights),
        batch_(batch),
        next_(next) {
    tape_.use(options.products);
    tape_.use(options.precision);
  }

  void see(const Observation<T>& seen) override {
    next_.see(seen);
    const Place place = model_.place_in_loop(seen.sublayer, seen.loop);
    if (place.stack != stack_.side() || place.block != Block::feed_forward) return;
    const Scope<T> inference(tape_, Recording::off);
    const Pass<T> pass{tape_, weights_};
    const Var<T> x = tape_.variable(seen.output.shape(), {seen.output.begin(), seen.output.end()});
    std::vector<Var<T>> earlier;
    for (const Var<T>& kept : seen.earlier) earlier.push_back(tape_.borrow("earlier", kept.value()));
    const std::span<const Token> labels = labels_of(tape_, batch_, {0, batch_.size()}, parts_.prompt());
    LossTotals totals;
    parts_.output.value().loss(stack_.output_from<T>(x, earlier, pass), labels, pass,
                               {.tokens = batch_.scored_tokens(), .totals = &totals},
                               parts_.tied_table(pass));
    losses[place.layer] = totals.nll / static_cast<double>(totals.tokens);
  }
  void see_gradient(Index loop, Parameter parameter, View<const T> gradient) override {
    next_.see_gradient(loop, parameter, gradient);
  }
  bool wants_attention_entropy() const override { return next_.wants_attention_entropy(); }

  std::map<Index, double> losses;  ///< by layer

 private:
  const Transformer& model_;
  const Transformer::Parts& parts_;
  const LayerStack& stack_;
  const Weights<T>& weights_;
  const Batch& batch_;
  Observer<T>& next_;
  Tape<T> tape_;
};

template <Real T>
std::vector<SkippedBlock> skip_each_block(const Transformer& model, const Weights<T>& weights,
                                          const Batch& batch, const ProbeOptions& options) {
  const auto loss_without = [&](Range layers) {
    return held_out_loss(model, weights, batch, {layers, options.products, options.precision});
  };
  const auto layers_of = [&](Stack stack) {
    return Depth{model.config(), stack}.own_layers() * model.loops_for(batch);
  };
  double all_blocks = 0;
  for (const Stack stack : model.stacks())
    all_blocks += static_cast<double>(std::min(options.skip_blocks, layers_of(stack)));

  if (options.on_skipping) options.on_skipping(0);
  const double whole = loss_without({});
  std::vector<SkippedBlock> blocks;
  Index before = 0;
  for (const Stack stack : model.stacks()) {
    const Index layers = layers_of(stack);
    const Index count = std::min(options.skip_blocks, layers);
    for (Index i = 0; i < count; ++i) {
      const Range block{layers * i / count, layers * (i + 1) / count};
      const double loss = loss_without({before + block.first, before + block.last});
      blocks.push_back({.stack = stack, .layers = block, .loss = loss, .loss_increase = loss - whole});
      if (options.on_skipping) options.on_skipping(static_cast<double>(blocks.size()) / all_blocks);
    }
    before += layers;
  }
  return blocks;
}

}  // namespace

template <Real T>
ProbeResult probe(const Transformer& model, const Weights<T>& weights, const Batch& batch,
                  const ProbeOptions& options, Gradients<T>* gradients) {
  std::optional<Gradients<T>> norms;
  if (gradients == nullptr) gradients = &norms.emplace(model.layout(), Gradients<T>::Keep::norms);
  require(gradients->squares().size() == model.layout()->tensors().size(),
          "these gradients belong to another model");
  LayerRecorder<T> recorder(model, LayerRecorder<T>::Extras::measure);
  recorder.begin(weights, 1);
  Lens<T> lens(model, weights, batch, options, recorder.observer(0));
  LossTotals totals;
  gradients->sum_over(1, [&](Index /*shard*/, Tape<T>& tape, GradientSink<T>& sink) {
    tape.use(options.products);
    tape.use(options.precision);
    const Pass<T> pass{.tape = tape,
                       .weights = weights,
                       .sink = &sink,
                       .observer = options.lens ? &lens : &recorder.observer(0),
                       .dropout_key = options.dropout_key,
                       .recompute = options.recompute};
    tape.backward(model.loss(pass, batch, {.label_smoothing = options.label_smoothing, .totals = &totals}));
  });
  recorder.finish(weights, *gradients, nullptr, Ranks::alone());

  ProbeResult result{.loss = totals.loss / static_cast<double>(totals.tokens),
                     .grad_norm = gradients->norm(),
                     .statistics = recorder.statistics(),
                     .skipped = {}};
  const std::span<LayerStats> last_stack = std::span(result.statistics.layers).last(lens.losses.size());
  for (const auto& [layer, loss] : lens.losses) last_stack[layer].lens_loss = loss;
  if (options.skip_blocks > 0) result.skipped = skip_each_block(model, weights, batch, options);
  return result;
}

template ProbeResult probe(const Transformer&, const Weights<float>&, const Batch&, const ProbeOptions&,
                           Gradients<float>*);
template ProbeResult probe(const Transformer&, const Weights<double>&, const Batch&, const ProbeOptions&,
                           Gradients<double>*);

}  // namespace deepnet
