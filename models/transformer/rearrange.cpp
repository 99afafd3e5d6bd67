#include "models/transformer/rearrange.hpp"

#include "engine/division.hpp"
#include "models/transformer/parts.hpp"

namespace deepnet {
namespace {

/// Of a short sentence. With a `layer`, only that one runs.
template <Real T>
std::vector<T> output_of(const Transformer& model, const Weights<T>& weights,
                         std::optional<Index> layer = {}) {
  const std::array<Token, 2> sentence{kUnk, kEos};
  Batch batch;
  batch.add(std::span(sentence).first(model.config().encoder_layers > 0 ? 2 : 0), sentence);
  std::vector<Range> skipped;
  if (layer) skipped = {{0, *layer}, {*layer + 1, std::numeric_limits<Index>::max()}};
  Tape<T> tape;
  const Scope<T> inference(tape, Recording::off);
  const Pass<T> pass{.tape = tape, .weights = weights, .skipped_layers = skipped};
  // With its cross-attention skipped, a decoder shows nothing of the encoder.
  const bool in_encoder = layer && *layer < model.config().encoder_layers;
  const View<const T> output =
      in_encoder
          ? model.parts().encode(pass, batch.source, {0, 1}, model.parts().tied_table(pass), 1).memory.value()
          : model.features(pass, batch).value();
  return {output.begin(), output.end()};
}

/// Weights for `model`, each of whose layers is a copy of layer origin(its place) of the same stack of
/// `from`. Nothing if one has no such tensor.
template <Real T, typename Origin>
std::optional<Weights<T>> copy_layers(const Transformer& from, const Weights<T>& weights,
                                      const Transformer& model, Origin origin) {
  std::unordered_map<std::string_view, const TensorInfo*> originals;
  for (const TensorInfo& tensor : from.layout()->tensors()) originals[tensor.name] = &tensor;
  Weights<T> copies(model.layout());
  copies.set_updates(weights.updates());
  for (const TensorInfo& tensor : model.layout()->tensors()) {
    std::string name = tensor.name;
    T factor = 1;
    if (tensor.sublayer >= 0) {
      const Place place = model.places()[tensor.sublayer];
      name.replace(0, layer_name(place).size(), layer_name({place.stack, origin(place)}));
      if (model.config().scores_by_layer && name.find(".q_proj.") != std::string::npos)
        factor = static_cast<T>(place.layer + 1) / static_cast<T>(origin(place) + 1);  // keeps the scores
    }
    const auto original = originals.find(name);
    if (original == originals.end() || original->second->shape != tensor.shape) return std::nullopt;
    std::ranges::transform(weights[*original->second], copies[tensor].begin(),
                           [&](T weight) { return weight * factor; });
  }
  return copies;
}

}  // namespace

Rearranged untie(const Transformer& looped, const Weights<float>& weights, Index loops) {
  const ModelConfig& before = looped.config();
  const Index a_loop = std::max(before.encoder_layers, before.decoder_layers);
  require_within("untie", loops, 1, ModelConfig::kMaxLayers / a_loop);
  require<UsageError>(before.is_looped(), "this model has no loops to untie");
  const auto require_that = [&](bool holds, const std::string& reason) {
    require<UsageError>(holds, "this model cannot be untied: {}", reason);
  };
  require_that(!before.loop_norm && before.add_input_every == 0, "it has a loop-norm or add-input-every");
  for (const Stack stack : looped.stacks())
    require_that(Depth{before, stack}.own_layers() == a_loop, "its stacks differ in depth");

  ModelConfig config = before;
  config.encoder_layers *= loops;
  config.decoder_layers *= loops;
  config.loops = 1;
  config.spare_loops.reset();
  config.add_input_every = a_loop;
  const Transformer model(config, looped.scheme());
  const std::string differs = fmt::format(
      "under {}, a layer depends on its place, or on the depth that the model was built for, {} loops",
      config.scheme, before.loops);

  std::optional<Weights<float>> copies =
      copy_layers(looped, weights, model, [&](Place place) { return place.layer % a_loop; });
  require_that(copies && output_of(looped.with_loops(loops), weights) == output_of(model, *copies), differs);
  return {model, std::move(copies.value())};
}

Transformer with_layers(const Transformer& whole, std::span<const Index> layers) {
  const ModelConfig& before = whole.config();
  require<UsageError>(!before.is_looped(),
                      "a looped model's layers cannot be removed or repeated; untie it first");
  for (const Stack stack : whole.stacks()) {
    require<UsageError>(whole.plan(stack).earlier_every == 0,
                        "under {}, a layer reads earlier ones, so none can be removed or repeated",
                        before.scheme);
  }
  for (const Index layer : layers)
    require_within("a layer's number", layer, 0, before.encoder_layers + before.decoder_layers - 1);
  const auto in_encoder = [&](Index layer) { return layer < before.encoder_layers; };
  require<UsageError>(std::ranges::is_partitioned(layers, in_encoder),
                      "the encoder's layers, 0 to {}, must come before the decoder's",
                      before.encoder_layers - 1);

  ModelConfig config = before;
  config.scheme_encoder_layers = before.scheme_encoder_layers.value_or(before.encoder_layers);
  config.scheme_decoder_layers = before.scheme_decoder_layers.value_or(before.decoder_layers);
  config.encoder_layers = std::ranges::count_if(layers, in_encoder);
  config.decoder_layers = length(layers) - config.encoder_layers;
  for (const Stack stack : whole.stacks())
    require<UsageError>(Depth{config, stack}.own_layers() > 0, "the {} must keep a layer", name_of(stack));
  return {config, whole.scheme()};
}

template <Real T>
Weights<T> weights_of_layers(const Transformer& whole, const Weights<T>& weights, const Transformer& model,
                             std::span<const Index> layers) {
  std::optional<Weights<T>> copies = copy_layers(whole, weights, model, [&](Place place) {
    if (place.stack == Stack::encoder) return layers[place.layer];
    return layers[model.config().encoder_layers + place.layer] - whole.config().encoder_layers;
  });
  const T rounding = model.config().scores_by_layer ? 1e-3 : 0;
  const auto agree = [&](T a, T b) { return std::abs(a - b) <= rounding * (1 + std::abs(a)); };
  const auto is_as_before = [&](Index layer) {
    return std::ranges::equal(output_of(whole, weights, layers[layer]),
                              output_of(model, copies.value(), layer), agree);
  };
  bool same = copies.has_value();
  for (Index layer = 0; same && layer < length(layers); layer += divided_up(length(layers), 100))
    same = is_as_before(layer);
  require<UsageError>(same,
                      "in this {} model, what a layer computes depends on its place, so none can be moved",
                      model.config().scheme);
  return std::move(copies.value());
}

template Weights<float> weights_of_layers(const Transformer&, const Weights<float>&, const Transformer&,
                                          std::span<const Index>);
template Weights<double> weights_of_layers(const Transformer&, const Weights<double>&, const Transformer&,
                                           std::span<const Index>);

}  // namespace deepnet
