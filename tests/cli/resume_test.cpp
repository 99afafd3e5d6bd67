#include "tests/cli/program.hpp"

namespace deepnet::test {
namespace {

const std::string kRun =
    "train --train-tsv tsv --batch-size 3 --update-freq 2 --dropout 0.2 --max-update 200 --log-interval 7 "
    "--valid-interval 25 --average-last 2 --dump tensors --save-interval-updates 10" +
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

  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGKILL}) {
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

TEST_CASE("a run in bf16 resumes to the same bits, and may go on in the other precision") {
  const Terminal deepnet;
  write_corpus(deepnet);
  const auto train = [&](const std::string& folder, const std::string& flags) {
    REQUIRE(deepnet(fmt::format("{}--save-dir {} {}", kRun, folder, flags)).status == 0);
    return Json::parse(deepnet.read(folder + "/summary.json"))["valid"]["loss"].get<double>();
  };
  const auto weights_of = [&](const std::string& folder) {
    return deepnet.read(folder + "/last.safetensors");
  };
  const double rounded = train("whole", "--max-update 20 --precision bf16");
  const double exact = train("exact", "--max-update 20");
  CHECK((rounded != exact && near(rounded, exact, 0.02)));

  train("halves", "--max-update 10 --precision bf16 --threads 1");
  train("halves", "--max-update 20 --resume --threads 3 --recompute 1");
  CHECK((weights_of("halves") == weights_of("whole")));

  train("mixed", "--max-update 10 --precision bf16");
  const double mixed = train("mixed", "--max-update 20 --resume --precision f32");
  CHECK((mixed != rounded && mixed != exact && near(mixed, exact, 0.02)));
  CHECK(has(deepnet.read("mixed/config.toml"), "precision = \"f32\""));
}

TEST_CASE("a kill in the middle of a save, or a full disk, leaves the previous snapshot") {
  const Terminal deepnet;
  REQUIRE(deepnet("train --save-dir run --max-update 1 --log-first 0").status == 0);
  const std::string good = deepnet.read("run/last.safetensors");

  CHECK(deepnet.finish(deepnet.start("train --save-dir run --resume --max-update 2", "", "ulimit -f 1000;"))
            .refused(1, "File too large"));
  CHECK_FALSE(deepnet.exists("run/last.safetensors.partial"));
  std::filesystem::create_symlink("/dev/full", deepnet / "run/last.safetensors.partial");
  CHECK(deepnet("train --save-dir run --resume --max-update 2").refused(1, "No space left"));
  CHECK((deepnet.read("run/last.safetensors") == good));

  // A pipe in the place of the temporary file holds the trainer in the middle of its save.
  REQUIRE(mkfifo((deepnet / "run/last.safetensors.partial").c_str(), 0600) == 0);
  const pid_t child = deepnet.start("train --save-dir run --resume --max-update 2");
  std::ifstream pipe(deepnet / "run/last.safetensors.partial");
  CHECK(pipe.get() != EOF);
  kill(child, SIGKILL);
  CHECK(deepnet.finish(child).status == -SIGKILL);
  CHECK((deepnet.read("run/last.safetensors") == good));
  std::filesystem::remove(deepnet / "run/last.safetensors.partial");
  deepnet.write("run/last.safetensors.partial", good.substr(0, 1000));
  CHECK(deepnet("train --save-dir run --resume --max-update 3").status == 0);
  CHECK(lines_in(deepnet.read("run/metrics.jsonl")) == 3);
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

TEST_CASE("a killed run that resumes to an earlier end has the folder of an unbroken one") {
  const Terminal deepnet;
  const std::string run =
      "train --lr 3e-3 --valid-interval 4 --average-last 2 --save-interval-updates 30" + kSmall;
  REQUIRE(deepnet(run + "--save-dir whole --max-update 31").status == 0);
  REQUIRE(deepnet.interrupt(deepnet.start(run + "--save-dir run"), "run", 45, SIGKILL).status == -SIGKILL);
  CHECK((deepnet.weights_in("run/best.safetensors") != deepnet.weights_in("whole/best.safetensors")));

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
      CHECK((deepnet.weights_in("run/" + name) == deepnet.weights_in("whole/" + name)));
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

}  // namespace deepnet::test
