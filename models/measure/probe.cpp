#include "models/measure/probe.hpp"

#include <deque>
#include <map>

#include "models/training/held_out_loss.hpp"
#include "models/transformer/parts.hpp"

namespace deepnet {
namespace {

/// Scores the output of each layer of the last stack as if it were the stack's, and shows `next` all it sees.
template <Real T>
class Lens final : public Observer<T> {
 public:
  Lens(const Transformer& model, const Weights<T>& weights, const ProbeOptions& options, Observer<T>& next)
      : model_(model),
        parts_(model.parts()),
        stack_(parts_.decoder ? *parts_.decoder : parts_.encoder.value()),
        weights_(weights),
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
    parts_.output_loss(stack_.output_from<T>(x, earlier, pass), *batch, pass,
                       {.pairs = pairs, .totals = &totals[place.layer]}, parts_.tied_table(pass));
  }
  void see_gradient(Index loop, Parameter parameter, View<const T> gradient) override {
    next_.see_gradient(loop, parameter, gradient);
  }
  bool wants_attention_entropy() const override { return next_.wants_attention_entropy(); }

  const Batch* batch = nullptr;  ///< whose `pairs` are passing
  Range pairs;
  std::map<Index, LossTotals> totals;  ///< by layer

 private:
  const Transformer& model_;
  const Transformer::Parts& parts_;
  const LayerStack& stack_;
  const Weights<T>& weights_;
  Observer<T>& next_;
  Tape<T> tape_;
};

/// Sums the loss without each block of layers.
class Skipping {
 public:
  Skipping(const Transformer& model, Index loops, const ProbeOptions& options)
      : model_(model), options_(options) {
    Index before = 0;
    for (const Stack stack : model.stacks()) {
      const Index layers = Depth{model.config(), stack}.own_layers() * loops;
      const Index count = std::min(options.skip_blocks, layers);
      for (Index i = 0; i < count; ++i) {
        const Range block{layers * i / count, layers * (i + 1) / count};
        trials_.push_back({{stack, block}, {before + block.first, before + block.last}});
      }
      before += layers;
    }
  }

  template <Real T>
  void add(const Weights<T>& weights, const Batch& batch) {
    if (trials_.empty()) return;
    const auto without = [&](std::span<const Range> layers) {
      return held_out_totals(model_, weights, batch, {layers, options_.products, options_.precision});
    };
    whole_ += without({});
    for (Index i = 0; i < length(trials_); ++i) {
      if (options_.on_skipping)
        options_.on_skipping(static_cast<double>(i) / static_cast<double>(trials_.size()));
      trials_[i].totals += without({&trials_[i].skipped, 1});
    }
  }

  std::vector<SkippedBlock> result() const {
    std::vector<SkippedBlock> blocks;
    for (const Trial& trial : trials_) {
      const double loss = trial.totals.mean_nll();
      blocks.push_back({trial.block.stack, trial.block.layers, loss, loss - whole_.mean_nll()});
    }
    return blocks;
  }

 private:
  struct Trial {
    SkippedBlock block;
    Range skipped;  // as in Pass
    LossTotals totals{};
  };

  const Transformer& model_;
  const ProbeOptions& options_;
  std::vector<Trial> trials_;
  LossTotals whole_;
};

void scale_gradients(ProbeResult& result, double factor) {
  result.grad_norm *= factor;
  for (TensorStats& tensor : result.statistics.tensors) tensor.grad_norm *= factor;
  for (std::vector<LayerStats>* rows : {&result.statistics.layers, &result.statistics.sublayers}) {
    for (LayerStats& row : *rows) {
      for (double* norm : {&row.grad_norm, &row.output_grad_norm, &row.query_grad_norm, &row.key_grad_norm,
                           &row.value_grad_norm, &row.ffn_grad_norm})
        *norm *= factor;
    }
  }
}

/// A probe that is given its batches one by one. Their size is not known beforehand, so each loss is divided
/// by the first batch's tokens, and the gradients are put right at the end.
template <Real T>
class Prober {
 public:
  /// With one shard, there must be one batch.
  Prober(const Transformer& model, const Weights<T>& weights, const ProbeOptions& options,
         Gradients<T>& gradients, Index shards)
      : model_(model),
        weights_(weights),
        options_(options),
        gradients_(gradients),
        recorder_(model, LayerRecorder<T>::Extras::measure) {
    require(gradients.squares().size() == model.layout()->tensors().size(),
            "these gradients belong to another model");
    recorder_.begin(weights, shards);
    for (Index shard = 0; shard < shards; ++shard)
      lenses_.emplace_back(model, weights, options, recorder_.observer(shard));
  }

