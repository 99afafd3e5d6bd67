#pragma once

#include "models/transformer.hpp"
#include "ops/gradients.hpp"
#include "tests/support.hpp"

namespace deepnet::test {

/// Encoder-decoder, encoder-only and decoder-only.
inline constexpr std::array<std::pair<Index, Index>, 3> kDepths{{{2, 3}, {2, 0}, {0, 2}}};

inline ModelConfig small_config(const std::string& scheme, std::pair<Index, Index> depths = kDepths[0]) {
  return {.scheme = scheme,
          .encoder_layers = depths.first,
          .decoder_layers = depths.second,
          .dim = 6,
          .ffn_dim = 11,
          .heads = 2,
          .vocab_size = 9};
}

/// Llama's block, and GPT's.
inline ModelConfig with_llama_block(ModelConfig config) {
  config.dim = 8;
  config.heads = 4;
  config.kv_heads = 2;
  config.activation = Activation::swiglu;
  config.positions = Positions::rotary;
  config.no_biases = true;
  return config;
}
inline ModelConfig with_gpt_block(ModelConfig config) {
  config.activation = Activation::gelu_tanh;
  config.positions = Positions::learned;
  config.learned_positions = 24;
  return config;
}

inline ModelConfig with_loops_and_window(ModelConfig config) {
  config.qk_norm = true;
  config.scores_by_layer = true;
  config.window = 3;
  config.loops = 2;
  config.loop_norm = true;
  return config;
}

/// What the other families add to those two.
inline ModelConfig with_other_heads(ModelConfig config) {
  config.head_dim = 6;
  config.qkv_biases = true;
  config.rotary_dim = 4;
  config.rotary_stretch = {8, 4, 1000};
  return config;
}
inline ModelConfig with_other_ends(ModelConfig config) {
  config.unscaled_scores = config.embedding_norm = config.output_head = true;
  return config;
}

/// The three architectures, the later blocks, and loops.
inline std::vector<ModelConfig> small_configs(const std::string& scheme) {
  return {small_config(scheme),
          small_config(scheme, kDepths[1]),
          small_config(scheme, kDepths[2]),
          with_other_heads(with_llama_block(small_config(scheme, {1, 1}))),
          with_other_ends(with_gpt_block(small_config(scheme, {0, 1}))),
          with_loops_and_window(small_config(scheme, {1, 1}))};
}

/// Weights with nothing left at 0 or 1, so that no term can hide.
template <Real T>
Weights<T> busy_weights(const Transformer& model) {
  Weights<T> weights = model.initial_weights<T>(Key(1));
  const std::vector<float> noise = normals<float>(model.layout()->buffer_size(), 2, 0.2);
  for (Index i = 0; i < length(noise); ++i) weights.data()[i] += noise[i];
  return weights;
}

/// Pairs of 1 to 20 tokens. Sources and targets differ in length, if the model allows that.
inline Batch ragged_batch(const ModelConfig& config) {
  Draws draws{Key(4)};
  const auto sentence = [&](Index size) {
    std::vector<Token> tokens(size, kEos);
    for (Index i = 0; i + 1 < size; ++i)
      tokens[i] = static_cast<Token>(kUnk + draws.below(config.vocab_size - kUnk));
    return tokens;
  };
  Batch batch;
  for (const auto& [source, target] : {std::pair(3, 1), {1, 20}, {18, 4}, {5, 5}}) {
    const std::vector<Token> from = sentence(config.decoder_layers == 0 ? target : source);
    batch.add(from, sentence(target));
  }
  return batch;
}

/// All gradients, with dropout if the model has it.
template <Real T>
std::vector<T> gradient_of(const Transformer& model, const Weights<T>& weights, Index shards = 1,
                           Index recompute = 0, Observer<T>* observer = nullptr) {
  const Batch batch = ragged_batch(model.config());
  Gradients<T> gradients(model.layout());
  gradients.sum_over(shards, [&](Index shard, Tape<T>& tape, GradientSink<T>& sink) {
    tape.backward(model.loss<T>({tape, weights, &sink, observer, Key(7), recompute}, batch,
                                {0.1, share_of(batch, {0, batch.size()}, shard, shards)}));
  });
  return {gradients.values().data(), gradients.values().data() + model.layout()->buffer_size()};
}

}  // namespace deepnet::test
