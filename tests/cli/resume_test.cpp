#include "tests/cli/program.hpp"
#include "tools/io/text.hpp"

namespace deepnet::test {
namespace {

const std::string kRun =
    "train --train-tsv tsv --batch-size 3 --update-freq 2 --dropout 0.2 --max-update 200 --log-interval 7 "
    "--valid-interval 25 --average-last 2 --dump tensors --save-interval-updates 10 "
    "--lr 5e-4 --lr-scheduler constant" +
    kSmall;

void write_corpus(const Terminal& deepnet) {
  std::string text;
  for (int i = 0; i < 20; ++i) text += fmt::format("{} and {}\t{} und {}\n", i, i * i, i * i, i);
  deepnet.write("tsv", text);
}

/// The logs without their timings, and the snapshots.
std::string record_of(const Terminal& deepnet, const std::string& run) {
  std::string all;
  std::istringstream metrics(deepnet.read(run + "/metrics.jsonl"));
  for (std::string line; std::getline(metrics, line);) all += line.substr(0, line.find("\"seconds\""));
  for (const char* name : {"layers.csv", "sublayers.csv", "tensors.csv", "last.safetensors",
                           "best.safetensors", "average.safetensors"}) {
    all += deepnet.read(run + "/" + name);
  }
  return all;
}

}  // namespace

TEST_CASE("a stopped run resumes to the same bits, with other threads and recomputation") {
  const Terminal deepnet;
  write_corpus(deepnet);
  REQUIRE(deepnet(kRun + "--save-dir whole").status == 0);

  for (const int signal :
       kSanitized ? std::vector{SIGINT, SIGKILL} : std::vector{SIGINT, SIGTERM, SIGHUP, SIGKILL}) {
    CAPTURE(signal);
    const std::string folder = "run" + std::to_string(signal);
    const pid_t child = deepnet.start(fmt::format("{}--save-dir {}", kRun, folder));
    CHECK(deepnet.interrupt(child, folder, 27, signal).status ==
          (signal == SIGKILL ? -SIGKILL : 128 + signal));
    if (signal != SIGKILL)
      CHECK(Json::parse(deepnet.read(folder + "/summary.json"))["status"] == "interrupted");
    CHECK(deepnet("report " + folder).status == 0);
    CHECK(deepnet("train --resume --threads 3 --recompute 1 --save-dir " + folder).status == 0);
    CHECK((record_of(deepnet, folder) == record_of(deepnet, "whole")));
  }
}

TEST_CASE("Muon, several streams, the later blocks and a scale with t all resume to the same bits") {
  const Terminal deepnet;
  write_corpus(deepnet);
  for (const std::string flags :
       {"--scheme mhc --optimizer muon --positions rotary --activation swiglu --kv-heads 1 --no-biases",
        "--scheme resi-dual --positions learned --max-positions 20", "--scheme custom --branch-scale t/30"}) {
    CAPTURE(flags);
    const std::string train = fmt::format("{} {} --valid-interval 4 --overwrite", kRun, flags);
    REQUIRE(deepnet(train + " --max-update 12 --save-dir whole").status == 0);
    REQUIRE(deepnet(train + " --max-update 7 --save-dir parts").status == 0);
    REQUIRE(deepnet("train --resume --max-update 12 --threads 3 --recompute 1 --save-dir parts").status == 0);
    CHECK((record_of(deepnet, "parts") == record_of(deepnet, "whole")));
    // Those who read a snapshot have the t of its training.
    const double validated = Json::parse(deepnet.read("parts/summary.json"))["valid"]["loss"];
    CHECK(near(deepnet("probe parts/last.safetensors --json").json()["loss"], validated, 1e-4));
  }
}

TEST_CASE("a run in bf16 or i16 resumes to the same bits, and may go on in another precision") {
  const std::string rounding = GENERATE(" --precision bf16", " --precision i16 --products tiles");
  const Terminal deepnet;
  write_corpus(deepnet);
  const auto train = [&](const std::string& folder, const std::string& flags) {
    REQUIRE(deepnet(fmt::format("{}--save-dir {} {}", kRun, folder, flags)).status == 0);
    return Json::parse(deepnet.read(folder + "/summary.json"))["valid"]["loss"].get<double>();
  };
  const auto weights_of = [&](const std::string& folder) {
    return deepnet.read(folder + "/last.safetensors");
  };
  const double rounded = train("whole", "--max-update 20" + rounding);
  const double exact = train("exact", "--max-update 20");
  CHECK((rounded != exact && near(rounded, exact, 0.02)));

  train("halves", "--max-update 10 --threads 1" + rounding);
  train("halves", "--max-update 20 --resume --threads 3 --recompute 1");
  CHECK((weights_of("halves") == weights_of("whole")));

  train("mixed", "--max-update 10" + rounding);
  const double mixed = train("mixed", "--max-update 20 --resume --precision f32");
  CHECK((mixed != rounded && mixed != exact && near(mixed, exact, 0.02)));
  CHECK(has(deepnet.read("mixed/config.toml"), "precision = \"f32\""));
}

TEST_CASE("a kill in the middle of a save, or a full disk, leaves the previous snapshot") {
  const Terminal deepnet;
  REQUIRE(deepnet("train --save-dir run --encoder-layers 2 --decoder-layers 2 --max-update 1 --log-first 0")
              .status == 0);
  const std::string good = deepnet.read("run/last.safetensors");

  CHECK(deepnet.finish(deepnet.start("train --save-dir run --resume --max-update 2", "", "ulimit -f 1000;"))
            .refused(1, "File too large"));
  CHECK((deepnet.read("run/last.safetensors") == good));
  const auto is_saving = [&] {
    return std::ranges::any_of(std::filesystem::directory_iterator(deepnet / "run"), [](const auto& entry) {
      std::error_code renamed;
      return entry.path().extension() == ".partial" && entry.file_size(renamed) > 100'000 && !renamed;
    });
  };
  CHECK_FALSE(is_saving());

  const pid_t child =
      deepnet.start("train --save-dir run --resume --max-update 100000 --save-interval-updates 1");
  CHECK(Terminal::pause_when(child, is_saving));
  kill(child, SIGKILL);
  CHECK(deepnet.finish(child).status == -SIGKILL);
  const Index updates = lines_in(deepnet.read("run/metrics.jsonl")) + 1;
  CHECK(deepnet(fmt::format("train --save-dir run --resume --max-update {}", updates)).status == 0);
  CHECK(lines_in(deepnet.read("run/metrics.jsonl")) == updates);
  CHECK_FALSE(is_saving());
}

TEST_CASE("resuming says what has changed, and never starts afresh over a damaged or missing snapshot") {
  const Terminal deepnet;
  write_corpus(deepnet);
  REQUIRE(deepnet(kRun + "--save-dir run --max-update 3").status == 0);
  const std::string logs = deepnet.read("run/layers.csv");
  const std::string resume = "train --resume --save-dir run ";
  CHECK(
      deepnet(resume + "--dim 32 --seed 4").refused(1, "dim was 16 and is now 32; seed was 1 and is now 4"));
  CHECK(deepnet("train --resume --save-dir other").refused(1, "no run to resume"));
  deepnet.write("moved", deepnet.read("tsv"));
  deepnet.write("tsv", deepnet.read("tsv") + "1\t2\n");
  CHECK(deepnet(resume).refused(1, "training data has changed"));
  CHECK(deepnet(resume + "--train-tsv moved").status == 0);

  std::string snapshot = deepnet.read("run/last.safetensors");
  snapshot[snapshot.size() / 2] ^= 1;
  deepnet.write("run/last.safetensors", snapshot);
  CHECK(deepnet(resume).refused(1, "checksum"));
  deepnet.write("run/last.safetensors", snapshot.substr(0, snapshot.size() / 2));
  CHECK(deepnet(resume).refused(1, "cut short"));
  std::filesystem::remove(deepnet / "run/last.safetensors");
  CHECK(deepnet(resume).refused(1, "missing"));
  CHECK(deepnet.read("run/layers.csv") == logs);
}

TEST_CASE("a killed run that resumes to an earlier end has the folder of an unbroken one, and its own best") {
  const Terminal deepnet;
  const std::string run =
      "train --lr 3e-3 --valid-interval 4 --average-last 2 --save-interval-updates 30" + kSmall;
  REQUIRE(deepnet(run + "--save-dir whole --max-update 31").status == 0);
  REQUIRE(deepnet.interrupt(deepnet.start(run + "--save-dir run"), "run", 45, SIGKILL).status == -SIGKILL);
  const std::string best = deepnet.weights_in("run/best.safetensors");
  CHECK((best != deepnet.weights_in("whole/best.safetensors")));

  // Without last it is refused, and best serves for translation.
  std::filesystem::rename(deepnet / "run/last.safetensors", deepnet / "moved");
  CHECK(deepnet.refuses("train --resume --save-dir run", 1, "last.safetensors is missing"));
  CHECK(deepnet("translate run", "1 2\n").status == 0);
  std::filesystem::rename(deepnet / "moved", deepnet / "run/last.safetensors");

  REQUIRE(deepnet("train --resume --save-dir run --max-update 31").status == 0);
  for (const auto& [name, hash] : deepnet.disk("run")) CHECK(deepnet.exists("whole/" + name));
  for (const auto& [name, hash] : deepnet.disk("whole")) {
    CAPTURE(name);
    if (name.ends_with(".safetensors"))
      CHECK((deepnet.weights_in("run/" + name) ==
             (name == "best.safetensors" ? best : deepnet.weights_in("whole/" + name))));
  }
  CHECK(deepnet.read("run/layers.csv") == deepnet.read("whole/layers.csv"));
}

TEST_CASE("a run outlives its listener, saves on Ctrl-C all the same, and ignores SIGHUP under nohup") {
  const Terminal deepnet;
  REQUIRE(mkfifo((deepnet / "pipe").c_str(), 0600) == 0);
  const pid_t child = deepnet.start(
      "train --save-dir run --valid-interval 1 --max-update 100000 >pipe 2>&1" + kSmall, "", "trap '' HUP;");
  CHECK(std::ifstream(deepnet / "pipe").get() != EOF);
  const Index updates = lines_in(deepnet.read("run/metrics.jsonl"));
  CHECK(Terminal::await([&] { return lines_in(deepnet.read("run/metrics.jsonl")) > updates + 2; }));
  kill(child, SIGHUP);
  CHECK(deepnet.interrupt(child, "run", lines_in(deepnet.read("run/metrics.jsonl")) + 3, SIGINT).status ==
        130);
  CHECK(Json::parse(deepnet.read("run/summary.json"))["last_snapshot_update"] ==
        lines_in(deepnet.read("run/metrics.jsonl")));
}

TEST_CASE("a run reads what it wrote, whatever its corpus is called") {
  const Terminal deepnet;
  std::filesystem::create_directories(deepnet / "far/away");
  std::filesystem::create_directory_symlink("far/away", deepnet / "link");
  for (const std::string name : {"del\x7f", "caf\xe9 100%41", "link/../pairs"}) {
    deepnet.write(name, "a\tb\n");
    REQUIRE(deepnet(fmt::format("train --train-tsv '{}' --max-update 1 --save-dir run --overwrite {}", name,
                                kSmall))
                .status == 0);
    CHECK(deepnet("train --resume --save-dir run --max-update 2").status == 0);
  }
  const std::string large = "--batch-size 400000 --max-tokens 64";  // stored in full, and never filled
  REQUIRE(deepnet("train --max-update 0 --save-dir large " + large + kSmall).status == 0);
  CHECK(deepnet("translate large", "1\n").status == 0);
}

TEST_CASE("each start has a new event file, which holds the run's events once") {
  const Terminal deepnet;
  const auto event_files = [&] {
    auto files = deepnet.disk("run");
    std::erase_if(files, [&](const auto& file) {
      return !has(file.first, "tfevents") || deepnet.read("run/" + file.first).empty();
    });
    return files;
  };
  REQUIRE(deepnet("train --tensorboard --max-update 2 --save-dir run" + kSmall).status == 0);
  const std::string first = event_files().begin()->first;
  const std::string events = deepnet.read("run/" + first);
  REQUIRE(deepnet("train --resume --max-update 3 --save-dir run").status == 0);
  CHECK(
      (event_files().size() == 1 && event_files().begin()->first > first && deepnet.exists("run/" + first)));
  CHECK(has(deepnet.read("run/" + event_files().begin()->first), events));
}

TEST_CASE("no resume loses the best weights that were validated") {
  const Terminal deepnet;
  const double good =
      deepnet("train --lr 1e-2 --max-update 150 --save-dir r --json" + kSmall).json()["valid"]["loss"];
  const std::string weights = deepnet.weights_in("r/last.safetensors");
  const auto is_in_use = [&] {
    return deepnet("export r out").status == 0 && deepnet.weights_in("out") == weights;
  };
  const std::string ruin = "train --resume --save-dir r --json --lr 0.3 --max-update ";
  SECTION("when it ends") {
    const Json summary = deepnet(ruin + "170").json();
    CHECK(summary["valid"]["loss"] > good + 0.5);
    CHECK(summary["valid_best"]["loss"] == good);
    CHECK(is_in_use());
  }
  SECTION("when it is interrupted, in a folder as format 2 left it") {
    for (const char* name : {"r/best.safetensors", "r/snapshots.json"})
      std::filesystem::remove(deepnet / name);
    CHECK(deepnet.interrupt(deepnet.start(ruin + "100000"), "r", 170, SIGTERM).status == 128 + SIGTERM);
    CHECK(is_in_use());
  }
  SECTION("and none goes on without saving") {
    CHECK(deepnet.refuses(ruin + "170 --no-snapshots", 2, "no-snapshots"));
  }
}

TEST_CASE("a run's files keep their modes, and its config may be edited") {
  const Terminal deepnet;
  REQUIRE(deepnet("train --max-update 2 --save-dir r" + kSmall).status == 0);
  const std::array kPrivate{"r/last.safetensors", "r/best.safetensors", "r/summary.json", "r/config.toml"};
  const std::string config = deepnet.read("r/config.toml");
  deepnet.write("r/config.toml",
                "\ufeff# mine\r\n" + tools::replace_all(config, "max-update = 2", "max-update = 4"));
  for (const char* name : kPrivate) chmod((deepnet / name).c_str(), 0600);
  CHECK(deepnet("train --resume --save-dir r --json").json()["updates"] == 4);
  for (const char* name : kPrivate) CHECK(permissions_of(deepnet / name) == std::filesystem::perms{0600});
  deepnet.write("r/config.toml", "# mine\n" + config + "lr 3\n");
  CHECK(deepnet.refuses("train --resume --save-dir r", 1, "not TOML"));

  REQUIRE(deepnet("sweep --max-update 1 --depths 1 --lrs 1e-3 --schemes keel --save-dir grid").status == 0);
  deepnet.write("grid/sweep.toml", "# mine\n" + deepnet.read("grid/sweep.toml"));
  CHECK(deepnet("sweep --resume --save-dir grid --lrs 2e-3 --json").json()["cells"].size() == 2);
}

}  // namespace deepnet::test
