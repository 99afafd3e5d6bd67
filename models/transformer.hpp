#pragma once

#include "models/scheme.hpp"

namespace deepnet {

/// How a batch is scored.
struct LossOptions {
  double label_smoothing = 0;
  /// The pairs to run; all, if absent. The loss is always divided by the whole batch's target tokens, so that
  /// the losses and gradients of its parts add up to those of the whole.
  std::optional<Range> pairs{};
  LossTotals* totals = nullptr;    ///< added to, if given
  std::optional<Index> divisor{};  ///< in place of the batch's tokens, for one of several batches
};

/// An encoder-decoder, encoder-only or decoder-only Transformer under any scheme. It holds the structure; the
/// numbers are in Weights made from its layout(). Copies are cheap, and threads may share one.
///
/// Decoder-only reads bos, the source and the target, and is scored on the target. Encoder-only predicts one
/// target token at each source position.
class Transformer {
 public:
  /// With the built-in scheme that the config names.
  explicit Transformer(const ModelConfig& config);
  /// With a scheme of your own, from make_scheme.
  Transformer(const ModelConfig& config, const Scheme& scheme);

  const ModelConfig& config() const;
  const Scheme& scheme() const;
  const std::shared_ptr<const Layout>& layout() const;
  /// Every sublayer, in the order they run. Each loop runs the same ones.
  const std::vector<Place>& places() const;
  /// Where one of them is in a loop, with the layers counted on through the loops.
  Place place_in_loop(Index sublayer, Index loop) const;
  /// Calls visit(sublayer, loop) for each sublayer of so many loops, in the order they run.
  template <typename Visit>
  void for_each_sublayer(Index loops, Visit visit) const {
    const std::vector<Place>& all = places();
    for (const Stack stack : {Stack::encoder, Stack::decoder}) {
      for (Index loop = 0; loop < loops; ++loop) {
        for (Index sublayer = 0; sublayer < length(all); ++sublayer) {
          if (all[sublayer].stack == stack) visit(sublayer, loop);
        }
      }
    }
  }
  /// The stacks that the model has, in the order they run.
  std::vector<Stack> stacks() const;
  /// The scheme's constants for a stack that the model has.
  const StackPlan& plan(Stack stack) const;
  /// Whether the scheme changes as the weights are updated, as a formula with t does.
  bool reads_updates() const;
  /// Of what the scheme computes, if it gives one. A function in Python does, since its code is not stored.
  std::optional<double> fingerprint() const;

  /// The same model, for the same weights, that runs so many loops on any input. The scheme's constants stay.
  Transformer with_loops(Index loops) const;
  /// The loops that it runs on a batch whose longest source has so many tokens. An update gives its key.
  Index loops_for(Index source_tokens, std::optional<Key> update = {}) const;
  Index loops_for(const Batch& batch) const { return loops_for(batch.source.longest()); }

  /// Fresh weights.
  template <Real T>
  Weights<T> initial_weights(Key key) const {
    Weights<T> weights(layout());
    weights.initialise(key);
    return weights;
  }

  /// What the last stack hands to the output projection: [tokens, dim].
  template <Real T>
  Var<T> features(const Pass<T>& pass, const Batch& batch) const;
  /// [tokens, vocabulary]
  template <Real T>
  Var<T> logits(const Pass<T>& pass, const Batch& batch) const;
  /// The cross-entropy in nats, as a mean over the batch's target tokens.
  template <Real T>
  Var<T> loss(const Pass<T>& pass, const Batch& batch, const LossOptions& options = {}) const;

  /// The stacks and the output, for code that runs them one by one, as decoding does. See
  /// transformer/parts.hpp.
  struct Parts;
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
  std::optional<Index> loops_;  // in place of the config's
};

}  // namespace deepnet
