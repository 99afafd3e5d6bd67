#include <deque>

#include "tests/cli/checkpoints.hpp"
#include "tests/tensor_files.hpp"

namespace deepnet::test {
namespace {

const std::string kLlamaBlock =
    " --encoder-layers 0 --decoder-layers 2 --dim 16 --ffn-dim 16 --positions rotary --activation swiglu ";

std::vector<float> logits_of(const Terminal& deepnet, const std::string& model) {
  REQUIRE(deepnet("probe --batch batch.json --save-logits logits " + model).status == 0);
  return numbers_in<float>(TensorReader(deepnet / "logits"), "logits");
}

/// Makes `run` and its export `out`, and returns the class that it became.
std::string train_and_export(const Terminal& deepnet, const std::string& size, const std::string& scheme) {
  const std::string train = "train --max-update 5 --lr 0.3 --save-dir run --overwrite";
  REQUIRE(deepnet(fmt::format("{} {} --scheme {}", train, size, scheme)).status == 0);
  return deepnet("export run out --format transformers --json").json()["architecture"];
}

/// Writes a Marian's weights under our names, with its features back in our order.
void write_as_postnorm(const TensorReader& marian, Index dim, const std::string& path) {
  std::deque<std::vector<float>> kept;
  TensorWriter file;
  for (const auto& [theirs, entry] : marian.entries()) {
    if (theirs == "final_logits_bias") continue;
    const std::vector<float> values = numbers_in<float>(marian, theirs);
    const bool writes = has(theirs, "out_proj") || has(theirs, "fc2") || has(theirs, "layer_norm");
    const bool reads = !writes && entry.shape.rank() == 2;
    const Index cols = length(values) / entry.shape[0];
    const auto place_of = [&](Index feature) { return feature / 2 + feature % 2 * dim / 2; };
    std::vector<float>& ours = kept.emplace_back(values.size());
    for (Index i = 0; i < length(values); ++i)
      ours[i] =
          values[(writes ? place_of(i / cols) : i / cols) * cols + (reads ? place_of(i % cols) : i % cols)];
    std::string name = theirs == "lm_head.weight" ? "decoder.output_projection.weight" : theirs.substr(6);
    if (has(name, ".fc")) name.insert(name.find(".fc"), ".ffn");
    file.add<float>(name, {ours.data(), entry.shape});
  }
  file.write(path, {});
}

}  // namespace

TEST_CASE("models from transformers give the loss and the gradient norms that it gave") {
  const WithCheckpoints deepnet;
  const Json expected = Json::parse(deepnet.read("expected.json"));
  for (const std::string family : {"llama", "gpt2", "openai-gpt", "gpt_neox", "bert"}) {
    CAPTURE(family);
    const Outcome outcome = deepnet(fmt::format(
        "probe {} --json {}", family, family == "gpt2" ? "--batch batch.json" : "--corpus ids.jsonl"));
    const Json found = outcome.json();
    const auto agrees = [](double ours, double theirs) { return near(ours / theirs, 1, 1e-4); };
    CHECK(agrees(found["loss"], expected[family]["loss"]));
    CHECK(agrees(deepnet.loss_of(family), expected[family]["loss"]));
    CHECK(agrees(found["grad_norm"], expected[family]["grad_norm"]));
    for (const int layer : {0, 1})
      CHECK(agrees(found["layers"][layer]["grad_norm"], expected[family]["layers"][layer]));
    CHECK(agrees(found["layers"][1]["lens_loss"], found["loss"]));
    CHECK(agrees(found["skipped"][1]["loss"], found["layers"][0]["lens_loss"]));
    deepnet.write(family + ".json", outcome.out);
  }
  CHECK(deepnet("report llama.json gpt2.json --output page.html").status == 0);
  CHECK(has(deepnet("probe gpt2").err, "the tokens are random"));
}

TEST_CASE("a family or a setting that is not implemented is refused by name") {
  const WithCheckpoints deepnet;
  const std::vector<std::array<std::string, 3>> cases{
      {"llama", R"({"model_type": "gemma"})", R"(model_type is "gemma")"},
      {"llama", R"({"model_type": null})", "model_type is missing"},
      {"llama", R"({"rope_parameters": {"rope_type": "yarn"}})",
       R"(in rope_parameters, rope_type is "yarn")"},
      {"llama", R"({"rope_parameters": {"rope_type": "llama3"}})", "factor is missing"},
      {"llama", R"({"model_type": "qwen2", "use_sliding_window": true, "max_window_layers": 1})",
       "the same attention"},
      {"llama", R"({"model_type": "qwen2"})", "no tensor called model.layers.0.self_attn.q_proj.bias"},
      {"bert", R"({"position_embedding_type": "relative_key"})", "position_embedding_type"},
      {"bert", R"({"is_decoder": true})", "is_decoder is true"},
      {"llama", R"({"rope_scaling": {"type": "dynamic", "factor": 2}})",
       R"(in rope_scaling, type is "dynamic")"},
      {"llama", R"({"hidden_act": "gelu"})", R"(hidden_act is "gelu")"},
      {"llama", R"({"head_dim": 8})", "config.json calls for [32, 16]"},
      {"llama", R"({"mlp_bias": true})", "mlp_bias"},
      {"llama", R"({"quantization_config": {"bits": 4}})", "quantization_config"},
      {"llama", R"({"num_key_value_heads": 3})", "num_key_value_heads"},
      {"llama", R"({"tie_word_embeddings": true})", "lm_head.weight and model.embed_tokens.weight differ"},
      {"gpt2", R"({"add_cross_attention": true})", "add_cross_attention is true"},
      {"gpt2", R"({"activation_function": "quick_gelu"})", R"(activation_function is "quick_gelu")"},
      {"gpt2", R"({"n_layer": 1})", "lacks: transformer.h.1.attn.c_attn.bias"},
      {"gpt2", R"({"n_layer": 25000})", "no tensor called transformer.h.2.mlp.c_proj.weight"},
      {"gpt2", R"({"n_layer": 1e30})", "n_layer must be a positive whole number"},
      {"gpt2", R"({"n_head": 0})", "n_head must be from 1"},
      {"gpt2", R"({"n_embd": 1048576})",
       "transformer.wte.weight is [11, 8], but config.json calls for [11, 1048576]"},
      {"gpt2", R"({"layer_norm_epsilon": "small"})", "layer_norm_epsilon must be a positive number"},
      {"openai-gpt", R"({"afn": "silu"})", R"(afn is "silu")"}};
  for (const auto& [folder, patch, cause] : cases) {
    CAPTURE(patch);
    CHECK(deepnet.refuses_patched(folder + "/config.json", patch, cause));
  }
}

TEST_CASE("a damaged folder or an unfit batch is refused, and an index cannot leave its folder") {
  const WithCheckpoints deepnet;
  const std::string index = "llama/model.safetensors.index.json";
  const auto sending_the_head_to = [](const Json& file) {
    return Json{{"weight_map", {{"lm_head.weight", file}}}}.dump();
  };
  for (const std::string& file :
       {std::string("../gpt2/model.safetensors"), deepnet / "gpt2/model.safetensors"})
    CHECK(deepnet.refuses_patched(index, sending_the_head_to(file), "not directly in its folder"));
  CHECK(deepnet.refuses_patched(index, sending_the_head_to("absent"), "has no file called absent"));
  CHECK(deepnet.refuses_patched(index, sending_the_head_to(7), "names no file for lm_head.weight"));
  CHECK(deepnet.refuses_patched(index, R"({"weight_map": null})", "has no weight_map"));

  CHECK(deepnet.refuses("probe gpt2 --heads 1", 2, "config.json gives the model"));
  CHECK(
      deepnet.refuses("probe gpt2 --save-logits gpt2/model.safetensors --overwrite", 2, "destroy an input"));
  CHECK(deepnet.refuses("probe --weights gpt2/model.safetensors", 2, "as its folder: gpt2"));
  CHECK(deepnet.refuses("translate gpt2", 1, "generate, eval and probe read such a folder"));
  const auto refuses_batch = [&](const std::string& batch, std::string_view cause) {
    deepnet.write("bad.json", batch);
    return deepnet("probe gpt2 --batch bad.json").refused(1, cause);
  };
  CHECK(refuses_batch(R"({"tokens": [[1, 2], [3]]})", "tokens 1 has one token"));
  CHECK(refuses_batch(R"({"tokens": [[1, 11]]})", "the token ids are 0 to 10"));
  CHECK(refuses_batch(R"({"tokens": [[0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]})", "learned only 9 positions"));
  CHECK(refuses_batch(R"({"target": [[4, 2]]})", R"(must be {"tokens": [[ids]]})"));
  CHECK(deepnet("probe --batch batch.json").refused(1, "for a decoder-only model"));

  deepnet.write("gpt2/model.safetensors", deepnet.read("gpt2/model.safetensors").substr(0, 4000));
  CHECK(deepnet("probe gpt2").refused(1, "cut short"));
  std::filesystem::rename(deepnet / "gpt2/model.safetensors", deepnet / "gpt2/pytorch_model.bin");
  CHECK(deepnet("probe gpt2").refused(1, "save it again"));
  deepnet.write("gpt2/config.json", "[]");
  CHECK(deepnet("probe gpt2").refused(1, "not a JSON object"));
  std::filesystem::remove(deepnet / "llama/config.json");
  REQUIRE(mkfifo((deepnet / "llama/config.json").c_str(), 0600) == 0);
  CHECK(deepnet("probe llama").refused(1, "has no file called config.json"));
}

TEST_CASE("a file of ours is probed, although it is called model.safetensors and lies beside a config.json") {
  const WithCheckpoints deepnet;
  REQUIRE(deepnet("train --max-update 0 --save-dir run" + kSmall).status == 0);
  REQUIRE(deepnet("export run gpt2/model.safetensors --overwrite").status == 0);
  CHECK(deepnet("probe --weights gpt2/model.safetensors").status == 0);
  CHECK(deepnet("probe gpt2/model.safetensors").status == 0);
}

TEST_CASE("an exported Llama, read back, has the logits of its run") {
  const Terminal deepnet;
  deepnet.write("batch.json", R"({"source": [[7, 4, 9, 2]], "target": [[9, 4, 7, 2]]})");
  for (const std::string flags :
       {"prenorm-rms --tie-embeddings", "completep --no-biases --kv-heads 1 --tie-embeddings"}) {
    CAPTURE(flags);
    CHECK(train_and_export(deepnet, kLlamaBlock, flags) == "LlamaForCausalLM");
    CHECK(distance(logits_of(deepnet, "out"), logits_of(deepnet, "run")) < 1e-5);
  }
}

TEST_CASE("an exported DeepNet is a plain Post-Norm model with the same logits") {
  const Terminal deepnet;
  deepnet.write("batch.json", R"({"source": [[7, 4, 9, 2]], "target": [[9, 4, 7, 2]]})");
  for (const std::string flags :
       {"deepnorm-adam", "custom --skip-scale 1+l --branch-scale 1/l --kv-heads 1 --no-biases"}) {
    CAPTURE(flags);
    CHECK(train_and_export(deepnet, kSmall, flags) == "MarianMTModel");
    write_as_postnorm(TensorReader(deepnet / "out/model.safetensors"), 16, deepnet / "plain");
    CHECK(distance(logits_of(deepnet, "--weights plain --scheme postnorm"), logits_of(deepnet, "run")) <
          2e-5);
  }
  deepnet.write("out/tokenizer.json", R"({"version": "1.0"})");
  CHECK(deepnet.refuses("export run out --format transformers", 2, "add --overwrite"));
  CHECK(deepnet.refuses("export run batch.json --format transformers", 2, "needs a folder"));
  CHECK(deepnet("export run out --format transformers --overwrite").status == 0);
}

TEST_CASE("an exported tokenizer has the vocabulary's ids, and merges that make its pieces") {
  const Terminal deepnet;
  deepnet.write("pairs.tsv", "low lower\tlowest\nnew newer\tnewest\n");
  REQUIRE(
      deepnet("train --max-update 0 --save-dir run --train-tsv pairs.tsv pairs.tsv --directions en-fr,en-de" +
              kSmall)
          .status == 0);
  REQUIRE(deepnet("export run out --format transformers").status == 0);
  const Json tokenizer = Json::parse(deepnet.read("out/tokenizer.json"));
  const Json& ids = tokenizer["model"]["vocab"];
  CHECK(ids.size() == Json::parse(deepnet.read("out/config.json"))["vocab_size"]);
  CHECK((ids["</s>"] == 2 && ids[">>de<<"] == ids.size() - 1));
  CHECK(tokenizer["post_processor"]["single"][0]["Sequence"]["id"] == "A");
  std::vector<Index> made;  // a learned model numbers its pieces in the order of their merges
  for (const Json& merge : tokenizer["model"]["merges"])
    made.push_back(ids.at(merge[0].get<std::string>() + merge[1].get<std::string>()));
  CHECK((made.size() > 5 && made.front() == 4 && std::ranges::is_sorted(made)));
}

TEST_CASE("a model that transformers cannot express is refused, with the reason") {
  const Terminal deepnet;
  const std::vector<std::pair<std::string, std::string>> cases{
      {kSmall + "--scheme prenorm", "the scheme prenorm has x + f(LN(x))"},
      {kSmall + "--scheme b2t", "the scheme b2t has"},
      {kSmall + "--scheme admin", "the scheme admin has"},
      {kSmall + "--scheme custom --norm rms", "RMSNorms"},
      {kSmall + "--positions learned", "these are learned"},
      {kSmall + "--decoder-layers 0", "it has no decoder"},
      {kSmall + "--loops 2", "has loops"},
      {kSmall + "--window 2", "has window"},
      {kLlamaBlock, "the scheme deepnorm has"},
      {kLlamaBlock + "--scheme prenorm", "--no-biases"},
      {kLlamaBlock + "--scheme subln --no-biases", "no place for decoder.layers.0.self_attn.inner_attn_ln"},
      {kLlamaBlock + "--scheme prenorm-rms --activation relu", "this one is relu"}};
  for (const auto& [flags, reason] : cases) {
    CAPTURE(flags);
    REQUIRE(deepnet("train --max-update 0 --save-dir run --overwrite" + flags).status == 0);
    CHECK(deepnet.refuses("export run out --format transformers", 2, reason));
  }
}

TEST_CASE("a model of one target language has no tag, which would get into the labels of its export") {
  const Terminal deepnet;
  deepnet.write("pairs.tsv", "low lower\tlowest\n");
  REQUIRE(deepnet("train --max-update 0 --save-dir run --train-tsv pairs.tsv --directions en-de" + kSmall)
              .status == 0);
  REQUIRE(deepnet("export run out --format transformers").status == 0);
  CHECK_FALSE(has(deepnet.read("out/tokenizer.json"), ">>de<<"));
  CHECK(deepnet("translate run --to de", "low\n").status == 0);
  CHECK(deepnet("translate run --to fr", "low\n").refused(2, "it knows de"));
}

TEST_CASE("a folder's config is followed or refused, and random tokens give no conclusions") {
  const Terminal deepnet;
  std::filesystem::copy(fixture("transformers/llama"), deepnet / "llama");
  const Json random = deepnet("probe llama --json").json();
  CHECK_FALSE(random.contains("skipped"));
  CHECK(random["layers"][0]["lens_loss"].is_null());
  CHECK(deepnet("probe llama --skip-blocks 2").refused(2, "random tokens"));

  deepnet.write("batch", R"({"tokens": [[5, 6, 7]]})");
  const auto probe_with = [&](const Json& settings) {
    Json config = Json::parse(deepnet.read("llama/config.json"));
    config.update(settings);
    deepnet.write("llama/config.json", config.dump());
    return deepnet("probe llama --batch batch --json");
  };
  const Json plain = probe_with({{"pad_token_id", nullptr}}).json();
  const Json padded = probe_with({{"pad_token_id", 5}}).json();
  CHECK(padded["loss"] == plain["loss"]);
  CHECK(padded["grad_norm"] != plain["grad_norm"]);
  CHECK(probe_with({{"transformers_weights", "other.safetensors"}}).refused(1, "transformers_weights"));
}

}  // namespace deepnet::test
