// Text as people bring it, through train, translate and score.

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
  const std::string train = "train --train-src en --train-tgt de --overwrite --save-dir run" + kLearn;
  for (const std::string name : {"valid.", ""}) {
    const Json valid =
        deepnet(train + (name.empty() ? "" : "--valid-src valid.en --valid-tgt valid.de")).json()["valid"];
    const std::string outputs = deepnet("translate run", deepnet.read(name + "en")).out;
    const Json scores = deepnet(fmt::format("score --json --ref {}de", name), outputs).json();
    for (const char* metric : {"bleu", "chrf", "exact_match"}) CHECK(valid[metric] == scores[metric]);
    CHECK((valid["bleu"] > 10 && valid["bleu"] < 90));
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
  CHECK(
      has(deepnet("train --train-src zh --train-tgt zh --max-update 0" + kSmall).err, "--valid-tokenize zh"));
}

TEST_CASE("translate answers the lines before a bad one, crops between letters, and invents nothing") {
  const Terminal deepnet;
  deepnet.write("tsv", "\"a cat\"\t\"eine Katze\"\n");
  CHECK(has(deepnet("train --train-tsv tsv --max-update 0" + kSmall).err, "--unquote"));
  const Outcome trained = deepnet("train --train-tsv tsv --unquote --save-dir run" + kLearn);
  CHECK((has(trained.err, "a cat → eine Katze") && !has(trained.err, "warning")));

  const Outcome bad = deepnet("translate run", "a cat\n\u200b\na cat\n\xff\na cat\n");
  CHECK((bad.refused(1, "line 4") && bad.out == "eine Katze\n\neine Katze\n"));
  std::string cats;
  for (int i = 0; i < 6000; ++i) cats += "猫";
  const Outcome cropped = deepnet("translate run", cats + "\na cat\n");
  CHECK((cropped.status == 0 && lines_in(cropped.out) == 2 && has(cropped.err, "line 1 is over")));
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

}  // namespace deepnet::test
