// The game of cups, loops and tagging, as a user meets them.

#include "tests/cli/program.hpp"
#include "tools/io/text.hpp"
#include "tools/store/logs.hpp"

namespace deepnet::test {
namespace {

const std::string kLooped =
    "train --task cups --scheme postnorm --encoder-layers 1 --decoder-layers 0 --dim 32 --ffn-dim 64 "
    "--window 2 "
    "--positions rotary --spare-loops 2 --max-length 4 --optimizer muon --lr 1e-2 --json ";

/// The answers to a game, worked out by moving the cups.
std::string answers_to(const std::string& game) {
  const std::vector<std::string_view> words = tools::split_words(game);
  std::array<bool, 5> has_ball{};
  has_ball.at(words[0][0] - '0') = true;
  std::vector<std::string> answers;
  for (const std::string_view word : words) {
    std::swap(has_ball.at(word.front() - '0'), has_ball.at(word.back() - '0'));
    answers.push_back(std::to_string(std::ranges::find(has_ball, true) - has_ball.begin()));
  }
  return tools::join(answers, " ");
}

}  // namespace

TEST_CASE("a looped run logs each loop, resumes to the same bits, and plays games of any length") {
  const Terminal deepnet;
  const std::string train = kLooped + "--length-warmup 8 --repetitive-games 0.5 --dropout 0.1 --shards 2 ";
  const Json summary = deepnet(train + "--max-update 12 --save-dir run").json();
  CHECK(answers_to("2 01 24 14") == "2 2 4 1");
  for (const Json& sample : summary["samples"]) CHECK(sample["reference"] == answers_to(sample["source"]));
  CHECK(summary["model"]["loops"] == 6);
  const std::string metrics = deepnet.read("run/metrics.jsonl");
  CHECK(Json::parse(tools::split(metrics, '\n')[0])["tokens"] == 16 * 3);
  CHECK(Json::parse(tools::split(metrics, '\n')[4])["tokens"] == 16 * 4);
  CHECK(Json::parse(tools::split(metrics, '\n')[8])["tokens"] == 16 * 6);
  CHECK(!has(deepnet.read("run/layers.csv"), "\n1,encoder,3,"));
  CHECK(has(deepnet.read("run/layers.csv"), "\n12,encoder,3,"));
  CHECK(deepnet("report run").status == 0);
  CHECK(deepnet("diagnose run").status == 0);

  REQUIRE(deepnet(train + "--max-update 5 --save-dir parts").status == 0);
  REQUIRE(deepnet("train --resume --max-update 12 --threads 1 --recompute 2 --save-dir parts").status == 0);
  CHECK(deepnet.weights_in("parts/last.safetensors") == deepnet.weights_in("run/last.safetensors"));
  CHECK(deepnet.read("parts/layers.csv") == deepnet.read("run/layers.csv"));

  const auto score_of = [&](const std::string& game, const std::string& flags) {
    return deepnet("translate run --json " + flags, game + "\n").json()["translations"][0][0]["score"];
  };
  CHECK(score_of("2 10 42", "") == score_of("2 01 24", "--loops 4"));
  CHECK(score_of("2 01 24", "") != score_of("2 01 24", "--loops 1"));
  std::string game = "3";
  for (int i = 0; i < 20'000; ++i) game += " 34";
  const Outcome shallow = deepnet("translate run --loops 2", game + "\n");
  CHECK(tools::split_words(shallow.out).size() == 20'001);
  CHECK(has(shallow.err, "through 2 swaps at most"));
  CHECK(deepnet("probe run --loops 9 --json").json()["layers"].size() == 9);
  CHECK(deepnet.refuses("translate run --loops 0", 2, "loops"));
  CHECK(deepnet.refuses("reach run --swaps 0", 2, "swaps"));
  CHECK(deepnet.refuses(kLooped + "--loops 1", 2, "must be 2 or more"));
  CHECK(deepnet.refuses("sweep --architecture encoder-only --window 2 --spare-loops 2 --loops 1", 2,
                        "must be 2 or more"));
  CHECK(deepnet.refuses(kLooped + "--decoder-layers 1", 2, "needs decoder-layers 0"));

  REQUIRE(deepnet("export run untied --untie 4").status == 0);
  CHECK(deepnet("translate untied", "2 01 24\n").out == deepnet("translate run", "2 01 24\n").out);
  const Json on = deepnet("train --weights untied --task cups --max-update 1 --json").json()["model"];
  CHECK(on["encoder_layers"] == 4);
  CHECK(on["loops"] == 1);
}

TEST_CASE("a last update of fewer loops is read once its metrics show that it is whole") {
  const Scratch folder;
  folder.write("layers.csv", "step,stack,layer,grad_norm\n1,encoder,0,1\n1,encoder,1,2\n5,encoder,0,3\n");
  folder.write("metrics.jsonl", "{\"step\":4}\n");
  CHECK(tools::read_layer_ends(folder / "").steps == std::vector<Index>{1});
  folder.write("metrics.jsonl", "{\"step\":5}\n");
  CHECK(tools::read_layer_ends(folder / "").depths == std::vector<Index>{2, 1});
}

#ifndef DEEPNET_SANITIZED
TEST_CASE("a trained loop follows the ball one swap a layer, and no further") {
  const Terminal deepnet;
  const Json summary =
      deepnet(kLooped +
              "--batch-size 32 --max-update 700 --length-warmup 400 --lr-scheduler cosine --save-dir run")
          .json();
  CHECK(summary["valid"]["reach"] == 4);
  CHECK(near(summary["diagnosis"]["blind_loss"], std::log(5) * 5 / 6, 0.02));  // only the eos is known
  const Outcome reach = deepnet("reach run --swaps 4 --games 200 --loops 5 --json");
  for (const Json& layer : reach.json()["layers"]) CHECK(layer["reach"] <= layer["depth"]);
  CHECK(reach.json()["reach"] == 4);
  CHECK(reach.json()["layers"][1]["right"][3] < 0.5);
  deepnet.write("reach.json", reach.out);
  CHECK(deepnet("report reach.json --output answers.svg").status == 0);
  CHECK(has(deepnet.read("answers.svg"), "Right answers of reach"));
}

TEST_CASE("the memory estimate is near the peak under loops, and for a scheme that reads earlier layers") {
  const Terminal deepnet;
  for (const std::string flags : {"--layers 1 --loops 150 --recompute off",
                                  "--layers 1 --loops 150 --recompute 1", "--layers 60 --scheme attn-res"}) {
    CAPTURE(flags);
    CHECK(near(deepnet.estimate_over_peak("--max-update 1 " + flags), 1, 0.2));
  }
}
#endif

TEST_CASE("a model with no decoder tags aligned text, and names a pair that is not aligned") {
  const Terminal deepnet;
  const std::string pairs = "the dog barks .\tDET NOUN VERB .\na cat sleeps\tDET NOUN VERB\ndog\tNOUN\n";
  deepnet.write("tsv", pairs);
  const std::string train = "train --train-tsv tsv --decoder-layers 0 --encoder-layers 1 --dim 16 --json ";
  const Json summary =
      deepnet(train + "--max-update 80 --warmup-updates 0 --lr 2e-2 --dropout 0 --save-dir run").json();
  CHECK(summary["valid"]["accuracy"] == 1);
  CHECK(deepnet("translate run", "the cat barks\n\ndog\n").out == "DET NOUN VERB\n\nNOUN\n");
  std::string line = "new。words";
  for (int i = 0; i < 300; ++i) line += " dog .";
  CHECK(tools::split_words(deepnet("translate run", line + "\n").out).size() == 601);
  CHECK(deepnet("train --resume --max-update 81 --save-dir run").status == 0);
  CHECK(deepnet.refuses("reach run", 2, "a run on --task cups"));

  deepnet.write("bad", pairs + "the dog\tDET\n");
  CHECK(deepnet.refuses(train + "--valid-tsv bad", 1,
                        "bad, pair 4: the source 'the dog' has 2 words but its target has 1"));
  CHECK(deepnet.refuses("train --decoder-layers 0 --train-tsv bad", 1, "bad, pair 4"));
}

}  // namespace deepnet::test
