// A DeepNet is a plain Post-Norm model in disguise. Let the stream carry αx in place of x: the norm before a
// sublayer multiplies its gain and bias by that sublayer's α, and the weights that read the stream divide by
// it. No norm comes before a stack's first sublayer, so there LN(αx + f(x)) is written as LN(x + f(x)/α).

#include "tools/interop/conversion.hpp"

namespace deepnet::tools {
namespace {

/// Marian has all the sines and then all the cosines, where ours alternate. So its features are our even
/// ones, and then our odd ones.
std::vector<Index> feature_order(Index dim) {
  std::vector<Index> order;
  for (const Index first : {0, 1}) {
    for (Index feature = first; feature < dim; feature += 2) order.push_back(feature);
  }
  return order;
}

/// Marian has no groups, so each head gets a copy of its group's rows of K and V.
std::vector<Index> key_order(const ModelConfig& config) {
  const Index size = config.dim / config.heads;
  const Index group = config.dim / config.kv_dim();
  std::vector<Index> order(config.dim);
  for (Index row = 0; row < config.dim; ++row) order[row] = row / size / group * size + row % size;
  return order;
}

class Marian {
 public:
  Marian(const Transformer& model, const Weights<float>& weights)
      : model_(model),
        config_(model.config()),
        from_(model, weights, "Marian"),
        features_(feature_order(config_.dim)),
        keys_(key_order(config_)) {}

  Converted convert() && {
    const std::vector<Place>& places = model_.places();
    std::vector<PlainForm> forms;
    forms.reserve(places.size());
    for (const Place& place : places) forms.push_back(form_at(place));
    from_.needs(
        config_.positions == Positions::sinusoidal,
        fmt::format("Marian's positions are sinusoidal, and these are {}", name_of(config_.positions)));
    from_.needs(config_.activation != Activation::swiglu, "Marian has no SwiGLU");
    from_.needs(config_.norm_epsilon == ModelConfig().norm_epsilon, "Marian's norms have an epsilon of 1e-5");

    for (Index i = 0; i < length(places); ++i) {
      const bool is_first = i == 0 || places[i - 1].stack != places[i].stack;
      const bool is_last = i + 1 == length(places) || places[i + 1].stack != places[i].stack;
      const double alpha = forms[i].skip_scale;
      add_sublayer(places[i], {.input = is_first ? 1 : 1 / alpha,
                               .branch = forms[i].branch_scale / (is_first ? alpha : 1),
                               .norm = is_last ? 1 : forms[i + 1].skip_scale});
    }
    add_tables();
    from_.require_all_taken();
    return {config_json(), std::move(tensors_)};
  }

 private:
  /// On the weights that read the stream, on those that write f(x), and on the norm's output.
  struct Factors {
    double input, branch, norm;
  };

  PlainForm form_at(Place place) const {
    const PlainForm form = from_.form_at(place, PlainForm::Placement::post, "LN(x + f(x))");
    from_.needs(form.norm == NormKind::layer, "Marian's norms are LayerNorms, and these are RMSNorms");
    from_.needs(form.skip_scale > 0,
                fmt::format("a skip scale of {} cannot be moved into the weights", form.skip_scale));
    return form;
  }

  void add_sublayer(Place place, Factors factors) {
    const std::string layer = layer_name(place) + ".";
    const bool is_ffn = place.block == Block::feed_forward;
    const std::string ours = layer + name_of(place.block) + ".";
    const std::string theirs = "model." + (is_ffn ? layer : ours);
    const auto add_reader = [&](const std::string& name, double factor) {
      tensors_[theirs + name + ".weight"] =
          from_.take(ours + name + ".weight").columns_in(features_).times(factor);
      tensors_[theirs + name + ".bias"] = from_.take_bias(ours + name);
    };
    const auto add_writer = [&](const std::string& from, const std::string& to, double factor) {
      tensors_[to + ".weight"] = from_.take(from + ".weight").rows_in(features_).times(factor);
      tensors_[to + ".bias"] = from_.take_bias(from).rows_in(features_).times(factor);
    };

    add_reader(is_ffn ? "fc1" : "q_proj", factors.input);
    if (!is_ffn) {
      for (const std::string name : {"k_proj", "v_proj"}) {
        add_reader(name, place.block == Block::cross_attention ? 1 : factors.input);
        for (const char* leaf : {".weight", ".bias"}) {
          Tensor& tensor = tensors_[fmt::format("{}{}{}", theirs, name, leaf)];
          tensor = tensor.rows_in(keys_);
        }
      }
    }
    const char* last = is_ffn ? "fc2" : "out_proj";
    add_writer(ours + last, theirs + last, factors.branch);
    const std::string norm = layer + (is_ffn ? "final" : name_of(place.block)) + "_layer_norm";
    add_writer(norm, "model." + norm, factors.norm);
  }

  void add_tables() {
    const auto add = [&](const char* theirs, const char* ours) {
      tensors_[theirs] = from_.take(ours).columns_in(features_);
    };
    if (config_.tie_embeddings) {
      add("model.shared.weight", "encoder.embed_tokens.weight");
    } else {
      add("model.encoder.embed_tokens.weight", "encoder.embed_tokens.weight");
      add("model.decoder.embed_tokens.weight", "decoder.embed_tokens.weight");
      add("lm_head.weight", "decoder.output_projection.weight");
    }
    tensors_["final_logits_bias"] = {{1, config_.vocab_size}, std::vector<float>(config_.vocab_size)};
  }

  Json config_json() const {
    return {{"model_type", "marian"},
            {"architectures", {"MarianMTModel"}},
            {"is_encoder_decoder", true},
            {"vocab_size", config_.vocab_size},
            {"decoder_vocab_size", config_.vocab_size},
            {"d_model", config_.dim},
            {"encoder_layers", config_.encoder_layers},
            {"decoder_layers", config_.decoder_layers},
            {"encoder_ffn_dim", config_.ffn_dim},
            {"decoder_ffn_dim", config_.ffn_dim},
            {"encoder_attention_heads", config_.heads},
            {"decoder_attention_heads", config_.heads},
            {"activation_function",
             config_.activation == Activation::gelu_tanh ? "gelu_new" : name_of(config_.activation)},
            {"dropout", config_.dropout},
            {"scale_embedding", true},
            {"share_encoder_decoder_embeddings", config_.tie_embeddings},
            {"tie_word_embeddings", config_.tie_embeddings},
            {"decoder_start_token_id", kBos},
            {"forced_eos_token_id", nullptr}};
  }

  const Transformer& model_;
  const ModelConfig& config_;
  Conversion from_;
  std::vector<Index> features_, keys_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

Converted to_marian(const Transformer& model, const Weights<float>& weights) {
  return Marian(model, weights).convert();
}

}  // namespace deepnet::tools
