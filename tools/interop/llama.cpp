// A Pre-Norm decoder as a Llama. The √dim of the embedding goes into its table, and a branch's scale into the
// weights that write it. LayerNorm is RMSNorm on a stream whose mean is 0, so under LayerNorm all that is
// written to the stream has its mean taken out.

#include "tools/interop/conversion.hpp"
#include "tools/interop/families.hpp"

namespace deepnet::tools {
namespace {

/// Takes the mean out of each vector of `dim` features, which lie `stride` apart.
void centre(Tensor& tensor, Index dim, Index stride) {
  const Index vectors = length(tensor.values) / dim;
  for (Index v = 0; v < vectors; ++v) {
    float* first = tensor.values.data() + (stride == 1 ? v * dim : v);
    double sum = 0;
    for (Index i = 0; i < dim; ++i) sum += first[i * stride];
    for (Index i = 0; i < dim; ++i) first[i * stride] -= static_cast<float>(sum / static_cast<double>(dim));
  }
}

Json llama_config(const ModelConfig& config, bool tied) {
  return {{"model_type", "llama"},
          {"architectures", {"LlamaForCausalLM"}},
          {"vocab_size", config.vocab_size},
          {"hidden_size", config.dim},
          {"intermediate_size", config.ffn_dim},
          {"num_hidden_layers", config.decoder_layers},
          {"num_attention_heads", config.heads},
          {"num_key_value_heads", config.key_value_heads()},
          {"head_dim", config.head_size()},
          {"hidden_act", "silu"},
          {"rms_norm_eps", config.norm_epsilon},
          {"rope_theta", config.rotary_base},
          {"attention_bias", !config.no_biases},
          {"mlp_bias", !config.no_biases},
          {"tie_word_embeddings", tied}};
}

}  // namespace

Converted to_llama(const Transformer& model, const Weights<float>& weights) {
  const ModelConfig& config = model.config();
  Conversion from(model, weights, "Llama");
  const std::optional<NormKind> kind = model.plan(Stack::decoder).final_norm;
  std::vector<double> branch_scales;
  for (const Place& place : model.places()) {
    const PlainForm form = from.form_at(place, PlainForm::Placement::pre, "x + f(RMSNorm(x))");
    from.needs(form.skip_scale == 1,
               fmt::format("Llama has no skip scale, and this one is {}", form.skip_scale));
    from.needs(form.norm == kind, "Llama ends in a norm of the same kind as those of its layers");
    branch_scales.push_back(form.branch_scale);
  }
  from.needs(config.positions == Positions::rotary,
             fmt::format("Llama's positions are rotary, and these are {}", name_of(config.positions)));
  from.needs(config.activation == Activation::swiglu,
             fmt::format("Llama's activation is swiglu, and this one is {}", name_of(config.activation)));
  const bool centred = kind == NormKind::layer;
  from.needs(!centred || config.no_biases,
             "Llama's norms have no biases; train with --no-biases, or under prenorm-rms");

  const Family& family = llama_family();
  const double root_dim = config.scale_embeddings ? std::sqrt(static_cast<double>(config.dim)) : 1;
  const bool tied = config.tie_embeddings && !centred;
  Converted llama{llama_config(config, tied), {}};
  for (const TensorInfo& ours : model.layout()->tensors()) {
    const std::optional<ForeignTensor> theirs =
        foreign_tensor(family, family.prefix, config, ours.name, ours.shape);
    if (!theirs) continue;
    Tensor tensor = from.take(ours.name);
    if (ours.role == Role::embedding) {
      tensor = tensor.times(root_dim);
      if (centred) centre(tensor, config.dim, 1);
    } else if (theirs->name.find("o_proj") != std::string::npos ||
               theirs->name.find("down_proj") != std::string::npos) {
      tensor = tensor.times(branch_scales[ours.sublayer]);
      if (centred) centre(tensor, config.dim, tensor.cols());
    } else if (tied && ours.role == Role::norm_gain && ours.sublayer < 0) {
      tensor = tensor.times(1 / root_dim);  // since the output reads the table that was scaled
    }
    llama.tensors[theirs->name] = std::move(tensor);
  }
  if (!tied) llama.tensors["lm_head.weight"] = from.take("decoder.output_projection.weight");
  from.require_all_taken();
  return llama;
}

}  // namespace deepnet::tools
