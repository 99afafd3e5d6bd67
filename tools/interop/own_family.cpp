// A model from transformers goes back as it came, but for its weights and its depth.

#include "models/transformer/config_fields.hpp"
#include "tools/interop/conversion.hpp"
#include "tools/interop/families.hpp"

namespace deepnet::tools {
namespace {

void set_depth(Json& config, Index layers) {
  const bool is_a_gpt = config["model_type"] == "gpt2" || config["model_type"] == "openai-gpt";
  config.erase("num_hidden_layers");
  config[is_a_gpt ? "n_layer" : "num_hidden_layers"] = layers;
}

/// Qwen says of each layer whether it has the window, and by default the upper ones have.
void set_layer_types(Json& config, const ModelConfig& model) {
  if (!config["model_type"].get<std::string>().starts_with("qwen")) return;
  config["layer_types"] = std::vector<std::string>(model.decoder_layers,
                                                   model.window > 0 ? "sliding_attention" : "full_attention");
  config["max_window_layers"] = model.window > 0 ? 0 : model.decoder_layers;
}

}  // namespace

Converted to_own_family(const Transformer& model, const Weights<float>& weights, Json config) {
  const ModelConfig& ours = model.config();
  require(config.contains("model_type"),
          "this file does not hold its model's config.json; export from the model's folder");
  set_depth(config, ours.encoder_layers + ours.decoder_layers);
  set_layer_types(config, ours);
  auto [family, theirs] = described_by(config, "the model's config.json");
  config["architectures"] = {family->architecture};
  for (const char* key : {"torch_dtype", "_name_or_path"}) config.erase(key);
  config["dtype"] = "float32";

  Conversion from(model, weights, family->title);
  theirs.dropout = ours.dropout;
  theirs.scheme_encoder_layers = ours.scheme_encoder_layers;  // the families' schemes have no constants
  theirs.scheme_decoder_layers = ours.scheme_decoder_layers;
  const auto compare = [&](const ConfigField& field, const auto& mine, const auto& wanted) {
    from.needs(mine == wanted,
               fmt::format("its {} was {}, and is now {}", field.name, field_text(wanted), field_text(mine)));
  };
  for_each_field(compare, ours, theirs);

  Converted converted{std::move(config), {}};
  for (const TensorInfo& tensor : model.layout()->tensors()) {
    const ForeignTensor place =
        foreign_tensor(*family, family->prefix, ours, tensor.name, tensor.shape).value();
    Tensor& to = converted.tensors[place.name];
    to.shape = place.shape;
    to.values.resize(place.shape.size());
    const View<const float> values = weights[tensor];
    const Index cols = values.size() / tensor.shape[0];
    for (Index r = 0; r < tensor.shape[0]; ++r) {
      for (Index c = 0, row = place.row_of(r); c < cols; ++c)
        to.values[place.transposed ? c * place.shape.cols() + row : row * cols + c] = values[r * cols + c];
    }
  }
  return converted;
}

}  // namespace deepnet::tools
