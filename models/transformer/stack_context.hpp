#pragma once

#include "models/layers/kv_cache.hpp"
#include "models/pass.hpp"
#include "ops/positions.hpp"

namespace deepnet {

/// What the layers of one stack need to know besides their input.
template <Real T>
struct StackContext {
  Pass<T> pass;
  Index loops = 1;
  Index loop = 0;  ///< the one that is running
  Index dim = 0;
  Offsets sentences{};
  double dropout_rate = 0;
  std::span<const std::uint32_t> row_keys{};
  Rotation<T> rotation{};  ///< of rotary positions
  Var<T> memory{};         ///< the encoder's output
  Offsets memory_sentences{};
  std::span<KvCache<T>> caches{};  ///< while decoding, one for each loop of each sublayer

  Var<T> input{};                     ///< the stack's, which is added between the loops
  std::span<const Var<T>> tied{};     ///< the layers' parameters, on the tape once for all loops
  std::span<Var<T>> kept{};           ///< the inputs of layers that later ones may read, loop after loop
  std::span<const Var<T>> earlier{};  ///< those that the running layer may read

  /// The random bits at one place in the model, while training.
  Key key(Index place) const {
    const Key first = pass.dropout_key.value().fold(place);
    return loop == 0 ? first : first.fold(loop);
  }
  Dropout dropout(Index place) const {
    return pass.dropout_key ? Dropout{dropout_rate, key(place), row_keys} : Dropout{};
  }
  KvCache<T>* cache(Index sublayer) const {
    return caches.empty() ? nullptr : &caches[sublayer * loops + loop];
  }
};

}  // namespace deepnet
