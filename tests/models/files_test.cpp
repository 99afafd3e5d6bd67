#include <sys/stat.h>

#include "models/description.hpp"
#include "models/files/weight_files.hpp"
#include "models/files/weight_tensors.hpp"
#include "models/measure/quantities.hpp"
#include "models/training/held_out_loss.hpp"
#include "tests/models/small_models.hpp"
#include "tests/scratch.hpp"

namespace deepnet::test {
namespace {

/// Every field is drawn, so one that a file does not store changes the model that comes back.
ModelConfig random_config(Draws& draws) {
  const auto either = [&] { return draws.below(2) == 0; };
  ModelConfig config =
      small_config(schemes()[draws.below(length(schemes()))].name, kDepths.at(draws.below(3)));
  config.kv_heads = 1 + draws.below(2);
  config.heads = config.kv_heads * (1 + draws.below(2));
  config.dim = config.heads * 2 * (1 + draws.below(2));
  config.ffn_dim = 3 + draws.below(9);
  config.vocab_size = 8 + draws.below(9);
  config.activation = static_cast<Activation>(draws.below(4));
  config.positions = static_cast<Positions>(draws.below(3));
  config.learned_positions = 12 + draws.below(20);
  config.tie_embeddings = either();
  config.no_biases = either();
  config.dropout = draws.uniform() / 2;
  config.rotary_base = 10 + 1e5 * draws.uniform();
  config.norm_epsilon = draws.uniform() / 10;
  if (config.positions != Positions::sinusoidal) {
    config.scale_embeddings = either();
    if (either()) config.padding_token = draws.below(8);
  }
  if (config.scheme == "deepnorm") config.alpha = config.beta = 0.5 + draws.uniform();
  if (config.scheme == "custom") {
    config.custom = {static_cast<NormKind>(draws.below(2)),
                     static_cast<NormPlacement>(draws.below(5)),
                     "1+l/L",
                     "t/9",
                     "1/l",
                     "0.7",
                     "2",
                     "3",
                     "4"};
  }
  return config;
}

}  // namespace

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
    Metadata metadata = load_metadata(scratch / "w");
    CHECK(metadata.erase("deepnet_model") == 1);
    CHECK(metadata == Metadata{{"format", "pt"}, {"note", "größer \"x\"\x7f\xc2\x9b"}});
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

TEST_CASE("a file of weights opens by itself as the same function, whatever its model") {
  const Scratch scratch;
  Draws draws{Key(1)};
  for (int turn = 0; turn < 200; ++turn) {
    const Transformer model(random_config(draws));
    CAPTURE(turn, model.config().scheme);
    Weights<float> weights = busy_weights<float>(model);
    weights.set_updates(draws.below(20));
    save_weights(scratch / "w", weights);
    const Transformer again(load_config(scratch / "w"));
    REQUIRE(again.config() == model.config());
    const Batch batch = reversal_batch(8, 2, 5, Key(turn));
    REQUIRE(held_out_loss(again, load_weights<float>(scratch / "w", again.layout()), batch) ==
            held_out_loss(model, weights, batch));
  }
}

TEST_CASE("a description that this release cannot follow is refused") {
  const auto read = [](const std::string& text) { description_in({{"deepnet_model", text}}, "f"); };
  CHECK_REFUSED("does not know experts", read(R"({"experts": 2})"));
  CHECK_REFUSED("does not know \"alibi\"", read(R"({"positions": "alibi"})"));
  CHECK_REFUSED("1.5 is not a whole number", read(R"({"dim": 1.5})"));
  CHECK_REFUSED("heads must be from 1", read(R"({"heads": 0})"));
}

TEST_CASE("too many tensors for one header are stored as stacks, and read back under their own names") {
  const Scratch scratch;
  const Transformer model(small_config("mhc", {12, 11}));
  const Weights<float> weights = busy_weights<float>(model);
  TensorWriter file;
  Metadata metadata;
  add_weights(file, metadata, weights);
  file.most_header_bytes = 20'000;
  file.write(scratch / "w", metadata, TensorWriter::Checksum::append);
  const std::string bytes = scratch.read("w");
  CHECK(has(bytes, R"("encoder.layers.0:12.ffn.fc1.weight":{"dtype":"F32","shape":[12, 11, 6])"));
  CHECK_FALSE(has(bytes, "layers.3."));
  const Weights<float> loaded = load_weights<float>(scratch / "w", model.layout());
  for (const TensorInfo& tensor : model.layout()->tensors())
    REQUIRE(copy_of(loaded[tensor]) == copy_of(weights[tensor]));
}

TEST_CASE("an output is one writer's whole file, keeps its mode, and touches no other file") {
  const Scratch scratch;
  scratch.write("out", "old");
  scratch.write("out.partial", "mine");
  REQUIRE(chmod((scratch / "out").c_str(), 0640) == 0);
  {
    AtomicFile first(scratch / "out");
    AtomicFile second(scratch / "out");
    AtomicFile abandoned(scratch / "out");
    first.write(std::string(3 << 20, 'a'));
    second.write(std::string(2 << 20, 'b'));
    abandoned.write("c");
    scratch.write(temporary_in("").string(), "");  // as a killed writer leaves
    remove_abandoned_temporaries(scratch / "");
    CHECK(scratch.read("out") == "old");
    first.commit();
    second.commit();
  }
  CHECK((scratch.read("out") == std::string(2 << 20, 'b')));
  CHECK(scratch.read("out.partial") == "mine");
  CHECK(permissions_of(scratch / "out") == std::filesystem::perms{0640});
  CHECK(std::distance(std::filesystem::directory_iterator(scratch / ""), {}) == 2);
}

}  // namespace deepnet::test
