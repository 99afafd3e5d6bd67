#pragma once

#include <atomic>

#include "models/layers/attention.hpp"
#include "models/layers/embedding.hpp"
#include "models/layers/feed_forward.hpp"
#include "models/scheme.hpp"
#include "models/transformer/stack_input.hpp"

namespace deepnet {

/// What the layers of one stack need to know besides their input.
template <Real T>
struct StackContext {
  Pass<T> pass;
  Offsets sentences{};
  double dropout_rate = 0;
  std::span<const std::uint32_t> row_keys{};
  Rotation<T> rotation{};  ///< of rotary positions
  Var<T> memory{};         ///< the encoder's output
  Offsets memory_sentences{};
  std::span<KvCache<T>> caches{};  ///< while decoding, one for each sublayer

  /// The mask at one place in the model.
  Dropout dropout(Index place) const {
    return pass.dropout_key ? Dropout{dropout_rate, pass.dropout_key->fold(place), row_keys} : Dropout{};
  }
  KvCache<T>* cache(Index sublayer) const { return caches.empty() ? nullptr : &caches[sublayer]; }
};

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
  Var<T> leave(Var<T> x, const Pass<T>& pass) const {
    return layers_.back().feed_forward.wiring->leave(x, final_norm_, pass);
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
  template <Real T>
  Var<T> run_layer(Index number, Var<T> x, const StackContext<T>& context) const;
  template <Real T>
  Var<T> run_layers(Range numbers, Var<T> x, const StackContext<T>& context) const;
  template <Real T>
  Var<T> run_all(Var<T> x, const StackContext<T>& context) const;
  /// Once, on standard error. Such a scheme runs, so this is no Error.
  void warn_of_plain_sum() const;

  Depth depth_;
  Index first_tensor_;
  Embedding embedding_;
  std::string name_;
  mutable std::atomic<bool> warned_{false};
  StackPlan plan_;
  Index layers_before_;  // the encoder's, for the decoder
  std::vector<Layer> layers_;
  Norm final_norm_;
  bool reads_updates_ = false;
  std::optional<double> fingerprint_;
};

}  // namespace deepnet
