#include "tools/interop/family_configs.hpp"

namespace deepnet::tools {
namespace {

constexpr Index kMostTokenIds = 16 * ModelConfig::kMaxWidth;

/// What the two GPTs share. `transformers` also takes each size under a second name.
ModelConfig gpt_of(const ConfigJson& config, Index vocab_size, Index positions) {
  const Index dim = config.count("hidden_size", config.count("n_embd", 768));
  return {
      .encoder_layers = 0,
      .decoder_layers = config.count(
          "num_hidden_layers", config.count("n_layer", 12, ModelConfig::kMaxLayers), ModelConfig::kMaxLayers),
      .dim = dim,
      .ffn_dim = 4 * dim,
      .heads = config.count("num_attention_heads", config.count("n_head", 12)),
      .vocab_size = config.count("vocab_size", vocab_size, kMostTokenIds),
      .positions = Positions::learned,
      .learned_positions = config.count("max_position_embeddings", config.count("n_positions", positions)),
      .tie_embeddings = config.flag("tie_word_embeddings", true),
      .norm_epsilon = config.positive("layer_norm_epsilon", 1e-5),
      .scale_embeddings = false};
}

/// `usual` is what a missing setting means.
Activation plain_activation(const ConfigJson& config, const char* key, Activation usual) {
  if (!config.has(key)) return usual;
  return config.activation(key, {{"gelu_new", Activation::gelu_tanh},
                                 {"gelu_pytorch_tanh", Activation::gelu_tanh},
                                 {"gelu_fast", Activation::gelu_tanh},
                                 {"gelu", Activation::gelu},
                                 {"relu", Activation::relu}});
}

/// The defaults in which the families differ.
struct Usual {
  Index layers, dim, ffn_dim, heads, vocab_size, positions;
  std::optional<Index> kv_heads{}, head_dim{}, padding_token{};
  double norm_epsilon = 1e-6;
};

/// The sizes, under the names that all but the two GPTs give them.
ModelConfig sizes_of(const ConfigJson& config, const Usual& usual) {
  constexpr Index kMostPositions = Index{1} << 40;
  return {
      .encoder_layers = 0,
      .decoder_layers = config.count("num_hidden_layers", usual.layers, ModelConfig::kMaxLayers),
      .dim = config.count("hidden_size", usual.dim),
      .ffn_dim = config.count("intermediate_size", usual.ffn_dim),
      .heads = config.count("num_attention_heads", usual.heads),
      .vocab_size = config.count("vocab_size", usual.vocab_size, kMostTokenIds),
      .learned_positions = std::min(config.count("max_position_embeddings", usual.positions, kMostPositions),
                                    ModelConfig::kMaxWidth),
      .tie_embeddings = config.flag("tie_word_embeddings", false),
      .scale_embeddings = false};
}

RotaryStretch stretch_of(const ConfigJson& rope, Index context) {
  const char* key = rope.has("rope_type") ? "rope_type" : "type";
  const Json type = rope.get(key, "default");
  if (type == "default") return {};
  require(type == "linear" || type == "llama3",
          "{} is {:.60}, and deepnet implements only default, linear, llama3", key, to_text(type));
  const auto needed = [&](const char* name) {
    require(rope.has(name), "{} is missing", name);
    return rope.positive(name, 1);
  };
  if (type == "linear") return {needed("factor")};
  const double tokens = rope.positive("original_max_position_embeddings", static_cast<double>(context));
  return {needed("factor"), tokens / needed("high_freq_factor"), tokens / needed("low_freq_factor")};
}

/// Version 4 of `transformers` has rope_scaling, and the `base` and the turning `share` of a head beside it.
/// Version 5 has all in rope_parameters. Only some families let a part of a head stand still.
void read_rotation(const ConfigJson& config, double base, std::optional<double> share, ModelConfig& model) {
  config.only("rope_interleaved", false);
  config.only("original_max_position_embeddings", nullptr);
  const char* key = config.table("rope_scaling").empty() ? "rope_parameters" : "rope_scaling";
  const ConfigJson rope = config.table(key);
  model.positions = Positions::rotary;
  try {
    model.rotary_base = rope.positive("rope_theta", base);
    model.rotary_stretch = stretch_of(rope, model.learned_positions);
    if (!share) return rope.only("partial_rotary_factor", 1);
    const double turning =
        rope.positive("partial_rotary_factor", *share) * static_cast<double>(model.head_size());
    require(turning >= 2 && turning <= static_cast<double>(model.head_size()),
            "partial_rotary_factor turns {:g} of a head's {} features", turning, model.head_size());
    model.rotary_dim = static_cast<Index>(turning);
  } catch (const Error& error) {
    fail("in {}, {}", key, error.what());
  }
}

/// Llama's block, with no biases.
ModelConfig like_llama(const ConfigJson& config, const Usual& usual) {
  ModelConfig model = sizes_of(config, usual);
  model.scheme = "prenorm-rms";
  constexpr const char* kKvHeads = "num_key_value_heads";
  model.kv_heads =
      config.count(kKvHeads, config.is_null(kKvHeads) ? model.heads : usual.kv_heads.value_or(model.heads));
  require(model.heads % model.kv_heads == 0,
          "num_attention_heads, {}, is no multiple of num_key_value_heads, {}", model.heads, model.kv_heads);
  const Index head_dim = config.count("head_dim", usual.head_dim.value_or(model.dim / model.heads));
  if (head_dim * model.heads != model.dim) model.head_dim = head_dim;
  model.activation =
      config.activation("hidden_act", {{"silu", Activation::swiglu}, {"swish", Activation::swiglu}});
  model.no_biases = true;
  model.norm_epsilon = config.positive("rms_norm_eps", usual.norm_epsilon);
  model.padding_token = config.token("pad_token_id", model.vocab_size, usual.padding_token);
  config.only("partial_rotary_factor", 1);
  read_rotation(config, config.positive("rope_theta", 10'000), std::nullopt, model);
  return model;
}

Index window_of(const ConfigJson& config) {
  return config.is_null("sliding_window") ? 0 : config.count("sliding_window", 4096);
}

/// A Qwen may have a window in its upper layers, and deepnet has one for all layers or none.
ModelConfig like_qwen(const ConfigJson& config, std::optional<Index> head_dim) {
  ModelConfig model = like_llama(config, {32, 4096, 22'016, 32, 151'936, 32'768, 32, head_dim});
  const Index window = config.flag("use_sliding_window", false) ? window_of(config) : 0;
  const Json first_windowed = config.get("max_window_layers", 28);
  require(first_windowed.is_number(), "max_window_layers must be a whole number, not {:.40}",
          to_text(first_windowed));
  Json types = Json::array();
  for (Index layer = 0; layer < model.decoder_layers; ++layer)
    types.push_back(window > 0 && layer >= first_windowed ? "sliding_attention" : "full_attention");
  types = config.get("layer_types", types);
  const auto all_are = [&](const char* type) {
    return types == Json(std::vector<std::string>(model.decoder_layers, type));
  };
  require(all_are("full_attention") || (window > 0 && all_are("sliding_attention")),
          "layer_types, or max_window_layers, must give all {} layers the same attention: deepnet implements "
          "no other",
          model.decoder_layers);
  model.window = all_are("full_attention") ? 0 : window;
  return model;
}

}  // namespace

ModelConfig first_gpt_of(const ConfigJson& config) {
  ModelConfig model = gpt_of(config, 40'478, 512);
  model.scheme = "postnorm";
  model.activation = config.activation("afn", {{"gelu", Activation::gelu_tanh}, {"relu", Activation::relu}});
  return model;
}

ModelConfig gpt2_of(const ConfigJson& config) {
  ModelConfig model = gpt_of(config, 50'257, 1024);
  model.scheme = "prenorm";
  model.ffn_dim = config.count("n_inner", model.ffn_dim);
  model.activation = plain_activation(config, "activation_function", Activation::gelu_tanh);
  model.unscaled_scores = !config.flag("scale_attn_weights", true);
  model.scores_by_layer = config.flag("scale_attn_by_inverse_layer_idx", false);
  return model;
}

ModelConfig neox_of(const ConfigJson& config) {
  config.only("attention_bias", true);
  ModelConfig model = sizes_of(config, {44, 6144, 24'576, 64, 50'432, 2048});
  model.scheme = config.flag("use_parallel_residual", true) ? "prenorm-parallel" : "prenorm";
  model.activation = plain_activation(config, "hidden_act", Activation::gelu);
  model.norm_epsilon = config.positive("layer_norm_eps", 1e-5);
  read_rotation(config, config.positive("rotary_emb_base", 10'000), config.positive("rotary_pct", 0.25),
                model);
  return model;
}

ModelConfig llama_of(const ConfigJson& config) {
  config.only("sliding_window", nullptr);
  ModelConfig model = like_llama(config, {32, 4096, 11'008, 32, 32'000, 2048});
  model.no_biases = !config.flag("attention_bias", false);
  require(config.flag("mlp_bias", false) != model.no_biases,
          "attention_bias and mlp_bias differ, and deepnet implements only biases in both or in neither");
  return model;
}

ModelConfig mistral_of(const ConfigJson& config) {
  config.only("layer_types", nullptr);
  ModelConfig model = like_llama(config, {32, 4096, 14'336, 32, 32'000, 131'072, 8});
  model.window = window_of(config);
  return model;
}

ModelConfig qwen2_of(const ConfigJson& config) {
  ModelConfig model = like_qwen(config, std::nullopt);
  model.qkv_biases = true;
  return model;
}

ModelConfig qwen3_of(const ConfigJson& config) {
  config.only("attention_bias", false);
  ModelConfig model = like_qwen(config, 128);
  model.qk_norm = true;
  return model;
}

ModelConfig olmo2_of(const ConfigJson& config) {
  config.only("attention_bias", false);
  ModelConfig model = like_llama(config, {32, 4096, 11'008, 32, 50'304, 2048, {}, {}, 1, 1e-5});
  model.scheme = "olmo2";
  return model;
}

ModelConfig bert_of(const ConfigJson& config) {
  config.only("is_decoder", false);
  config.only("position_embedding_type", "absolute");
  config.only("tie_word_embeddings", true);
  ModelConfig model = sizes_of(config, {12, 768, 3072, 12, 30'522, 512});
  std::swap(model.encoder_layers, model.decoder_layers);
  model.scheme = "postnorm";
  model.activation = plain_activation(config, "hidden_act", Activation::gelu);
  model.positions = Positions::learned;
  model.tie_embeddings = model.embedding_norm = model.output_head = true;
  model.norm_epsilon = config.positive("layer_norm_eps", 1e-12);
  model.padding_token = config.token("pad_token_id", model.vocab_size, 0);
  model.token_types = config.count("type_vocab_size", 2);
  return model;
}

}  // namespace deepnet::tools