  void add(const Batch& batch) {
    const bool is_first = batches_++ == 0;
    if (is_first) {
      divisor_ = batch.scored_tokens();
      loops_ = model_.loops_for(batch);
      skipping_.emplace(model_, loops_, options_);
    }
    require<UsageError>(model_.loops_for(batch) == loops_,
                        "this model's loops follow the length, so for a corpus give --loops");
    const Index shards = std::min(length(lenses_), batch.size());
    std::vector<LossTotals> totals(shards);
    const auto differentiate = [&](Index shard, Tape<T>& tape, GradientSink<T>& sink) {
      Lens<T>& lens = lenses_[shard];
      lens.batch = &batch;
      lens.pairs = share_of(batch, {0, batch.size()}, shard, shards);
      tape.use(options_.products);
      tape.use(options_.precision);
      const Pass<T> pass{.tape = tape,
                         .weights = weights_,
                         .sink = &sink,
                         .observer = options_.lens ? &lens : &recorder_.observer(shard),
                         .dropout_key = is_first || !options_.dropout_key
                                            ? options_.dropout_key
                                            : options_.dropout_key->fold(batches_),
                         .recompute = options_.recompute};
      tape.backward(
          model_.loss(pass, batch, {options_.label_smoothing, lens.pairs, &totals[shard], divisor_}));
    };
    is_first ? gradients_.sum_over(shards, differentiate) : gradients_.add_over(shards, differentiate);
    recorder_.keep_batch();
    for (const LossTotals& part : totals) totals_ += part;
    skipping_->add(weights_, batch);
  }

  ProbeResult finish() {
    require(totals_.tokens > 0, "there is no token to predict");
    recorder_.finish(weights_, gradients_, nullptr, Ranks::alone());
    ProbeResult result{.loss = totals_.mean_loss(),
                       .grad_norm = gradients_.norm(),
                       .statistics = recorder_.statistics(),
                       .skipped = skipping_.value().result()};
    std::map<Index, LossTotals> by_layer;
    for (const Lens<T>& lens : lenses_) {
      for (const auto& [layer, totals] : lens.totals) by_layer[layer] += totals;
    }
    const std::span<LayerStats> last_stack = std::span(result.statistics.layers).last(by_layer.size());
    for (const auto& [layer, totals] : by_layer) last_stack[layer].lens_loss = totals.mean_nll();
    if (batches_ == 1) return result;

    const double factor = static_cast<double>(divisor_) / static_cast<double>(totals_.tokens);
    scale_gradients(result, factor);
    for (T& gradient : std::span(gradients_.values().data(), model_.layout()->buffer_size()))
      gradient *= static_cast<T>(factor);
    gradients_.measure_part(0, 1, [](std::span<double> /*squares*/) {});
    return result;
  }

 private:
  const Transformer& model_;
  const Weights<T>& weights_;
  const ProbeOptions& options_;
  Gradients<T>& gradients_;
  LayerRecorder<T> recorder_;
  std::deque<Lens<T>> lenses_;  // one for each shard
  std::optional<Skipping> skipping_;
  LossTotals totals_;
  Index batches_ = 0, divisor_ = 0, loops_ = 0;
};

}  // namespace

template <Real T>
ProbeResult probe(const Transformer& model, const Weights<T>& weights, const Batch& batch,
                  const ProbeOptions& options, Gradients<T>* gradients) {
  std::optional<Gradients<T>> norms;
  if (gradients == nullptr) gradients = &norms.emplace(model.layout(), Gradients<T>::Keep::norms);
  Prober<T> prober(model, weights, options, *gradients, 1);
  prober.add(batch);
  return prober.finish();
}

template <Real T>
ProbeResult probe(const Transformer& model, const Weights<T>& weights, const Batches& batches,
                  const ProbeOptions& options, Gradients<T>& gradients) {
  Prober<T> prober(model, weights, options, gradients, std::max(2, available_cores()));
  batches([&](const Batch& batch) { prober.add(batch); });
  return prober.finish();
}

template ProbeResult probe(const Transformer&, const Weights<float>&, const Batch&, const ProbeOptions&,
                           Gradients<float>*);
template ProbeResult probe(const Transformer&, const Weights<double>&, const Batch&, const ProbeOptions&,
                           Gradients<double>*);
template ProbeResult probe(const Transformer&, const Weights<float>&, const Batches&, const ProbeOptions&,
                           Gradients<float>&);
template ProbeResult probe(const Transformer&, const Weights<double>&, const Batches&, const ProbeOptions&,
                           Gradients<double>&);

}  // namespace deepnet
