#include "tools/interop/families.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {

/// The settings of a config.json. One that is missing has the default of `transformers`.
class ConfigJson {
 public:
  explicit ConfigJson(const Json& json) : json_(json) {}

  bool has(const char* key) const { return json_.contains(key) && !json_[key].is_null(); }
  Index count(const char* key, Index usual, Index most = ModelConfig::kMaxWidth) const {
    const Json value = get(key, usual);
    require(value.is_number_unsigned() || !has(key), "{} must be a positive whole number, not {:.40}", key,
            to_text(value));
    require(value >= 1 && value <= most, "{} must be from 1 to {}, not {}", key, most, to_text(value));
    return value;
  }
  double positive(const char* key, double usual) const {
    const Json value = get(key, usual);
    require(value.is_number() && value > 0, "{} must be a positive number, not {:.40}", key, to_text(value));
    return value;
  }
  bool flag(const char* key, bool usual) const {
    const Json value = get(key, usual);
    require(value.is_boolean(), "{} must be true or false, not {:.40}", key, to_text(value));
    return value;
  }
  /// A token's id, which may count from the end of a vocabulary of `size`.
  std::optional<Index> token(const char* key, Index size) const {
    if (!has(key)) return std::nullopt;
    const Json& id = json_[key];
    require(id.is_number_integer() && id >= -size && id < size,
            "{} must be one of the {} token ids, not {:.40}", key, size, to_text(id));
    return (id.get<Index>() + size) % size;
  }

  ConfigJson table(const char* key) const {
    static const Json empty = Json::object();
    require(!has(key) || json_[key].is_object(), "{} must be an object or null", key);
    return ConfigJson(has(key) ? json_[key] : empty);
  }
  /// What deepnet calls the setting's value. The first of `known` is the default.
  Activation activation(const char* key, const std::vector<std::pair<const char*, Activation>>& known) const {
    const Json value = get(key, known.front().first);
    std::vector<std::string> words;
    for (const auto& [theirs, ours] : known) {
      if (value == theirs) return ours;
      words.emplace_back(theirs);
    }
    fail("{} is {:.60}, and deepnet implements only {}", key, to_text(value), join(words, ", "));
  }
  /// Refuses any other value of a setting.
  void only(const char* key, const Json& implemented) const {
    const Json value = get(key, implemented);
    require(value == implemented, "{} is {:.100}, and deepnet implements only {}", key, to_text(value),
            to_text(implemented));
  }

 private:
  Json get(const char* key, const Json& usual) const { return has(key) ? json_[key] : usual; }

  const Json& json_;
};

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

