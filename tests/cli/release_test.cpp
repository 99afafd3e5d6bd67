// What was released keeps working: its flags, and what it stored.

#include "tests/cli/program.hpp"

namespace deepnet::test {
namespace {

void copy_fixture(const Terminal& deepnet, const std::string& name) {
  std::filesystem::copy(fixture(name), deepnet / "", std::filesystem::copy_options::recursive);
}

}  // namespace

TEST_CASE("every released flag is still there, and takes what it took") {
  const Terminal deepnet;
  Index flags = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(DEEPNET_RELEASES)) {
    if (entry.path().parent_path().filename() != "flags") continue;
    const std::string command = entry.path().stem();
    const std::string help = deepnet(command + " --help").out;
    std::ifstream list(entry.path());
    for (std::string flag; std::getline(list, flag); ++flags) {
      CAPTURE(command, flag);
      const bool now_a_list = flag.ends_with(" TEXT") && has(help, flag.substr(0, flag.size() - 4) + "FILE");
      CHECK((has(help, flag + " ") || has(help, flag + "=") || has(help, flag + "\n") || now_a_list));
    }
  }
  CHECK(flags >= 272);
}

// The figures are those of unbroken runs of the release that wrote the fixtures.
TEST_CASE("runs and sweeps of format 1 resume under the rules that they were read by") {
  const Terminal deepnet;
  copy_fixture(deepnet, "v1/quoted");
  const std::string resume = "train --resume --json --train-tsv train.tsv ";
  CHECK(deepnet(resume + "--save-dir run --valid-tsv valid.tsv --max-update 6").status == 0);
  const Json valid = deepnet("train --resume --json --save-dir run --max-update 8").json()["valid"];
  CHECK((near(valid["loss"], 4.324162, 1e-4) && near(valid["chrf"], 17.366226, 1e-4)));
  const std::string layers = deepnet.read("run/layers.csv");  // it goes on with the columns that it had
  CHECK((has(layers, "\n8,decoder,0,") && std::ranges::count(layers, ',') == 9 * lines_in(layers)));
  CHECK(deepnet(resume + "--save-dir sampled --max-update 3").status == 0);

  deepnet.write("swapped.tsv", deepnet.read("train.tsv") + "\n\ntwo men\tleer\n");
  CHECK(deepnet("sweep --resume --save-dir sweep --train-tsv swapped.tsv").refused(1, "data has changed"));
  const Json cells =
      deepnet("sweep --resume --json --save-dir sweep --train-tsv train.tsv --lrs 0.1").json()["cells"];
  CHECK((near(cells[0]["valid_loss"], 5.222419, 1e-4) && near(cells[1]["valid_loss"], 5.139613, 1e-4)));
  CHECK(deepnet("report run sampled sweep").status == 0);
  CHECK(deepnet("train --save-dir run --overwrite --max-update 1" + kSmall).status == 0);
}

TEST_CASE("runs and sweeps of format 2 resume") {
  const Terminal deepnet;
  copy_fixture(deepnet, "v2");
  const std::string data = " --resume --json --train-tsv pairs.csv --valid-tsv pairs.csv ";
  CHECK(near(deepnet("train" + data + "--save-dir run --max-update 8").json()["valid"]["loss"], 3.818637,
             1e-4));
  CHECK(deepnet("sweep" + data + "--save-dir sweep --lrs 0.1").json()["cells"].size() == 2);
}

TEST_CASE("snapshots with streams, Muon, t and the later blocks resume") {
  for (const auto& [scheme, loss] :
       {std::pair("mhc", 2.122832), {"custom", 1.981149}, {"resi-dual", 2.042553}}) {
    const Terminal deepnet;
    std::filesystem::create_directory(deepnet / "run");
    std::filesystem::copy(fixture(fmt::format("v2/later/{}.safetensors", scheme)),
                          deepnet / "run/last.safetensors");
    const Json summary = deepnet("train --resume --json --save-dir run --max-update 8").json();
    CHECK((summary["model"]["scheme"] == scheme && near(summary["valid"]["loss"], loss, 1e-3)));
  }
}

TEST_CASE("runs, sweeps and saved models of format 3 open and resume") {
  const Terminal deepnet;
  copy_fixture(deepnet, "v3");
  const Json stored = Json::parse(deepnet.read("run/summary.json"));
  CHECK(near(deepnet("probe run --json").json()["loss"], stored["valid"]["loss"], 1e-4));
  const std::string data = " --resume --json --train-tsv pairs.jsonl ";
  CHECK(near(deepnet("train" + data + "--save-dir run --max-update 8").json()["valid"]["loss"], 3.474161,
             1e-4));
  CHECK(deepnet("sweep" + data + "--save-dir sweep --lrs 0.1").json()["cells"].size() == 2);
  CHECK(near(deepnet("probe llama.safetensors --json").json()["loss"], 2.939297, 1e-4));
  CHECK(near(deepnet("probe stacked.safetensors --json").json()["loss"], 2.837642, 1e-4));
}

TEST_CASE("a run of format 3 that trained on from transformers opens, resumes and goes back") {
  const Terminal deepnet;
  copy_fixture(deepnet, "tuned3");
  const Json stored = Json::parse(deepnet.read("run/summary.json"));
  CHECK(near(deepnet("eval run ids.jsonl --json").json()["loss"], stored["valid"]["loss"], 1e-4));
  const Json resumed =
      deepnet("train --resume --json --train-text ids.jsonl --save-dir run --max-update 4").json();
  CHECK(resumed["diagnosis"]["starting_loss"] == stored["diagnosis"]["starting_loss"]);
  CHECK(deepnet("export run out --format transformers --json").json()["architecture"] == "GPT2LMHeadModel");
  CHECK(deepnet.read("out/tokenizer.model") == "\xff");
}

TEST_CASE("a run of format 2 keeps its best weights, and a copy that a user made of them") {
  const Terminal deepnet;
  copy_fixture(deepnet, "v2");
  const std::string best = deepnet.read("run/best.safetensors");
  deepnet.write("run/average.safetensors", best);
  const Json ruined = deepnet(
                          "train --resume --json --train-tsv pairs.csv --valid-tsv pairs.csv --save-dir run "
                          "--max-update 30 --lr 30")
                          .json();
  CHECK(ruined["snapshot"] == "best");
  CHECK((deepnet.read("run/average.safetensors") == best));
}

}  // namespace deepnet::test
