// What `train` says of a run that fails, and whether its advice works.

#include "tests/cli/program.hpp"

namespace deepnet::test {

TEST_CASE("divergence is a result, and its weights are kept apart") {
  const Terminal deepnet;
  const std::string run = "train --optimizer sgd --lr 1e30 --warmup-updates 0 --log-first 0 --json" + kSmall;
  const Outcome outcome = deepnet(run + "--save-dir a");
  CHECK(outcome.status == 3);
  const Json diagnosis = outcome.json()["diagnosis"];
  CHECK((outcome.json()["status"] == "diverged" && diagnosis["first_bad_step"] == 2));
  CHECK(diagnosis["first_bad_layer"] == Json{{"stack", "encoder"}, {"layer", 0}});
  CHECK(deepnet(run + "--save-dir b --max-update 1").status == 3);
  CHECK((deepnet.weights_in("a/diverged.safetensors") == deepnet.weights_in("b/diverged.safetensors")));
  CHECK(deepnet("export b out").refused(1, "it diverged before"));
  CHECK(deepnet("translate a/diverged.safetensors", "1 2\n").refused(1, "not a number"));
  CHECK(deepnet("probe a").status == 3);
}

TEST_CASE("a run that diverges keeps its healthy snapshot, and the advice that it prints works") {
  const Terminal deepnet;
  for (const int interval : kSanitized ? std::vector{5} : std::vector{1, 5, 1000}) {
    CAPTURE(interval);
    const Outcome outcome =
        deepnet(fmt::format("train --scheme rezero --dim 32 --ffn-dim 32 --optimizer sgd --lr 3 "
                            "--warmup-updates 100 --max-update 100 "
                            "--save-interval-updates {0} --save-dir 'run {0}'",
                            interval));
    REQUIRE(outcome.status == 3);
    if (interval < 1000) CHECK(deepnet(fmt::format("probe 'run {}' --json", interval)).json()["loss"] < 10);
    const std::size_t advice = outcome.out.rfind(interval < 1000 ? "train --resume" : "train --");
    const Outcome cured =
        deepnet(outcome.out.substr(advice, outcome.out.find('\n', advice) - advice) + " --json");
    CHECK((cured.status == 0 && cured.json()["valid"]["loss"] < 3.3));
  }
}

TEST_CASE("a failed run's command keeps its data and its model, whatever they are called") {
  const Terminal deepnet;
  deepnet.write("it's $(mine)", "a b\tc d\ne f\tg h\n");
  const std::string run = R"x(train --train-tsv "it's \$(mine)" --scheme custom --skip-scale 'sqrt(2*L)')x";
  const Json failed = deepnet(run + " --lr 1e-6 --max-update 3 --json --save-dir a" + kSmall).json();
  const std::string command = failed["diagnosis"]["command"];
  const Json again = deepnet(command.substr(command.find("train")) + " --json --save-dir b").json();
  CHECK((failed["status"] == "stalled" && again["status"] == "trained"));
  CHECK(again["model"] == failed["model"]);
}

TEST_CASE("the advised command repeats the run's settings, for every kind of data") {
  const Terminal deepnet;
  deepnet.write("en", "a red cat\nthe dog runs\ntwo men sing\n");
  deepnet.write("de", "eine rote Katze\nder Hund läuft\nzwei Männer singen\n");
  const std::string brief = " --lr 1e-9 --max-update 1 --warmup-updates 50 --json --overwrite --save-dir ";
  for (const std::string flags :
       {"--train-text en --encoder-layers 0", "--task sort --decoder-layers 0 --min-length 7 --max-length 9",
        "--train-src en --train-tgt de --batch-size 2 --max-tokens 1024 --tie-embeddings --dropout 0.3",
        "--task numbers --optimizer sgd --lr-scheduler cosine --valid-interval 5 --valid-metric chrf"}) {
    CAPTURE(flags);
    const std::string command =
        deepnet(fmt::format("train {} {} {}a", kSmall, flags, brief)).json()["diagnosis"]["command"];
    CHECK(deepnet(command.substr(command.find("train")) + brief + "b").status == 0);
    CHECK(deepnet.read("a/config.toml") == deepnet.read("b/config.toml"));
  }
}

TEST_CASE("the advice does not take a scale's change with t for the work of the rate") {
  const Terminal deepnet;
  const std::string train = "train --max-update 3 --lr 1e-5 --warmup-updates 1 --scheme custom" + kSmall;
  CHECK(has(deepnet(train + "--branch-scale 0.1").out, "in proportion to the first"));
  CHECK(!has(deepnet(train + "--branch-scale t/10").out, "in proportion to the first"));
}

TEST_CASE("the advice is one that can work") {
  const Terminal deepnet;
  const auto diagnosis_of = [&](const std::string& flags) {
    return deepnet("train --json --overwrite --save-dir run" + kSmall + flags).json()["diagnosis"];
  };
  const auto command_of = [&](const std::string& flags) {
    return diagnosis_of(flags)["command"].get<std::string>();
  };
  CHECK(has(command_of("--scheme custom --branch-scale 'min(1,t/100)' --lr 3e-3 --max-update 40"),
            "--lr 0.003 --warmup-updates 50 --max-update 600"));
  CHECK(diagnosis_of("--scheme custom --branch-scale '1/(20-t)'")["causes"] ==
        Json::array({"scheme_not_finite"}));
  for (const std::string length : {"10", "300 --save-interval-updates 5"})
    CHECK(has(command_of("--scheme custom --branch-scale '1/(20-t)' --max-update " + length),
              "--scheme deepnorm-adam"));
  CHECK(has(command_of("--scheme custom --branch-scale 0 --max-update 60"), "--scheme deepnorm-adam"));
  CHECK_FALSE(has(command_of("--dropout 0.9 --max-update 60"), "--dropout"));
}

TEST_CASE("dropout neither hides collapsed tokens nor invents them") {
  const Terminal deepnet;
  const auto diagnosis_of = [&](const std::string& flags) {
    return deepnet(
               "train --json --overwrite --save-dir run --encoder-layers 30 --decoder-layers 1 --dim 16 "
               "--ffn-dim 16 "
               "--batch-size 4 --max-update 3 " +
               flags)
        .json()["diagnosis"];
  };
  for (const std::string dropout : {"0", "0.2"}) {
    const Json found = diagnosis_of("--scheme postnorm --dropout " + dropout);
    CHECK((found["causes"][0] == "collapsed_tokens" && found["first_bad_step"] == 1));
  }
  CHECK(diagnosis_of("--scheme deepnorm --dropout 0.2")["causes"] == Json::array({"too_few_updates"}));
}

TEST_CASE("a run that gets most answers wrong is not headed trained") {
  const Terminal deepnet;
  const Outcome run = deepnet("train --lr 3e-3 --max-update 150 --save-dir run" + kSmall);
  const Json summary = Json::parse(deepnet.read("run/summary.json"));
  REQUIRE(summary["diagnosis"]["verdict"] == "trained");
  REQUIRE(summary["valid"]["exact_match"] < 0.5);
  CHECK(has(run.out, "but only in part"));
  CHECK(has(run.out, "updates: partly learned"));
}

}  // namespace deepnet::test
