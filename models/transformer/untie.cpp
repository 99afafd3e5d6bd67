#include "models/transformer/untie.hpp"

namespace deepnet {
namespace {

bool compute_alike(const Transformer& a, const Weights<float>& of_a, const Transformer& b,
                   const Weights<float>& of_b) {
  const std::array<Token, 2> sentence{kUnk, kEos};
  Batch batch;
  batch.add(std::span(sentence).first(a.config().encoder_layers > 0 ? 2 : 0), sentence);
  Tape<float> tape;
  const Scope<float> inference(tape, Recording::off);
  const Var<float> first = a.logits<float>({tape, of_a}, batch);
  return std::ranges::equal(first.value(), b.logits<float>({tape, of_b}, batch).value());
}

}  // namespace

UntiedModel untie(const Transformer& looped, const Weights<float>& weights, Index loops) {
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

  Weights<float> copies(model.layout());
  copies.set_updates(weights.updates());
  const std::vector<TensorInfo>& originals = looped.layout()->tensors();
  for (const TensorInfo& tensor : model.layout()->tensors()) {
    std::string name = tensor.name;
    if (tensor.sublayer >= 0) {
      const Place place = model.places()[tensor.sublayer];
      name.replace(0, layer_name(place).size(), layer_name({place.stack, place.layer % a_loop}));
    }
    const auto original = std::ranges::find(originals, name, &TensorInfo::name);
    require_that(original != originals.end() && original->shape == tensor.shape, differs);
    std::ranges::copy(weights[*original], copies[tensor].begin());
  }
  require_that(compute_alike(looped.with_loops(loops), weights, model, copies), differs);
  return {model, std::move(copies)};
}

}  // namespace deepnet
