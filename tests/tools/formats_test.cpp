#include "tests/scratch.hpp"
#include "tools/config/toml.hpp"
#include "tools/data/batch_file.hpp"
#include "tools/store/logs.hpp"
#include "tools/store/snapshot.hpp"
#include "tools/store/tensorboard.hpp"

namespace deepnet::test {
namespace {

using namespace tools;

std::string tensor_file(const std::string& header, const std::string& data) {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), 8) + header + data;
}

const std::string kHalves =
    R"({"h":{"dtype":"F16","shape":[4],"data_offsets":[0,8]},"b":{"dtype":"BF16","shape":[1,1],"data_offsets":[8,10]}})";
const std::string kHalfData("\x00\x3c\x00\xc5\x01\x00\xff\x7b\x20\xc0", 10);

RunConfig from_toml(const std::string& text) {
  RunConfig config;
  apply_toml(config.settings(), text, "my.toml");
  config.resolve();
  return config;
}

}  // namespace

TEST_CASE("half-precision tensors are read") {
  const Scratch scratch;
  const TensorReader file(scratch.write("f", tensor_file(kHalves, kHalfData)));
  std::vector<double> values(5);
  file.read<double>("h", {values.data(), {4}});
  file.read<double>("b", {&values[4], {1}});
  CHECK(values == std::vector<double>{1, -5, 0x1p-24, 65504, -2.5});
}

