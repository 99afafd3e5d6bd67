// No command destroys a file that it should not.

#include <set>

#include "tests/cli/program.hpp"

namespace deepnet::test {
namespace {

const std::string kTrain = "train --max-update 2 --valid-interval 1" + kSmall;

}  // namespace

TEST_CASE(
    "an output replaces an empty file or its own kind, another with --overwrite, and never a snapshot") {
  const Terminal deepnet;
  REQUIRE(deepnet(kTrain + "--save-dir a").status == 0);
  REQUIRE(deepnet(kTrain + "--save-dir b").status == 0);
  std::filesystem::create_symlink("b/last.safetensors", deepnet / "link");
  for (const std::string command :
       {"probe a --save-gradients ", "probe a --save-logits ", "export a ", "export a weights --vocabulary ",
        "report a --output ", "verify --scheme keel --depths 1,2 --seeds 1 --output "}) {
    CAPTURE(command);
    for (const char* snapshot : {"a/best.safetensors", "b/last.safetensors", "link"})
      CHECK(deepnet.refuses(command + snapshot + " --overwrite", 2, "destroy a snapshot"));
    CHECK(deepnet.refuses(command + "missing/out", 1, "cannot write missing/out"));
    deepnet.write("out", "a\tcorpus\n");
    CHECK(deepnet.refuses(command + "out", 2, "add --overwrite"));
    CHECK(deepnet(command + "out --overwrite").status == 0);
    CHECK(deepnet(command + "out").status == 0);
    CHECK(deepnet.refuses(command + "out --overwrite=false", 2, "overwrite is false"));
    deepnet.write("out", "");
    CHECK((deepnet(command + "out").status == 0 && !deepnet.read("out").empty()));
  }
  CHECK(deepnet.refuses("report a --output f.png", 2, "end it in .html"));
  CHECK(deepnet.refuses("export a f.onnx", 2, "end it in .safetensors"));
  CHECK(deepnet.refuses("export a x --vocabulary ./x", 2, "another output"));
  CHECK(deepnet.refuses("export weights weights --overwrite", 2, "an input"));
  CHECK(deepnet.refuses("report a --output a/layers.csv --overwrite", 2, "an input"));
}

TEST_CASE("a run leaves others' files in its folder alone") {
  const Terminal deepnet;
  std::filesystem::create_directory(deepnet / "exp");
  const std::string own = "# mine\nlr = 1e-3\n";
  deepnet.write("exp/config.toml", own);
  CHECK(deepnet(kTrain + "--config exp/config.toml --save-dir exp").status == 0);
  CHECK(deepnet("train --resume --save-dir exp --max-update 3 --json").json()["model"]["dim"] == 16);
  CHECK(deepnet(kTrain + "--save-dir exp --overwrite").status == 0);
  CHECK(deepnet.read("exp/config.toml") == own);
  for (const char* name :
       {"summary.json", "metrics.jsonl", "layers.csv", "best.safetensors", "update-7.safetensors"}) {
    deepnet.write(std::string("exp/") + name, "{\"mine\": 1}\n");
    CHECK(deepnet.refuses(kTrain + "--save-dir exp --overwrite", 2, name));
    std::filesystem::remove(deepnet / "exp/" + name);
  }
}

TEST_CASE("an overwritten run's weights stay until the new run has healthy ones") {
  const Terminal deepnet;
  REQUIRE(deepnet(kTrain + "--save-dir r").status == 0);
  const std::string before = deepnet.read("r/last.safetensors");
  const std::string again = "train --weights r/last.safetensors --save-dir r --overwrite ";
  CHECK(deepnet.interrupt(deepnet.start(again), "r", 5, SIGKILL).status == -SIGKILL);
  CHECK(deepnet(again + "--optimizer sgd --lr 1e30 --valid-interval 1").status == 3);
  CHECK(deepnet(again + "--no-snapshots --max-update 1").status == 0);
  CHECK((deepnet.read("r/last.safetensors") == before));
  CHECK(deepnet("translate r", "1\n").refused(1, "was overwritten"));

  CHECK(deepnet(again + "--max-update 1").status == 0);
  CHECK((deepnet.read("r/last.safetensors") != before));
  CHECK((deepnet.weights_in("r/best.safetensors") == deepnet.weights_in("r/last.safetensors")));
}

TEST_CASE(
    "whatever is done to a run in whatever order, its last healthy weights load, and users' files stay") {
  const Terminal deepnet;
  const std::string settings =
      " --save-dir run --optimizer sgd --valid-interval 2 --average-last 2 --save-interval-updates 3" +
      kSmall;
  const std::array<std::string, 5> targets{"run/last.safetensors", "run/best.safetensors", "run/config.toml",
                                           "run/summary.json", "out"};
  REQUIRE(deepnet("train --max-update 3" + settings).status == 0);
  Draws draws{Key(1)};
  std::map<int, Index> statuses;
  std::map<std::string, std::string> users_files;
  for (int turn = 0; turn < (kSanitized ? 20 : 60); ++turn) {
    const std::string before = deepnet.read("run/last.safetensors");
    if (turn % 6 == 0) {  // a user keeps a copy, under one of our names
      const std::string name =
          std::array{"best", "average", "update-4", "update-1000", "diverged"}.at(draws.below(5));
      deepnet.write("run/" + name + ".safetensors", users_files["run/" + name + ".safetensors"] = before);
    }
    const std::array<std::string, 4> starts{"", " --resume", " --overwrite",
                                            " --overwrite --weights run/last.safetensors"};
    const std::string& start = starts[draws.below(length(starts))];
    const std::string train = fmt::format("train{}{}", start, settings);
    const std::string target =
        targets[draws.below(length(targets))] + (draws.below(2) == 0 ? " --overwrite" : "");
    const Index updates =
        1 + draws.below(7) + (start == " --resume" ? lines_in(deepnet.read("run/metrics.jsonl")) : 0);
    const Index action = draws.below(7);
    CAPTURE(turn, action, train, target);

    Outcome outcome;
    if (action == 0) outcome = deepnet(fmt::format("{} --lr 0.1 --max-update {}", train, updates));
    if (action == 1) outcome = deepnet(train + " --lr 1e30 --max-update 100000");
    if (action == 2) outcome = deepnet("export run " + target);
    if (action == 3) outcome = deepnet("report run --output " + target);
    if (action >= 4) {
      const int signal = std::array{SIGKILL, SIGKILL, SIGINT, SIGTERM, SIGHUP}[draws.below(5)];
      const pid_t child = deepnet.start(train + " --lr 0.1 --max-update 100000");
      // Some way into the run, and so now and then in the middle of a save.
      const std::string awaited = fmt::format("update {}: validation", (updates + 1) / 2 * 2);
      CHECK(Terminal::await(
          [&] { return has(deepnet.read("stderr"), awaited) || has(deepnet.read("stderr"), "deepnet: "); }));
      std::this_thread::sleep_for(std::chrono::microseconds(draws.below(3000)));
      kill(child, signal);
      outcome = deepnet.finish(child);
    }
    ++statuses[outcome.status];
    const bool may_have_saved = !start.empty() && (action == 0 || action >= 4);
    if (!may_have_saved) CHECK((deepnet.read("run/last.safetensors") == before));
    if (start == " --resume" && action != 2 && action != 3) CHECK(outcome.status != 1);
    CHECK(deepnet("probe run/last.safetensors --batch-size 4 --skip-blocks 0 --json").json()["loss"] < 6);
    CHECK(deepnet("translate run", "1 2\n").status == 0);
    for (const auto& [name, bytes] : users_files) REQUIRE((deepnet.read(name) == bytes));
  }
  for (const int status : {0, 1, 2, 3, -SIGKILL}) CHECK(statuses[status] > 0);
}

TEST_CASE("of two writers at once, each run gets a folder and one export stands whole") {
  const Terminal deepnet;
  const auto both = [&](const std::string& first, const std::string& second) {
    const pid_t child = deepnet.start(first);
    CHECK(deepnet.finish(deepnet.start(second)).status == 0);
    CHECK(deepnet.finish(child).status == 0);
  };
  both(kTrain, kTrain + "--seed 2 --symbols 9");
  std::set<std::size_t> files;
  std::set<std::map<std::string, std::size_t>> folders;
  const std::array<std::string, 2> exports{"export runs/deepnorm-2+2 ", "export runs/deepnorm-2+2-2 "};
  for (const std::string& command : exports) {
    REQUIRE(deepnet(command + "file").status == 0);
    REQUIRE(deepnet(command + "folder --format transformers").status == 0);
    deepnet.write("folder/README.md", "mine");
    files.insert(deepnet.disk()["file"]);
    folders.insert(deepnet.disk("folder"));
  }
  REQUIRE(folders.size() == 2);
  for (int turn = 0; turn < (kSanitized ? 2 : 10); ++turn) {
    both(exports[0] + "file", exports[1] + "file");
    both(exports[0] + "folder --format transformers", exports[1] + "folder --format transformers");
    CHECK(files.contains(deepnet.disk()["file"]));
    CHECK(folders.contains(deepnet.disk("folder")));
  }
}

TEST_CASE("an exported folder is all old or all new") {
  const Terminal deepnet;
  const std::string llama = "--encoder-layers 0 --scheme prenorm-rms --positions rotary --activation swiglu ";
  REQUIRE(deepnet(kTrain + llama + "--save-dir a").status == 0);
  REQUIRE(deepnet(kTrain + "--save-dir b --symbols 3000 --dim 2").status == 0);
  REQUIRE(deepnet("export a out --format transformers --vocabulary out/words").status == 0);
  CHECK(deepnet.exists("out/tokenizer.model"));
  CHECK(deepnet.read("out/words").starts_with("0\n1\n"));
  const auto before = deepnet.disk();
  CHECK(deepnet.finish(deepnet.start("export b out --format transformers", "", "ulimit -f 80;"))
            .refused(1, "write out/"));
  CHECK(deepnet.disk() == before);

  for (const bool has_subfolder : {false, true}) {
    if (has_subfolder) std::filesystem::create_directory(deepnet / "out/.git");
    REQUIRE(deepnet("export a out --format transformers").status == 0);
    REQUIRE(deepnet("export b out --format transformers").status == 0);
    CHECK(has(deepnet.read("out/config.json"), "marian"));
    CHECK(deepnet.disk("out").size() ==
          (has_subfolder ? 7 : 6));  // with the words, and without the Llama's pieces
  }
}

TEST_CASE("nothing that is made to be shared holds a path, and no name steers the terminal") {
  const Terminal deepnet;
  std::filesystem::create_directories(deepnet / "secret");
  deepnet.write("secret/it's.tsv", "a \u202ecat\teine Katze\n");
  const std::string run = "'secret/new\nline'";
  const Outcome trained = deepnet(kTrain + "--train-tsv \"secret/it's.tsv\" --save-dir " + run);
  CHECK_FALSE(has(trained.out + trained.err, "new\nline"));
  CHECK_FALSE(has(trained.out + trained.err, "\u202e"));
  const Json resumed = deepnet("train --resume --max-update 3 --json --save-dir " + run).json();
  REQUIRE(has(resumed["diagnosis"]["command"].get<std::string>(), "/secret/"));
  CHECK(resumed["samples"][0]["source"] == "a \u202ecat");

  REQUIRE(deepnet("export " + run + " out").status == 0);
  REQUIRE(deepnet("report " + run).status == 0);
  for (const char* name : {"out", "report.html", "secret/new\nline/best.safetensors"}) {
    CAPTURE(name);
    CHECK_FALSE(has(deepnet.read(name), "secret"));
    CHECK_FALSE(has(deepnet.read(name), "deepnet test"));
  }
  CHECK(has(deepnet.read("report.html"), R"(--train-tsv 'it'\\''s.tsv')"));
  CHECK(deepnet("translate out", "a cat\n").status == 0);
  CHECK(deepnet("probe out").status == 0);
}

TEST_CASE("a probe of any length can be drawn") {
  const Terminal deepnet;
  deepnet.write("probe.json", std::string(17 << 20, ' ') + deepnet("probe --json" + kSmall).out);
  CHECK(deepnet("report probe.json").status == 0);
}

}  // namespace deepnet::test
