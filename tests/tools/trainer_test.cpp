#include "tools/train/run.hpp"

#include "tests/scratch.hpp"
#include "tools/translate/translator.hpp"

namespace deepnet::test {
namespace {

using namespace tools;

RunConfig small_run(const std::string& folder) {
  RunConfig config;
  config.model = {.encoder_layers = 2, .decoder_layers = 2, .dim = 16, .ffn_dim = 16, .dropout = 0.1};
  config.save_dir = folder;
  config.max_update = 6;
  config.shards = 2;
  return config;
}

Summary train(const RunConfig& config, const StepCallback& on_step = {},
              const StageCallback& on_stage = ignore_stage) {
  Summary summary;
  with_threads(2, [&] {
    Setup setup(config);
    Cluster alone;
    summary = run_training(setup, alone, std::atomic<bool>{false}, on_step, on_stage);
  });
  return summary;
}

std::vector<float> stored_weights(const std::string& path) {
  const Snapshot snapshot{Path(path)};
  const Transformer model(snapshot.config.model);
  const Weights<float> weights = load_weights<float>(path, model.layout());
  return {weights.data(), weights.data() + model.layout()->buffer_size()};
}

}  // namespace

TEST_CASE("logging never changes the training") {
  const Scratch scratch;
  RunConfig silent = small_run(scratch / "silent");
  silent.log_first = silent.log_interval = 0;
  RunConfig loud = small_run(scratch / "loud");
  loud.dump = Dump::tensors;
  loud.tensorboard = loud.profile = true;
  loud.valid_interval = 2;
  train(silent);
  CHECK(to_json(train(loud))["profile"]["linear"]["backward"] > 0);
  CHECK(stored_weights(scratch / "silent/last.safetensors") ==
        stored_weights(scratch / "loud/last.safetensors"));
}

TEST_CASE("a run names each stage outside its updates, and how far its translating has come") {
  const Scratch scratch;
  std::vector<std::string> stages;
  std::vector<double> shares;
  train(small_run(scratch / "run"), {}, [&](std::string_view stage, double done) {
    if (stages.empty() || stages.back() != stage) stages.emplace_back(stage);
    if (stage.starts_with("translating")) shares.push_back(done);
  });
  CHECK(stages == std::vector<std::string>{"preparing the weights", "the first update", "", "validating", "",
                                           "saving", "validating", "translating the validation set",
                                           "measuring what can be had without the sources",
                                           "reading the logs", ""});
  REQUIRE(shares.size() > 2);
  CHECK((shares.front() == 0 && std::ranges::is_sorted(shares) && shares.back() == 1));
}

TEST_CASE("accumulated batches give the gradient of one large batch") {
  const Scratch scratch;
  RunConfig config = small_run(scratch / "whole");
  config.data.text.train_tsv = {scratch.write(
      "tsv", "a\tb\nc d e f g h i j k l m n o p q r s t\tt s r q p o n m l k j i h g f e d c b\n")};
  config.model.dropout = 0;
  config.optimizer = OptimizerConfig::Kind::sgd;
  config.lr = 1;
  config.data.batch_size = 2;
  config.shards = 1;
  train(config);
  config.save_dir = scratch / "halves";
  config.data.batch_size = 1;
  config.update_freq = 2;
  train(config);
  CHECK(distance(stored_weights(scratch / "whole/last.safetensors"),
                 stored_weights(scratch / "halves/last.safetensors")) < 1e-5);
}

TEST_CASE("the average is the mean of the last validations, and patience stops a run that cannot improve") {
  const Scratch scratch;
  RunConfig config = small_run(scratch / "run");
  config.valid_interval = config.average_last = 2;
  config.lr = 0.1;
  train(config);
  CHECK_FALSE(std::filesystem::exists(scratch / "run/update-2.safetensors"));
  std::vector<float> mean = stored_weights(scratch / "run/update-4.safetensors");
  const std::vector<float> last = stored_weights(scratch / "run/last.safetensors");
  CHECK(distance(mean, last) > 1e-3);
  for (std::size_t i = 0; i < mean.size(); ++i) mean[i] = (mean[i] + last[i]) / 2;
  CHECK(distance(stored_weights(scratch / "run/average.safetensors"), mean) < 1e-6);

  config.overwrite = true;
  config.lr = 0;
  config.max_update = 100;
  config.patience = 3;
  config.valid_metric = Metric::chrf;
  const Summary summary = train(config);
  CHECK((summary.updates == 8 && summary.best_step == 2 && summary.stopped_early));
}

TEST_CASE("what a sweep needs of a summary is read back, and a damaged one is named") {
  const Scratch scratch;
  const Summary written = train(small_run(scratch / "run"));
  const Json read = to_json(finished_summary(scratch / "run").value_or(Summary()));
  Json json = to_json(written);
  for (const char* field : {"/status", "/updates", "/seconds", "/loss", "/valid/loss", "/valid/bleu",
                            "/valid/chrf", "/valid/exact_match", "/diagnosis/verdict",
                            "/diagnosis/first_bad_step", "/model/vocab_size", "/data_fingerprint"})
    CHECK(read.at(Json::json_pointer(field)) == json.at(Json::json_pointer(field)));
  json.erase("updates");
  CHECK_REFUSED("mine lacks a field", summary_from(json, "mine"));
  json["status"] = "fine";
  CHECK_REFUSED("mine is damaged: status must be one of", summary_from(json, "mine"));
}

TEST_CASE("a folder has one trainer at a time") {
  const Scratch scratch;
  RunConfig config = small_run(scratch / "run");
  config.overwrite = true;
  config.max_update = 1;
  std::string error;
  train(config, [&](const StepRecord&) { error = error_of([&] { Setup{config}; }); });
  CHECK(has(error, "another trainer"));
}

TEST_CASE("stored runs of format 1 still open, translate and resume") {
  const Scratch scratch;
  std::filesystem::copy(fixture("v1"), scratch / "v1", std::filesystem::copy_options::recursive);
  const Snapshot text(Path(scratch / "v1/text.safetensors"));
  const Transformer model(text.config.model);
  const Weights<float> weights = weights_in<float>(text.file, model);
  for (const auto& [language, expected] : {std::pair("de", "rote Katze"), {"fr", "chat rouge"}}) {
    Translator translator({text.config, text.vocabulary, model, weights}, language);
    CHECK(translator.translate(std::vector<std::string>{"red cat"}, {})[0].outputs[0].text == expected);
  }

  RunConfig config = Snapshot(Path(scratch / "v1/toy/last.safetensors")).config;
  config.save_dir = scratch / "v1/toy";
  config.resume = true;
  config.max_update = 7;
  double loss = 0;
  train(config, [&](const StepRecord& record) { loss = record.result.loss(); });
  CHECK(near(loss, 1.757633, 1e-4));  // what an unbroken run of the release that wrote it gave
}

}  // namespace deepnet::test
