// Text as people bring it, through train, translate and score.

#include "tools/io/text.hpp"
#include "tests/cli/program.hpp"

namespace deepnet::test {
namespace {

const std::string kLearn = kSmall + " --max-update 120 --lr 1e-2 --warmup-updates 10 --json ";

}  // namespace

TEST_CASE("validation gives the scores of translate | score, on blank, long and decomposed lines too") {
  const Terminal deepnet;
  const std::string sources = "the red cat sits here\ntwo men sing a song\n";
  const std::string targets = "die rote Katze sitzt hier\nzwei Ma\u0308nner singen ein Lied\n";
  std::string long_line;
  while (long_line.size() < 600) long_line += "a ";
  deepnet.write("en", sources);
  deepnet.write("de", targets);
  deepnet.write("valid.en", sources + "\n" + long_line + "\n\u200b\n");
  deepnet.write("valid.de", targets + "hier\nein Lied\n\n");
  const std::string train =
      "train --train-src en --train-tgt de --overwrite --save-dir run --label-smoothing 0" + kLearn;
  for (const std::string name : {"valid.", ""}) {
    const Json valid =
        deepnet(train + (name.empty() ? "" : "--valid-src valid.en --valid-tgt valid.de")).json()["valid"];
    const std::string outputs = deepnet("translate run", deepnet.read(name + "en")).out;
    const Json scores = deepnet(fmt::format("score --json --ref {}de", name), outputs).json();
    for (const char* metric : {"bleu", "chrf", "exact_match"}) CHECK(valid[metric] == scores[metric]);
    CHECK((valid["bleu"] > 0 && valid["bleu"] < 90));
    CHECK(valid["blank_pairs"] == (name.empty() ? 0 : 2));
    CHECK(valid["long_pairs"] == (name.empty() ? 0 : 1));
  }

  // Under a vocabulary that lacks the targets' letters, writing ⁇ is no match.
  REQUIRE(deepnet("export run out --vocabulary pieces").status == 0);
  deepnet.write("ru", "кот\nпесня\n");
  const Outcome unknown =
      deepnet(train + "--train-tgt ru --train-src en --directions a-b,a-c --sentencepiece-model pieces");
  const Json russian = unknown.json()["valid"]["directions"]["a-c"];
  CHECK(
      (russian["loss"] < 0.5 && russian["exact_match"] == 0 && unknown.json()["valid"]["unknown_share"] > 0));
  CHECK(has(unknown.err, "unknown to the vocabulary"));
}

TEST_CASE("score takes several references, and warns of text without spaces") {
  const Terminal deepnet;
  deepnet.write("a", "one two three four\nfive\n");
  deepnet.write("b", "six\nseven eight nine ten\n\n");
  const Json both =
      deepnet("score --json --ref a --ref b", "one two three four\nseven eight nine ten\n").json();
  CHECK((near(both["bleu"], 100, 1e-9) && both["exact_match"] == 1 &&
         has(both["signature"].get<std::string>(), "nrefs:2")));

  const std::string chinese = "我们喜欢这只猫。\n";
  deepnet.write("zh", chinese);
  CHECK(has(deepnet("score --ref zh", chinese).err, "--tokenize zh"));
  const Outcome right = deepnet("score --ref zh --tokenize zh --json", chinese);
  CHECK((near(right.json()["bleu"], 100, 1e-9) && right.err.empty()));
  const std::string train = "train --train-src zh --train-tgt zh --max-update 0" + kSmall;
  CHECK(has(deepnet(train).err, "--valid-tokenize char"));
  CHECK(has(deepnet(train + "--valid-tokenize 13a").err, "use --valid-tokenize zh"));
}

TEST_CASE("translate answers the lines before a bad one, and invents nothing") {
  const Terminal deepnet;
  deepnet.write("tsv", "\"a cat\"\t\"eine Katze\"\n");
  CHECK(has(deepnet("train --train-tsv tsv --max-update 0" + kSmall).err, "--unquote"));
  const Outcome trained = deepnet("train --train-tsv tsv --unquote --save-dir run" + kLearn);
  CHECK((has(trained.err, "a cat → eine Katze") && !has(trained.err, "warning")));

  const Outcome bad = deepnet("translate run", "a cat\n\u200b\na cat\n\xff\na cat\n");
  CHECK((bad.refused(1, "line 4") && bad.out == "eine Katze\n\neine Katze\n"));
}

TEST_CASE("a wide beam copies what greedy search copies") {
  const Terminal deepnet;
  REQUIRE(deepnet("train --task copy --symbols 3 --min-length 1 --max-length 5 --save-dir run" + kLearn +
                  "--max-update 600 --lr 3e-3")
              .status == 0);
  const std::string lines = "2 0 0 1 2\n1 1 0 2\n0 1 2 1 0\n";
  for (const char* beam : {"1", "2", "5"})
    CHECK(deepnet(fmt::format("translate run --beam {}", beam), lines).out == lines);
}

TEST_CASE("the defaults follow the corpus, and what was given stays") {
  const Terminal deepnet;
  const auto chosen_for = [&](int lines, const std::string& flags) {
    std::string text;
    for (int i = 0; i < lines; ++i)
      text += fmt::format("{} and {} or {}\t{} und {} oder {}\n", i, i % 7, i % 9, i % 9, i % 7, i);
    deepnet.write("text", text);
    const Outcome run = deepnet("train --max-update 1 --overwrite --save-dir run --threads 1 " + flags);
    CHECK(run.status == 0);
    CHECK(has(run.err, "training will take about"));
    return run.err.substr(run.err.find("chosen for this corpus:"));
  };
  CHECK(has(chosen_for(300, "--train-tsv text"),
            "--encoder-layers 2 --decoder-layers 2 --dim 64 --ffn-dim 128"));
  CHECK(has(chosen_for(4000, "--train-text text"), "--encoder-layers 0 --decoder-layers 6 --dim 96"));
  CHECK(has(chosen_for(300, "--train-tsv text --heads 3 --tie-embeddings=false"), "--dim 66"));
  CHECK(has(deepnet.read("run/config.toml"), "tie-embeddings = false"));
  CHECK(has(chosen_for(300, "--train-tsv text --dim 30"), "--ffn-dim 60 --heads 3"));
  CHECK_FALSE(has(deepnet("train --max-update 1 --save-dir toy" + kSmall).err, "chosen"));
}

TEST_CASE("a long source is translated whole, and a sample does not depend on the other lines") {
  const Terminal deepnet;
  deepnet.write("tsv", "the cat sits.\tdie Katze sitzt.\ntwo men sing.\tzwei Männer singen.\n");
  REQUIRE(deepnet("train --train-tsv tsv --save-dir run --max-positions 20" + kLearn).status == 0);
  std::vector<std::string> sources;
  std::vector<std::string> targets;
  for (int i = 0; i < 40; ++i) {
    sources.emplace_back(i % 3 == 0 ? "the cat sits." : "two men sing.");
    targets.emplace_back(i % 3 == 0 ? "die Katze sitzt." : "zwei Männer singen.");
  }
  for (const std::string beam : {"1", "3"})
    CHECK(deepnet("translate run --beam " + beam, tools::join(sources, " ")).out ==
          tools::join(targets, " ") + "\n");

  const std::string sample = "translate run --temperature 3 --seed 5";
  const std::string lines = "two men\ntwo men\nthe cat\n";
  const std::string piped = deepnet(sample, lines).out;
  CHECK(deepnet(sample + " --interactive", lines).out == piped);
  CHECK(deepnet(sample, "\n" + lines).out == "\n" + piped);
  CHECK(tools::split(piped, '\n')[0] != tools::split(piped, '\n')[1]);
}

TEST_CASE("a long prompt is written whole, and continued from its end") {
  const Terminal deepnet;
  std::string text;
  for (int i = 0; i < 200; ++i) text += fmt::format("{} ", static_cast<char>('a' + i % 7));
  deepnet.write("text", text);
  for (const std::string positions : {"sinusoidal", "learned"}) {
    REQUIRE(deepnet(fmt::format("train --train-text text --save-dir run --overwrite --max-positions 12 "
                                "--positions {} {} --encoder-layers 0",
                                positions, kLearn))
                .status == 0);
    const std::string prompt = "Ω " + text.substr(0, 2 * 45 - 1);
    CHECK(deepnet("translate run --max-output 20", prompt).out == "Ω " + text.substr(0, 2 * 65 - 1) + "\n");
  }
}

TEST_CASE("a run is probed on its own pairs of every direction, whatever has become of its corpus") {
  const Terminal deepnet;
  deepnet.write("de", "a cat\teine Katze\na dog\tein Hund\n");
  deepnet.write("fr", "a cat\tun chat\na dog\tun chien\n");
  const Json valid =
      deepnet("train --train-tsv de fr --directions en-de,en-fr --save-dir run --max-update 3 --json" +
              kSmall)
          .json()["valid"];
  deepnet.write("de", "something\telse\n");
  std::filesystem::remove(deepnet / "fr");
  const double german = valid["directions"]["en-de"]["loss"];
  const double french = valid["directions"]["en-fr"]["loss"];
  const double loss = deepnet("probe run --json").json()["loss"];
  CHECK(loss > std::min(german, french) + 1e-4);
  CHECK(loss < std::max(german, french) - 1e-4);
}

TEST_CASE("figures of training pairs say so wherever they stand") {
  const Terminal deepnet;
  deepnet.write("tsv", "a cat\teine Katze\n");
  const Outcome run = deepnet("train --train-tsv tsv --max-update 1 --save-dir run" + kSmall);
  CHECK_FALSE(has(run.out + run.err, "validation loss"));
  CHECK(has(deepnet.read("run/metrics.jsonl"), "valid_on_training_pairs"));
  const Outcome sweep =
      deepnet("sweep --train-tsv tsv --max-update 1 --depths 1 --lrs 1e-3 --schemes keel --save-dir grid");
  CHECK(has(sweep.out, "No pairs were held out"));
  CHECK(deepnet.read("grid/sweep.csv").ends_with(",false,\n"));
}

}  // namespace deepnet::test
