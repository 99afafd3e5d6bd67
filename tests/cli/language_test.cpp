// eval, generate, and training on from a model of transformers.

#include "tests/cli/checkpoints.hpp"

namespace deepnet::test {
namespace {

const std::string kDecoder = " --encoder-layers 0 --decoder-layers 2 --dim 16 --ffn-dim 16 ";

}  // namespace

TEST_CASE("eval gives a run the loss of its validation, and counts bits for each byte") {
  const WithCheckpoints deepnet;
  deepnet.write("text", "a cat sat on the mat\n\nthe café is shut\na dog\n");
  deepnet.write("other", "the mat\n\nshut\ndog a\n");
  const auto validation = [&](const std::string& flags) -> double {
    return deepnet("train --max-update 3 --save-dir run --overwrite --json" + flags).json()["valid"]["loss"];
  };
  const double of_lines = validation(kDecoder + "--train-text text --valid-text text --max-positions 8");
  const Json found = deepnet("eval run text --json").json();
  CHECK(near(found["loss"], of_lines, 1e-5));
  CHECK((found["texts"] == 3 && found["bytes"] == 20 + 17 + 5));
  CHECK(near(found["bits_per_byte"], of_lines * found["tokens"].get<double>() / std::log(2) / 42, 1e-4));
  CHECK(deepnet("eval run text --stride 2 --json").json()["tokens"] == found["tokens"]);
  CHECK(near(deepnet("probe run --corpus text --json").json()["loss"], of_lines, 1e-5));
  CHECK("a cat" + deepnet("generate run 'a cat' --max-output 3").out ==
        deepnet("translate run --max-output 3", "a cat\n").out);

  const double of_pairs =
      validation(kSmall + "--train-src text --train-tgt other --valid-src text --valid-tgt other");
  CHECK(near(deepnet.loss_of("run", "text --targets other"), of_pairs, 1e-5));
  CHECK(deepnet.refuses("generate run a", 2, "use translate"));
}

TEST_CASE("a probe of a corpus is that of one batch with all its texts") {
  const WithCheckpoints deepnet;
  Draws draws(Key(1));
  Json texts;
  std::string lines;
  for (Index i = 0; i < 400; ++i) {  // more than one batch of a corpus
    Json ids;
    for (Index count = 2 + draws.below(7); count > 0; --count) ids.push_back(draws.below(11));
    lines += Json{{"input_ids", ids}}.dump() + "\r\n";
    texts.push_back(ids);
  }
  deepnet.write("many.jsonl", lines);
  deepnet.write("many.json", Json{{"tokens", texts}}.dump());
  const Json whole = deepnet("probe gpt2 --batch many.json --json").json();
  const Json in_batches = deepnet("probe gpt2 --corpus many.jsonl --json").json();
  for (const char* table : {"layers", "sublayers", "skipped"}) {
    for (const auto& [column, value] : whole[table][1].items()) {
      CAPTURE(table, column);
      if (value.is_number()) CHECK(near(in_batches[table][1][column], value, 1e-4));
    }
  }
}

TEST_CASE("generate writes what transformers wrote, and a sample follows only its seed and its prompt") {
  const WithCheckpoints deepnet;
  const auto outputs = [&](const std::string& flags, const std::string& prompts) {
    return deepnet("generate gpt_neox --max-output 8 --json " + flags, prompts).json()["outputs"];
  };
  const std::string prompts = deepnet.read("ids.jsonl");
  const Json greedy = Json::parse(deepnet.read("expected.json"))["gpt_neox"]["greedy"];
  for (const char* flags : {"", "--top-k 1", "--top-p 1e-9 --temperature 3"})
    CHECK(outputs(flags, prompts) == greedy);
  const Json sampled = outputs("--temperature 9", prompts);
  CHECK(sampled != greedy);
  CHECK(sampled != outputs("--temperature 9 --seed 2", prompts));
  CHECK(sampled[1] == outputs("--temperature 9 [2,1]", "")[0]);
}

TEST_CASE("what eval and generate cannot do is refused with its cause") {
  const WithCheckpoints deepnet;
  deepnet.write("text", "a cat\n");
  deepnet.write("wrong", "[1, 2]\n[3, 11]\n");
  deepnet.write("short", "[1]\n\n");
  CHECK(deepnet.refuses("eval gpt2 text", 1, "has no tokenizer.json"));
  CHECK(deepnet.refuses("eval gpt2 wrong", 1, "the token ids are 0 to 10"));
  CHECK(deepnet.refuses("eval gpt2 short", 1, "no token to predict"));
  CHECK(deepnet.refuses("eval gpt2 ids.jsonl --max-positions 10", 2, "max-positions"));
  CHECK(deepnet.refuses("eval gpt2 ids.jsonl --skip-layers 2", 2, "layers are 0 to 1"));
  CHECK(deepnet.refuses("eval gpt2 ids.jsonl --skip-layers 1-", 2, "numbers and ranges"));
  CHECK(deepnet.refuses("eval bert ids.jsonl --stride 2", 2, "sees both ways"));
  CHECK(deepnet.refuses("generate bert [1]", 2, "masked tokens"));
  CHECK(deepnet.refuses("generate gpt2 [1] --top-p 0", 2, "top-p"));
  CHECK(deepnet.refuses("train --weights gpt2 --save-dir run", 2, "--train-text"));
  CHECK(
      deepnet.refuses("train --weights gpt2 --train-text ids.jsonl --save-dir gpt2/", 2, "another save-dir"));
  CHECK(deepnet.refuses("export gpt2 gpt2 --format transformers --overwrite", 2, "destroy an input"));
}

TEST_CASE("a model from transformers trains on, resumes without its folder, and goes back as it came") {
  const WithCheckpoints deepnet;
  for (const std::string family : {"gpt_neox", "bert"}) {
    CAPTURE(family);
    const std::string tokenizer = "\xff is no UTF-8";
    deepnet.write(family + "/tokenizer.model", tokenizer);
    REQUIRE(deepnet("export " + family + " grown --keep-layers 0,1,1 --overwrite").status == 0);
    CHECK(near(deepnet.loss_of("grown --skip-layers 2"), deepnet.loss_of(family), 1e-6));

    const std::string train =
        "train --weights grown --train-text ids.jsonl --lr 0.01 --lr-scheduler constant --overwrite ";
    REQUIRE(deepnet(train + "--max-update 8 --save-dir whole").status == 0);
    REQUIRE(deepnet(train + "--max-update 4 --save-dir halves").status == 0);
    std::filesystem::remove(deepnet / "grown");
    const Json summary = deepnet("train --resume --max-update 8 --save-dir halves --json").json();
    CHECK(deepnet.weights_in("halves/last.safetensors") == deepnet.weights_in("whole/last.safetensors"));
    const bool gained = summary["valid"]["loss"] < summary["diagnosis"]["starting_loss"];
    CHECK((summary["diagnosis"]["verdict"] == "trained") == gained);
    CHECK(
        near(summary["diagnosis"]["starting_loss"], deepnet.loss_of(family + " --keep-layers 0,1,1"), 1e-5));

    REQUIRE(deepnet("export halves out --snapshot last --format transformers").status == 0);
    CHECK(Json::parse(deepnet.read("out/config.json"))["model_type"] == family);
    CHECK(deepnet.read("out/tokenizer.model") == tokenizer);
    CHECK(near(deepnet.loss_of("out"), summary["valid"]["loss"], 1e-5));
    std::filesystem::remove_all(deepnet / "out");
  }
}

TEST_CASE("training on that does harm is called so, and the advised command mends it") {
  const WithCheckpoints deepnet;
  const Json ruined =
      deepnet("train --weights gpt_neox --train-text ids.jsonl --lr 3 --json").json()["diagnosis"];
  CHECK(ruined["verdict"] == "collapsed");
  const std::string arguments = ruined["command"].get<std::string>().substr(std::size("deepnet"));
  CHECK(deepnet(arguments + " --json").json()["diagnosis"]["verdict"] == "trained");
}

TEST_CASE(
    "a sweep of a model from transformers tries rates around that of train, and is otherwise the same") {
  const WithCheckpoints deepnet;
  const std::string flags = " --weights gpt2 --train-text ids.jsonl --shards 1 --json --save-dir ";
  const Json cells = deepnet("sweep" + flags + "grid").json()["cells"];
  REQUIRE(cells.size() == 3);
  CHECK(cells[1]["valid_loss"] == deepnet("train" + flags + "run").json()["valid"]["loss"]);
  CHECK(deepnet("sweep --resume --lrs 0.01 --json --save-dir grid").json()["cells"].size() == 4);
}

TEST_CASE("a model of our own keeps its scheme's constants when it loses layers") {
  const WithCheckpoints deepnet;
  deepnet.write("text", "the quick brown fox\n");
  for (const std::string scheme : {"deepnorm", "completep"}) {
    CAPTURE(scheme);
    REQUIRE(deepnet(fmt::format("train --max-update 2 --train-text text --save-dir run --overwrite {} "
                                "--decoder-layers 4 --scheme {}",
                                kDecoder, scheme))
                .status == 0);
    REQUIRE(deepnet("export run fewer --skip-layers 1,3").status == 0);
    CHECK(near(deepnet.loss_of("fewer"), deepnet.loss_of("run --skip-layers 1,3"), 1e-6));
    CHECK_FALSE(near(deepnet.loss_of("fewer"), deepnet.loss_of("run"), 1e-4));
  }
}

}  // namespace deepnet::test
