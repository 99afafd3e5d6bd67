#include "tests/cli/program.hpp"

#ifdef DEEPNET_MPIRUN
namespace deepnet::test {
namespace {

// Open MPI keeps memory until the end on purpose, and its launcher is wary of root and of too few cores.
std::string launcher(int ranks) {
  return fmt::format(
      "env ASAN_OPTIONS=detect_leaks=0 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
      "{} --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader --mca mpi_yield_when_idle 1 -n "
      "{}",
      DEEPNET_MPIRUN, ranks);
}

Outcome on_ranks(const Terminal& deepnet, int ranks, const std::string& arguments) {
  return deepnet.finish(deepnet.start(arguments, "", "", launcher(ranks)));
}

/// Every number of a run's layers.csv.
std::vector<double> logged_numbers(const Terminal& deepnet, const std::string& run) {
  std::string text = deepnet.read(run + "/layers.csv");
  std::replace(text.begin(), text.end(), '\n', ',');
  std::istringstream fields(text);
  std::vector<double> numbers;
  for (std::string field; std::getline(fields, field, ',');)
    numbers.push_back(std::strtod(field.c_str(), nullptr));
  return numbers;
}

const std::string kRagged =
    "train --min-length 1 --max-length 20 --dropout 0.1 --clip-norm 1 --lr 1e-2 --warmup-updates 0 "
    "--tie-embeddings" +
    kSmall;

}  // namespace

TEST_CASE("ranks give one process's gradients and updates, with uneven and empty shares") {
  const Terminal deepnet;
  for (const auto& [ranks, flags] : {std::pair(2, "--batch-size 5"), {3, "--batch-size 2 --loops 2"}}) {
    const std::string run =
        fmt::format("{} {} --max-update 4 --overwrite --json --save-dir ", kRagged, flags);
    REQUIRE(deepnet(run + "alone").status == 0);
    CHECK(on_ranks(deepnet, ranks, run + "together").json()["updates"] == 4);
    CHECK(distance(logged_numbers(deepnet, "together"), logged_numbers(deepnet, "alone")) < 1e-3);
  }
}

TEST_CASE("a snapshot resumes on another number of ranks, also under Muon and with a scale that has t") {
  const Terminal deepnet;
  for (const std::string flags :
       {"",
        "--optimizer muon --scheme custom --branch-scale 0.2+t/4 --positions learned --max-positions 30"}) {
    CAPTURE(flags);
    const std::string train = kRagged + flags + " --overwrite";
    REQUIRE(deepnet(train + " --save-dir alone --max-update 6").status == 0);
    CHECK(on_ranks(deepnet, 3, train + " --save-dir moved --max-update 2").status == 0);
    CHECK(on_ranks(deepnet, 2, "train --resume --save-dir moved --max-update 4").status == 0);
    CHECK(deepnet("train --resume --save-dir moved --max-update 6").status == 0);
    CHECK(distance(logged_numbers(deepnet, "moved"), logged_numbers(deepnet, "alone")) < 1e-3);
  }
}

TEST_CASE("one rank's failure ends them all, and leaves a good snapshot") {
  const Terminal deepnet;
  const Outcome refused = on_ranks(deepnet, 2, "train --train-tsv missing");
  CHECK((refused.status != 0 && has(refused.err, "cannot read missing")));

  deepnet.write("note", "echo $$ > pid$OMPI_COMM_WORLD_RANK; exec \"$@\"\n");
  const pid_t job = deepnet.start(kRagged + "--save-dir run --max-update 1000000 --save-interval-updates 1",
                                  "", "", launcher(2) + " sh note");
  REQUIRE(Terminal::await([&] { return deepnet.exists("run/last.safetensors"); }));
  kill(std::stoi(deepnet.read("pid1")), SIGKILL);
  CHECK(deepnet.finish(job).status != 0);
  CHECK(deepnet("translate run", "1 2\n").status == 0);
}

TEST_CASE("other commands run on rank 0 alone, and --no-mpi opts out of a launcher") {
  const Terminal deepnet;
  CHECK(lines_in(on_ranks(deepnet, 2, "probe --json" + kSmall).out) == 1);
  CHECK(lines_in(on_ranks(deepnet, 2, "schemes --json --no-mpi").out) == 2);
  const std::string train = "train --max-update 1" + kSmall;
  CHECK(deepnet.finish(deepnet.start(train + "--no-mpi", "", "", "env SLURM_STEP_NUM_TASKS=4")).status == 0);
  CHECK(deepnet.finish(deepnet.start(train, "", "", "env SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1")).status ==
        0);
}

TEST_CASE("ranks share out a sweep's cells") {
  const Terminal deepnet;
  const std::string sweep = "sweep --depths 1,2 --lrs 1e-3 --dim 16 --max-update 5 --json --save-dir ";
  const Json alone = deepnet(sweep + "alone").json();
  const Outcome together = on_ranks(deepnet, 3, sweep + "together");
  CHECK(together.json()["settings"] == alone["settings"]);
  CHECK(lines_in(together.err) == 6);
}

}  // namespace deepnet::test
#endif