TEST_CASE("a malformed tensor file is refused before it is trusted") {
  const Scratch scratch;
  const auto open = [&](const std::string& bytes) { TensorReader(scratch.write("f", bytes)); };
  CHECK_REFUSED("cut short", open("abc"));
  CHECK_REFUSED("larger than the limit", open("this is some text"));
  CHECK_REFUSED("cut short within", open(tensor_file(kHalves, kHalfData.substr(1))));
  CHECK_REFUSED("1 bytes follow", open(tensor_file(kHalves, kHalfData + "x")));
  CHECK_REFUSED("nests deeper", open(tensor_file(std::string(100'000, '['), "")));
  CHECK_REFUSED(
      "too large",
      open(tensor_file(R"({"a":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}})", "")));
  CHECK_REFUSED("out of range",
                open(tensor_file(R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[-4,0]}})", "")));
  CHECK_REFUSED("disagree",
                open(tensor_file(R"({"a":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}})", "1234")));
}

TEST_CASE("any flipped bit or cut in a snapshot is an error") {
  const Scratch scratch;
  std::filesystem::copy_file(fixture("v1/toy/last.safetensors"), scratch / "good");
  const std::string good = scratch.read("good");
  CHECK(Snapshot(Path(scratch / "good")).state().step == 4);
  Draws draws{Key(1)};
  for (int trial = 0; trial < 300; ++trial) {
    std::string bad = good;
    const Index at = trial < 4 ? length(good) - 1 - trial : draws.below(length(good));
    trial % 10 == 9 ? bad.resize(at) : void(bad[at] = static_cast<char>(bad[at] ^ 1 << draws.below(8)));
    CHECK_REFUSED("bad", Snapshot(Path(scratch.write("bad", bad))));
  }
}

TEST_CASE("tied weights may be stored once, and a parameter that the model lacks is named") {
  const Scratch scratch;
  const Transformer tied(
      {.encoder_layers = 1, .decoder_layers = 1, .dim = 4, .ffn_dim = 4, .tie_embeddings = true});
  const Weights<float> weights = tied.initial_weights<float>(Key(1));
  const TensorInfo& table = tied.layout()->tensors().front();
  TensorWriter file;
  for (const TensorInfo& tensor : tied.layout()->tensors())
    file.add(&tensor == &table ? "decoder.embed_tokens.weight" : tensor.name, weights[tensor]);
  const Metadata dropped{{table.name, "decoder.embed_tokens.weight"},
                         {"decoder.output_projection.weight", "decoder.embed_tokens.weight"}};
  file.write(scratch / "once", dropped);
  const TensorReader once(scratch / "once");
  const Transformer model(model_in(once));
  CHECK(model.config().tie_embeddings);
  const Weights<float> loaded = weights_in<float>(once, model);
  CHECK(copy_of(loaded[table]) == copy_of(weights[table]));

  for (const char* name : {"decoder.embed_positions.weight", "decoder.output_projection.bias"})
    file.add(name, weights[table]);
  file.write(scratch / "more", dropped);
  CHECK_REFUSED("decoder.embed_positions.weight, decoder.output_projection.bias",
                check_weights(TensorReader(scratch / "more"), model));
}

TEST_CASE("vector-lr-scale auto slows only deep stacks") {
  RunConfig config = from_toml("vector-lr-scale = 'auto'");
  for (const auto& [depth, scale] : std::map<Index, double>{{6, 1}, {50, 1}, {100, 0.25}, {500, 0.01}}) {
    config.model.encoder_layers = config.model.decoder_layers = depth;
    CHECK(config.optimizer_config().vector_lr_scale == scale);
  }
}

TEST_CASE("a config reads back what it wrote") {
  const RunConfig config = from_toml(R"toml(scheme = "custom"
    skip-scale = "(2*L)^0.5"
    lr = 1e-3
    tie-embeddings = true
    vector-lr-scale = 0.01
    train-tsv = ["/a \"b\"/ü.tsv", "/c"]
    directions = ["en-de", "en-fr"])toml");
  CHECK(config.optimizer_config().vector_lr_scale == 0.01);
  CHECK(config.data.text.train_tsv.front() == "/a \"b\"/ü.tsv");
  CHECK(from_toml(config.toml()).toml() == config.toml());
  CHECK(describe_changes(from_toml(config.toml()), config, Persistence::path).empty());
  CHECK(describe_changes(from_toml("dim = 32\nlr = 1"), from_toml("")) == "dim was 32 and is now 64");
}

TEST_CASE("a bad config names its line and its cause") {
  CHECK_REFUSED("my.toml, line 2: unknown key 'warmup_update'; did you mean warmup-updates?",
                from_toml("lr = 1\nwarmup_update = 3"));
  CHECK_REFUSED("my.toml, line 1: optimizer must be one of adam, sgd, muon, not 'Adam'",
                from_toml("optimizer = 'Adam'"));
  CHECK_REFUSED("vector-lr-scale must be auto", from_toml("vector-lr-scale = 'nan'"));
  CHECK_REFUSED("recompute must be auto, off or", from_toml("recompute = 0"));
  CHECK_REFUSED("dim needs a whole number", from_toml("dim = 1.5"));
  CHECK_REFUSED("lr needs a finite number", from_toml("lr = nan"));
  CHECK_REFUSED("batch-size must be from 0", from_toml("batch-size = -1"));
  CHECK_REFUSED("my.toml, line 1", from_toml("lr = = 1"));
  CHECK_REFUSED("top level", from_toml("[model]\ndim = 3"));
  CHECK_REFUSED("format version 4", from_toml("format-version = 4"));
  CHECK_REFUSED("nests deeper", from_toml("a = " + std::string(10'000, '[')));
  std::string dotted = "a";
  while (dotted.size() < 100'000) dotted += ".a";
  CHECK_REFUSED("nests deeper", from_toml(dotted + " = 1"));
}

TEST_CASE("a log is cut back to a step, and its unfinished row is dropped") {
  const Scratch scratch;
  truncate_log(scratch.write("a.csv", "step,x\n1,a\n2,b\n2,c\n10,d\n"), 2);
  truncate_log(scratch.write("b.jsonl", "{\"step\":1,\"x\":0}\n{\"step\":2,\"x"), 5);
  CHECK(scratch.read("a.csv") == "step,x\n1,a\n2,b\n2,c\n");
  CHECK(scratch.read("b.jsonl") == "{\"step\":1,\"x\":0}\n");
}

TEST_CASE("CRC-32C has its check value") { CHECK(crc32c("123456789") == 0xe3069283); }

TEST_CASE("fuzzed tensor headers, configs, batches and logs are read or refused, and nothing else") {
  const Scratch scratch;
  const std::string toml = from_toml("").toml();
  const std::string layers = "step,stack,layer,grad_norm,weight_norm,update_norm,output_rms,norm_input_rms\n";
  const std::vector<std::function<void(Draws&)>> parsers{
      [&](Draws& draws) {
        const TensorReader file(scratch.write("f", tensor_file(mutated(kHalves, draws), kHalfData)));
        for (const auto& [name, entry] : file.entries())
          file.read<float>(name, {std::vector<float>(entry.shape.size()).data(), entry.shape});
      },
      [&](Draws& draws) { from_toml(mutated(toml, draws)); },
      [&](Draws& draws) {
        read_batch(
            scratch.write("f", mutated(R"({"source": [[4, 2], [15, 2]], "target": [[2], [33, 2]]})", draws)),
            {});
      },
      [&](Draws& draws) {
        const Path log = scratch.write(
            "layers.csv",
            layers +
                mutated("1,encoder,0,1,2,3,4,\n1,decoder,0,1,2,nan,4,5\n2,encoder,0,1,2,3,4,5\n", draws));
        truncate_log(log, 2);
        const LayerLog read = read_layer_ends(log.parent_path());
        for (const auto& [name, values] : read.columns)
          REQUIRE(length(values) >= length(read.steps) * read.layers());
      }};
  for (const auto& parse : parsers) {
    Draws draws{Key(2)};
    Index refused = 0;
    for (int trial = 0; trial < 500; ++trial) refused += error_of([&] { parse(draws); }).empty() ? 0 : 1;
    CHECK((refused > 0 && refused < 500));
  }
}

}  // namespace deepnet::test
