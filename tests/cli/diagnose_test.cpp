// `deepnet diagnose`, on our own folders and on logs as other programs write them.

#include "tests/cli/program.hpp"

namespace deepnet::test {
namespace {

Json diagnosis_of(const Terminal& deepnet, const std::string& metrics, const std::string& layers) {
  std::filesystem::remove_all(deepnet / "logs");
  std::filesystem::create_directory(deepnet / "logs");
  if (!metrics.empty()) deepnet.write("logs/metrics.jsonl", metrics);
  if (!layers.empty()) deepnet.write("logs/layers.csv", layers);
  CHECK(deepnet("report logs").status == 0);
  return deepnet("diagnose logs --json").json();
}

/// Every tenth update, as Python's json writes it.
std::string losses(const std::function<double(int)>& loss_at) {
  std::string text;
  for (int step = 0; step <= 1000; step += 10)
    text += fmt::format("{{\"loss\": {}, \"step\": {}}}\n", loss_at(step), step);
  return text;
}

}  // namespace

TEST_CASE("a run that has ended gets the diagnosis of its summary, and its logs alone give the same causes") {
  const Terminal deepnet;
  const Json stored = deepnet(
                          "train --scheme postnorm --encoder-layers 60 --decoder-layers 1 --dim 16 --ffn-dim "
                          "32 --batch-size 2 --max-update 3 --save-dir run --json")
                          .json()["diagnosis"];
  REQUIRE(stored["causes"][0] == "collapsed_tokens");
  CHECK(deepnet("diagnose run --json").json() == stored);
  std::filesystem::remove(deepnet / "run/summary.json");
  const Json unfinished = deepnet("diagnose run --json").json();
  CHECK(unfinished["verdict"] == "undecided");
  for (const char* key : {"causes", "first_bad_step", "first_bad_layer", "updates"})
    CHECK(unfinished[key] == stored[key]);
}

TEST_CASE("logs may lack columns or a file, and have their columns and rows in any order") {
  const Terminal deepnet;
  const Json vanished = diagnosis_of(
      deepnet, "", "\ufeff\"grad_norm\", layer,step\r\n1,8,0\r\n1,4,0\r\n1,8,50\r\n1e-9,4,50\r\n");
  CHECK(vanished["causes"] == Json{"vanished_gradients"});
  CHECK(vanished["first_bad_step"] == 50);
  CHECK(vanished["first_bad_layer"]["layer"] == 4);
  CHECK(has(vanished["evidence"].dump(), "token_similarity is not logged"));

  const Json healthy = diagnosis_of(deepnet, losses([](int step) { return 1 + 500.0 / (step + 100); }),
                                    "step,layer,grad_norm\n0,0,\n0,1,1\n1000,0,\n1000,1,1\n");
  CHECK(healthy["verdict"] == "undecided");
  CHECK(healthy["causes"].empty());
  CHECK(healthy["advice"].empty());
  CHECK(healthy["updates"] == 1000);

  const Json collapsed =
      diagnosis_of(deepnet, losses([](int step) { return step > 100 && step < 600 ? 1 : 4; }), "");
  CHECK(collapsed["verdict"] == "collapsed");
  CHECK(collapsed["first_bad_step"] == 570);
}

TEST_CASE("a run has diverged if it stays not finite, and not for one skipped step") {
  const Terminal deepnet;
  const std::string start =
      "{\"step\": 1, \"loss\": 3}\n{\"step\": 2, \"loss\": 3, \"grad_norm\": Infinity}\n";
  CHECK(diagnosis_of(deepnet, start + "{\"step\": 3, \"loss\": 2}\n", "")["verdict"] == "undecided");
  const Json diverged = diagnosis_of(deepnet, start + "{\"step\": 3, \"loss\": NaN}\n",
                                     "step,layer,output_rms\n3,0,1\n3,1,inf\n3,2,nan\n");
  CHECK(diverged["verdict"] == "diverged");
  CHECK(diverged["first_bad_step"] == 2);
  CHECK(diverged["first_bad_layer"]["layer"] == 1);
  CHECK(deepnet("diagnose logs").status == 3);
}

TEST_CASE("a loss that has not moved has stalled, once the run has had time") {
  const Terminal deepnet;
  CHECK(diagnosis_of(deepnet, losses([](int step) { return 3 + step % 20 / 100.0; }), "")["verdict"] ==
        "stalled");
  CHECK(diagnosis_of(deepnet, "{\"step\": 1, \"loss\": 3}\n{\"step\": 20, \"loss\": 3}\n", "")["verdict"] ==
        "undecided");
}

TEST_CASE("a watched run of format 1 is judged again from its logs, and a later format is refused") {
  const Terminal deepnet;
  std::filesystem::copy(DEEPNET_FIXTURES "/watched1", deepnet / "run");
  std::filesystem::remove(deepnet / "run/summary.json");
  const Json found = deepnet("diagnose run --json").json();
  CHECK(found["verdict"] == "stalled");
  CHECK(found["causes"] == Json{"collapsed_tokens"});
  CHECK(found["advice"][0] == "Lower `lr` from 0.1 to 0.001.");
  CHECK(deepnet("report run").status == 0);
  deepnet.write("run/watch.json", R"({"kind": "watch", "format_version": 2})");
  CHECK(deepnet("diagnose run").refused(1, "format version 2"));
}

TEST_CASE("diagnose refuses what has no logs, and opens the runs of every format") {
  const Terminal deepnet;
  CHECK(deepnet("diagnose nowhere").refused(1, "there is no run at nowhere"));
  CHECK(deepnet("diagnose .").refused(1, "has no rows"));
  deepnet.write("layers.csv", "step;layer;grad_norm\n1;0;1\n");
  CHECK(deepnet("diagnose .").refused(1, "needs a header with commas"));
  Index runs = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(DEEPNET_FIXTURES)) {
    if (entry.path().filename() != "summary.json") continue;
    CAPTURE(entry.path());
    const Json stored = Json::parse(std::ifstream(entry.path()));
    const Json found =
        deepnet(fmt::format("diagnose '{}' --json", entry.path().parent_path().string())).json();
    CHECK(found["verdict"] == stored.value("/diagnosis/verdict"_json_pointer, "undecided"));
    CHECK_FALSE(has(found["advice"].dump(), "deepnet train --scheme"));
    ++runs;
  }
  CHECK(runs >= 3);
}

}  // namespace deepnet::test
