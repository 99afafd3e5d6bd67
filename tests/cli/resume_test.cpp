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

  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    CAPTURE(signal);
    const std::string folder = "run" + std::to_string(signal);
    const pid_t child = deepnet.start(fmt::format("{}--save-dir {}", kRun, folder));
    CHECK(Terminal::await([&] {  // it runs only in short bursts, so that it cannot finish while we look
      kill(child, SIGCONT);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      kill(child, SIGSTOP);
      return lines_in(deepnet.read(folder + "/metrics.jsonl")) >= 27;
    }));
    kill(child, signal);
    kill(child, SIGCONT);
    CHECK(deepnet.finish(child).status == (signal == SIGKILL ? -SIGKILL : 128 + signal));
    if (signal != SIGKILL)
      CHECK(Json::parse(deepnet.read(folder + "/summary.json"))["status"] == "interrupted");
    CHECK(deepnet("report " + folder).status == 0);
    CHECK(deepnet("train --resume --threads 3 --recompute 1 --save-dir " + folder).status == 0);
    CHECK((record_of(deepnet, folder) == record_of(deepnet, "whole")));
  }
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

}  // namespace deepnet::test
