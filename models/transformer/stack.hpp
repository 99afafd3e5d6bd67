#pragma once

#include <atomic>

#include "models/layers/attention.hpp"
#include "models/layers/embedding.hpp"
#include "models/layers/feed_forward.hpp"
#include "models/scheme.hpp"
#include "models/transformer/stack_context.hpp"
#include "models/transformer/stack_input.hpp"

namespace deepnet {

/// The encoder or the decoder: an embedding, and the layers above it.
class LayerStack {
 public:
  /// Adds its parameters to `layout`, and its sublayers to `places`. The model in `depth` must outlast it.
  LayerStack(Layout& layout, std::vector<Place>& places, const Scheme& scheme, const Depth& depth,
             Parameter tied);

  /// Fills in what `context` says of the input. `tied` is the tied table, if the embeddings are tied.
  template <Real T>
  Var<T> operator()(const StackInput& input, StackContext<T> context, Var<T> tied) const;

  Stack side() const { return depth_.stack; }
  Parameter table() const { return embedding_.table(); }
  /// Its first tensor's position in the layout.
  Index first_tensor() const { return first_tensor_; }

  const StackPlan& plan() const { return plan_; }
  /// What the scheme told its Sites: whether any reads the updates, and the sum of their fingerprints.
  bool reads_updates() const { return reads_updates_; }
  std::optional<double> fingerprint() const { return fingerprint_; }
  /// Of one of this stack's sublayers.
  const Wiring& wiring_at(Place place) const;
  /// What the stack gives if `x` is the output of its last layer: one stream, under any final norm.
  template <Real T>
  Var<T> output_from(Var<T> x, std::span<const Var<T>> earlier, const Pass<T>& pass) const {
    return last_wiring().leave(last_wiring().last_mix(x, earlier, pass), final_norm_, pass);
  }

 private:
  /// A sublayer's f, and the scheme's wiring around it.
  template <typename F>
  struct Wired {
    Index sublayer;
    std::unique_ptr<Wiring> wiring;
    F f;
  };
  struct Layer {
    Wired<SelfAttention> self_attention;
    std::optional<Wired<CrossAttention>> cross_attention;
    Wired<FeedForward> feed_forward;
    Parameter shared;  ///< from Site::share_scalar
  };

  Layer build_layer(Layout& layout, std::vector<Place>& places, const Scheme& scheme, Index number);
  const Wiring& last_wiring() const { return *layers_.back().feed_forward.wiring; }
  /// Layers are numbered on through the loops, from here down.
  bool keeps_input_of(Index number) const;
  /// The part of the context's `kept` that a layer may read.
  template <Real T>
  std::span<Var<T>> kept_for(Index number, const StackContext<T>& context) const;
  /// With `skipped`, each f gives zeros.
  template <Real T>
  Var<T> run_sublayers(const Layer& layer, Var<T> x, const StackContext<T>& context, bool skipped) const;
  template <Real T>
  Var<T> run_layer(Index number, Var<T> x, StackContext<T> context) const;
  template <Real T>
  Var<T> run_for_backward(Var<T> x, const StackContext<T>& context) const;
  template <Real T>
  Var<T> run_in_place(Var<T> x, const StackContext<T>& context) const;
  /// Once, on standard error. Such a scheme runs, so this is no Error.
  void warn_of_plain_sum() const;

  Depth depth_;
  Index first_tensor_;
  Embedding embedding_;
  Norm embedding_norm_;
  std::string name_;
  mutable std::atomic<bool> warned_{false};
  StackPlan plan_;
  Index layers_before_;  // the encoder's, for the decoder
  std::vector<Layer> layers_;
  Norm loop_norm_;
  Range looped_parameters_;  // by id
  Norm final_norm_;
  bool reads_updates_ = false;
  std::optional<double> fingerprint_;
};

}  // namespace deepnet