ModelConfig first_gpt_of(const ConfigJson& config) {
  ModelConfig model = gpt_of(config, 40'478, 512);
  model.scheme = "postnorm";
  model.activation = config.activation("afn", {{"gelu", Activation::gelu_tanh}, {"relu", Activation::relu}});
  return model;
}

ModelConfig gpt2_of(const ConfigJson& config) {
  config.only("scale_attn_weights", true);
  config.only("scale_attn_by_inverse_layer_idx", false);
  ModelConfig model = gpt_of(config, 50'257, 1024);
  model.scheme = "prenorm";
  model.ffn_dim = config.count("n_inner", model.ffn_dim);
  model.activation = config.activation("activation_function", {{"gelu_new", Activation::gelu_tanh},
                                                               {"gelu_pytorch_tanh", Activation::gelu_tanh},
                                                               {"gelu_fast", Activation::gelu_tanh},
                                                               {"gelu", Activation::gelu},
                                                               {"relu", Activation::relu}});
  return model;
}

/// Version 4 of `transformers` has rope_theta and rope_scaling, and version 5 has both in rope_parameters.
double rotary_base_of(const ConfigJson& config) {
  config.only("rope_interleaved", false);
  config.only("partial_rotary_factor", 1);
  double base = config.positive("rope_theta", 10'000);
  for (const char* key : {"rope_parameters", "rope_scaling"}) {
    const ConfigJson rope = config.table(key);
    try {
      rope.only("rope_type", "default");
      rope.only("type", "default");
      rope.only("partial_rotary_factor", 1);
      base = rope.positive("rope_theta", base);
    } catch (const Error& error) {
      fail("in {}, {}", key, error.what());
    }
  }
  return base;
}

ModelConfig llama_of(const ConfigJson& config) {
  const Index dim = config.count("hidden_size", 4096);
  const Index heads = config.count("num_attention_heads", 32);
  const Index kv_heads = config.count("num_key_value_heads", heads);
  const bool biases = config.flag("attention_bias", false);
  require(heads % kv_heads == 0, "num_attention_heads, {}, is no multiple of num_key_value_heads, {}", heads,
          kv_heads);
  require(config.flag("mlp_bias", false) == biases,
          "attention_bias and mlp_bias differ, and deepnet implements only biases in both or in neither");
  config.only("head_dim", dim / heads);
  config.only("sliding_window", nullptr);
  const Index vocab_size = config.count("vocab_size", 32'000, kMostTokenIds);
  return {.scheme = "prenorm-rms",
          .encoder_layers = 0,
          .decoder_layers = config.count("num_hidden_layers", 32, ModelConfig::kMaxLayers),
          .dim = dim,
          .ffn_dim = config.count("intermediate_size", 11'008),
          .heads = heads,
          .kv_heads = kv_heads,
          .vocab_size = vocab_size,
          .activation =
              config.activation("hidden_act", {{"silu", Activation::swiglu}, {"swish", Activation::swiglu}}),
          .positions = Positions::rotary,
          .no_biases = !biases,
          .tie_embeddings = config.flag("tie_word_embeddings", false),
          .rotary_base = rotary_base_of(config),
          .norm_epsilon = config.positive("rms_norm_eps", 1e-6),
          .scale_embeddings = false,
          .padding_token = config.token("pad_token_id", vocab_size)};
}

const std::vector<Family>& families() {
  using enum Renaming::Stored;
  static const std::vector<Renaming> gpt_layer{
      {"self_attn.q_proj", "attn.c_attn", third}, {"self_attn.k_proj", "attn.c_attn", third},
      {"self_attn.v_proj", "attn.c_attn", third}, {"self_attn.out_proj", "attn.c_proj", transposed},
      {"self_attn_layer_norm", "ln_1"},           {"ffn.fc1", "mlp.c_fc", transposed},
      {"ffn.fc2", "mlp.c_proj", transposed},      {"final_layer_norm", "ln_2"}};
  static const std::vector<Renaming> llama_layer{{"self_attn.q_proj", "self_attn.q_proj"},
                                                 {"self_attn.k_proj", "self_attn.k_proj"},
                                                 {"self_attn.v_proj", "self_attn.v_proj"},
                                                 {"self_attn.out_proj", "self_attn.o_proj"},
                                                 {"self_attn_layer_norm", "input_layernorm"},
                                                 {"ffn.gate", "mlp.gate_proj"},
                                                 {"ffn.fc1", "mlp.up_proj"},
                                                 {"ffn.fc2", "mlp.down_proj"},
                                                 {"final_layer_norm", "post_attention_layernorm"}};
  static const std::vector<Family> all{
      {"llama",
       "Llama",
       llama_of,
       "model.",
       "layers",
       {{"embed_tokens", "embed_tokens"}, {"layer_norm", "norm"}},
       llama_layer},
      {"gpt2",
       "GPT-2",
       gpt2_of,
       "transformer.",
       "h",
       {{"embed_tokens", "wte"}, {"embed_positions", "wpe"}, {"layer_norm", "ln_f"}},
       gpt_layer},
      {"openai-gpt",
       "GPT",
       first_gpt_of,
       "transformer.",
       "h",
       {{"embed_tokens", "tokens_embed"}, {"embed_positions", "positions_embed"}},
       gpt_layer}};
  return all;
}

const Family& family_of(const Json& config) {
  const Json type = config.value("model_type", Json());
  std::vector<std::string> known;
  for (const Family& family : families()) {
    if (type == family.model_type) return family;
    known.emplace_back(family.model_type);
  }
  fail("model_type is {:.60}, and deepnet reads only {}", type.is_null() ? "missing" : to_text(type),
       join(known, ", "));
}

}  // namespace

const Family& llama_family() { return families().front(); }

Described described_by(const Json& config, const std::string& origin) {
  try {
    const Family& family = family_of(config);
    const ConfigJson settings(config);
    settings.only("quantization_config", nullptr);
    settings.only("auto_map", nullptr);              // the model's own code, which may compute anything
    settings.only("transformers_weights", nullptr);  // which names another file
    settings.only("pruned_heads", Json::object());
    settings.only("add_cross_attention", false);
    settings.only("is_causal", true);
    const ModelConfig model = family.model_of(settings);
    model.validate();
    return {&family, model, config.value("bos_token_id", Json()) == kBos};
  } catch (const Error& error) {
    fail("{}: {}", origin, error.what());
  }
}

std::optional<ForeignTensor> foreign_tensor(const Family& family, std::string_view prefix,
                                            std::string_view ours) {
  if (ours == "decoder.output_projection.weight")
    return ForeignTensor{kForeignOutput, Renaming::Stored::as_ours};
  // decoder.[layers.NUMBER.]LAYER.LEAF
  const std::vector<std::string_view> words = split(ours, '.');
  const bool in_a_layer = words.at(1) == "layers";
  const std::string place = in_a_layer ? fmt::format("{}.{}.", family.layers, words.at(2)) : "";
  for (const Renaming& renaming : in_a_layer ? family.in_layers : family.outside_layers) {
    if (ours.ends_with(fmt::format("{}.{}.{}", words[in_a_layer ? 2 : 0], renaming.ours, words.back())))
      return ForeignTensor{fmt::format("{}{}{}.{}", prefix, place, renaming.theirs, words.back()),
                           renaming.stored};
  }
  return std::nullopt;
}

}  // namespace deepnet::tools
