#include "models/measure/probe.hpp"

#include "models/training/held_out_loss.hpp"

namespace deepnet {
namespace {

template <Real T>
std::vector<SkippedBlock> skip_each_block(const Transformer& model, const Weights<T>& weights,
                                          const Batch& batch, const ProbeOptions& options) {
  const auto loss_without = [&](Range layers) {
    return held_out_loss(model, weights, batch, {.skipped_layers = layers, .products = options.products});
  };
  const auto layers_of = [&](Stack stack) {
    return static_cast<Index>(Depth{model.config(), stack}.layers());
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
  LayerRecorder<T> recorder(model, LayerRecorder<T>::Turns::measure);
  recorder.begin(weights, 1);
  LossTotals totals;
  gradients->sum_over(1, [&](Index shard, Tape<T>& tape, GradientSink<T>& sink) {
    tape.use(options.products);
    const Pass<T> pass{.tape = tape,
                       .weights = weights,
                       .sink = &sink,
                       .observer = &recorder.observer(shard),
                       .dropout_key = options.dropout_key,
                       .recompute = options.recompute};
    tape.backward(model.loss(pass, batch, {.label_smoothing = options.label_smoothing, .totals = &totals}));
  });
  recorder.finish(weights, *gradients, nullptr, detail::Ranks::alone());

  ProbeResult result{.loss = totals.loss / static_cast<double>(totals.tokens),
                     .grad_norm = gradients->norm(),
                     .statistics = recorder.statistics(),
                     .skipped = {}};
  if (options.skip_blocks > 0) result.skipped = skip_each_block(model, weights, batch, options);
  return result;
}

template ProbeResult probe(const Transformer&, const Weights<float>&, const Batch&, const ProbeOptions&,
                           Gradients<float>*);
template ProbeResult probe(const Transformer&, const Weights<double>&, const Batch&, const ProbeOptions&,
                           Gradients<double>*);

}  // namespace deepnet
