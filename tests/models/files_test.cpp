#include "models/files/weight_files.hpp"
#include "tests/models/small_models.hpp"
#include "tests/scratch.hpp"

namespace deepnet::test {

TEST_CASE("saved weights come back bit for bit, with their metadata, tied or not") {
  const Scratch scratch;
  for (const bool tied : {false, true}) {
    ModelConfig config = small_config("subln");
    config.tie_embeddings = tied;
    const Transformer model(config);
    const Weights<float> weights = busy_weights<float>(model);
    save_weights(scratch / "w", weights, {{"note", "größer \"x\"\x7f\xc2\x9b"}});
    const Weights<double> loaded = load_weights<double>(scratch / "w", model.layout());
    for (const TensorInfo& tensor : model.layout()->tensors())
      REQUIRE(distance(loaded[tensor], weights[tensor]) == 0);
    CHECK(load_metadata(scratch / "w") == Metadata{{"format", "pt"}, {"note", "größer \"x\"\x7f\xc2\x9b"}});
    CHECK(has(scratch.read("w"), R"(\u007f\u009b)"));
    CHECK(has(scratch.read("w"), "decoder.output_projection.weight"));
  }
}

TEST_CASE("weights that do not fit are refused, and a refused save leaves the file as it was") {
  const Scratch scratch;
  const Transformer model(small_config("prenorm"));
  const Weights<float> weights = busy_weights<float>(model);
  save_weights(scratch / "w", weights);
  const std::string saved = scratch.read("w");
  const auto load_as = [&](const ModelConfig& config) {
    load_weights<float>(scratch / "w", Transformer(config).layout());
  };
  CHECK_REFUSED("has no tensor called", load_as(small_config("subln")));
  CHECK_REFUSED("has tensors that this model lacks: decoder.layer_norm.bias",
                load_as(small_config("postnorm")));
  ModelConfig other = model.config();
  other.tie_embeddings = true;
  CHECK_REFUSED("cannot be tied", load_as(other));
  other.ffn_dim = 12;
  CHECK_REFUSED("is [11, 6], but the model's is [12, 6]", load_as(other));
  CHECK_REFUSED("cut short",
                load_weights<float>(scratch.write("cut", saved.substr(0, saved.size() - 1)), model.layout()));

  CHECK_REFUSED("cannot write", save_weights(scratch / "no/folder", weights));
  CHECK_REFUSED("is a tensor's name",
                save_weights(scratch / "w", weights, {{"largest", "encoder.embed_tokens.weight"}}));
  const auto unnamed = std::make_shared<Layout>();
  unnamed->add({{"", {2}}});
  CHECK_REFUSED("has no name", save_weights(scratch / "w", Weights<float>(unnamed)));
  CHECK(scratch.read("w") == saved);
}

}  // namespace deepnet::test
