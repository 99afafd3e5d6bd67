#include "tools/interop/families.hpp"

#include "tools/interop/family_configs.hpp"

namespace deepnet::tools {
namespace {

using Renamings = std::vector<Renaming>;
using Fused = Renaming::Fused;

Renamings joined(Renamings some, const Renamings& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

const std::vector<Family>& families() {
  static const Renamings llama_ends{{"embed_tokens", "embed_tokens"}, {"layer_norm", "norm"}};
  static const Renamings llama_branches{{"self_attn.q_proj", "self_attn.q_proj"},
                                        {"self_attn.k_proj", "self_attn.k_proj"},
                                        {"self_attn.v_proj", "self_attn.v_proj"},
                                        {"self_attn.out_proj", "self_attn.o_proj"},
                                        {"ffn.gate", "mlp.gate_proj"},
                                        {"ffn.fc1", "mlp.up_proj"},
                                        {"ffn.fc2", "mlp.down_proj"}};
  static const Renamings norms_on_q_and_k{{"self_attn.q_norm", "self_attn.q_norm"},
                                          {"self_attn.k_norm", "self_attn.k_norm"}};
  static const Renamings llama_layer =
      joined(llama_branches,
             {{"self_attn_layer_norm", "input_layernorm"}, {"final_layer_norm", "post_attention_layernorm"}});
  static const Renamings qwen3_layer = joined(llama_layer, norms_on_q_and_k);
  static const Renamings olmo_layer =
      joined(joined(llama_branches, norms_on_q_and_k), {{"self_attn_layer_norm", "post_attention_layernorm"},
                                                        {"final_layer_norm", "post_feedforward_layernorm"}});

  static const Renamings first_gpt_ends{{"embed_tokens", "tokens_embed"},
                                        {"embed_positions", "positions_embed"}};
  static const Renamings gpt2_ends{
      {"embed_tokens", "wte"}, {"embed_positions", "wpe"}, {"layer_norm", "ln_f"}};
  static const Renamings gpt_layer{{"self_attn.q_proj", "attn.c_attn", true, Fused::in_thirds},
                                   {"self_attn.k_proj", "attn.c_attn", true, Fused::in_thirds},
                                   {"self_attn.v_proj", "attn.c_attn", true, Fused::in_thirds},
                                   {"self_attn.out_proj", "attn.c_proj", true},
                                   {"self_attn_layer_norm", "ln_1"},
                                   {"ffn.fc1", "mlp.c_fc", true},
                                   {"ffn.fc2", "mlp.c_proj", true},
                                   {"final_layer_norm", "ln_2"}};

  static const Renamings neox_ends{{"embed_tokens", "embed_in"}, {"layer_norm", "final_layer_norm"}};
  static const Renamings neox_layer{{"self_attn.q_proj", "attention.query_key_value", false, Fused::by_head},
                                    {"self_attn.k_proj", "attention.query_key_value", false, Fused::by_head},
                                    {"self_attn.v_proj", "attention.query_key_value", false, Fused::by_head},
                                    {"self_attn.out_proj", "attention.dense"},
                                    {"self_attn_layer_norm", "input_layernorm"},
                                    {"ffn.fc1", "mlp.dense_h_to_4h"},
                                    {"ffn.fc2", "mlp.dense_4h_to_h"},
                                    {"final_layer_norm", "post_attention_layernorm"}};
  static const Renamings neox_head{{"output_projection", "embed_out"}};

  static const Renamings bert_ends{{"embed_tokens", "embeddings.word_embeddings"},
                                   {"embed_positions", "embeddings.position_embeddings"},
                                   {"embed_types", "embeddings.token_type_embeddings"},
                                   {"layernorm_embedding", "embeddings.LayerNorm"}};
  static const Renamings bert_layer{{"self_attn.q_proj", "attention.self.query"},
                                    {"self_attn.k_proj", "attention.self.key"},
                                    {"self_attn.v_proj", "attention.self.value"},
                                    {"self_attn.out_proj", "attention.output.dense"},
                                    {"self_attn_layer_norm", "attention.output.LayerNorm"},
                                    {"ffn.fc1", "intermediate.dense"},
                                    {"ffn.fc2", "output.dense"},
                                    {"final_layer_norm", "output.LayerNorm"}};
  static const Renamings bert_head{{"head.dense", "cls.predictions.transform.dense"},
                                   {"head.layer_norm", "cls.predictions.transform.LayerNorm"},
                                   {"head", "cls.predictions"},
                                   {"output_projection", "cls.predictions.decoder"}};

  static const std::vector<Family> all{
      {"llama", "Llama", "LlamaForCausalLM", llama_of, "model.", "layers", llama_ends, llama_layer},
      {"mistral", "Mistral", "MistralForCausalLM", mistral_of, "model.", "layers", llama_ends, llama_layer},
      {"qwen2", "Qwen2", "Qwen2ForCausalLM", qwen2_of, "model.", "layers", llama_ends, llama_layer},
      {"qwen3", "Qwen3", "Qwen3ForCausalLM", qwen3_of, "model.", "layers", llama_ends, qwen3_layer},
      {"olmo2", "OLMo 2", "Olmo2ForCausalLM", olmo2_of, "model.", "layers", llama_ends, olmo_layer},
      {"gpt_neox", "GPT-NeoX", "GPTNeoXForCausalLM", neox_of, "gpt_neox.", "layers", neox_ends, neox_layer,
       neox_head},
      {"gpt2", "GPT-2", "GPT2LMHeadModel", gpt2_of, "transformer.", "h", gpt2_ends, gpt_layer},
      {"openai-gpt", "GPT", "OpenAIGPTLMHeadModel", first_gpt_of, "transformer.", "h", first_gpt_ends,
       gpt_layer},
      {"bert", "BERT", "BertForMaskedLM", bert_of, "bert.", "encoder.layer", bert_ends, bert_layer,
       bert_head}};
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

ForeignTensor laid_out(std::string name, const Renaming& renaming, const ModelConfig& model,
                       const Shape& ours) {
  ForeignTensor theirs{std::move(name), ours, renaming.transposed && ours.rank() == 2};
  Index rows = ours[0];
  if (renaming.fused != Fused::no) {
    theirs.run = renaming.fused == Fused::by_head ? model.head_size() : rows;
    const Index position = renaming.ours.ends_with("q_proj") ? 0 : renaming.ours.ends_with("k_proj") ? 1 : 2;
    theirs.first_row = position * theirs.run;
    rows *= 3;
  }
  theirs.shape = ours.rank() == 1    ? Shape{rows}
                 : theirs.transposed ? Shape{ours[1], rows}
                                     : Shape{rows, ours[1]};
  return theirs;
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
    return {&family, model};
  } catch (const Error& error) {
    fail("{}: {}", origin, error.what());
  }
}

std::optional<ForeignTensor> foreign_tensor(const Family& family, std::string_view prefix,
                                            const ModelConfig& model, std::string_view ours,
                                            const Shape& shape) {
  // STACK.[layers.NUMBER.]LAYER.LEAF
  const std::vector<std::string_view> words = split(ours, '.');
  const bool in_a_layer = words.at(1) == "layers";
  const std::string layer = join(std::span(words.begin() + (in_a_layer ? 3 : 1), words.end() - 1), ".");
  const auto among = [&](const Renamings& renamings, std::string_view start) -> std::optional<ForeignTensor> {
    const auto found = std::ranges::find(renamings, layer, &Renaming::ours);
    if (found == renamings.end()) return std::nullopt;
    return laid_out(fmt::format("{}{}.{}", start, found->theirs, words.back()), *found, model, shape);
  };
  if (in_a_layer) return among(family.in_layers, fmt::format("{}{}.{}.", prefix, family.layers, words.at(2)));
  const std::optional<ForeignTensor> in_head = among(family.in_head, "");
  return in_head ? in_head : among(family.outside_layers, prefix);
}

}  // namespace deepnet::tools
