#include <set>
#include <sstream>

#include "tests/cli/program.hpp"

namespace deepnet::test {
namespace {

const std::string kEnglish = "a red cat\nthe dog runs\ntwo men sing\n";
const std::string kGerman = "eine rote Katze\nder Hund läuft\nzwei Männer singen\n";
const std::string kMemorise = " --max-update 120 --lr 1e-2 --warmup-updates 10 ";

}  // namespace

TEST_CASE("bad usage is one line and status 2; a bad file or too little memory, status 1") {
  const Terminal deepnet;
  CHECK(deepnet("trian").refused(2, "did you mean train?"));
  CHECK(deepnet("train --encoder-layer 3").refused(2, "did you mean --encoder-layers?"));
  CHECK(deepnet("train --lr nan").refused(2, "lr needs a finite number"));
  CHECK(deepnet("train --batch-size -1").refused(2, "batch-size must be"));
  CHECK(deepnet("train --dim").refused(2, "--dim: 1 required value missing"));
  CHECK(deepnet("train --save-dir --overwrite").refused(2, "--overwrite follows it"));
  CHECK(deepnet("train --json=maybe").refused(2, "--json: Failed parsing maybe"));
  CHECK(deepnet("translate run test.de").refused(2, "< FILE"));
  deepnet.write("home.toml", "save-dir = \"~/x\"");
  CHECK(deepnet("train --config home.toml").refused(2, "only a shell expands ~"));
  CHECK(deepnet("train --heads 5").refused(2, "does not divide"));
  CHECK(deepnet("train --scheme prenorm --alpha 2").refused(2, "prenorm has no option alpha"));
  CHECK(deepnet("train --skip-scale 2").refused(2, "for the scheme custom"));
  CHECK(deepnet("train --train-src a").refused(2, "train-tgt"));
  CHECK(deepnet("train --train-src a --train-tgt b").refused(1, "cannot read a"));
  CHECK(deepnet("translate nowhere").refused(1, "no run"));
  CHECK(deepnet("train --encoder-layers 500 --decoder-layers 500 --dim 8192 --ffn-dim 32768")
            .refused(1, "TiB of memory"));
  CHECK_FALSE(deepnet.exists("runs"));
}

TEST_CASE("a run writes its folder, is never overwritten unasked, and can be repeated from its config") {
  const Terminal deepnet;
  const Outcome first =
      deepnet("train --save-dir a --max-update 70 --log-interval 20 --dump tensors --json" + kSmall);
  REQUIRE(first.status == 0);
  CHECK((has(first.err, "α = ") && has(first.err, "parameters") && has(first.err, "memory: about") &&
         has(first.err, "tokens/s")));
  CHECK(first.json() == Json::parse(deepnet.read("a/summary.json")));
  CHECK(deepnet.read("a/layers.csv")
            .starts_with("step,stack,layer,grad_norm,weight_norm,update_norm,output_rms,norm_input_rms"));
  CHECK(lines_in(deepnet.read("a/layers.csv")) == 1 + 52 * 4);
  CHECK(lines_in(deepnet.read("a/sublayers.csv")) == 1 + 52 * 10);
  CHECK(lines_in(deepnet.read("a/tensors.csv")) == 1 + 52 * 87);
  CHECK(has(deepnet.read("a/tensors.csv"), "\n1,encoder.layers.0.self_attn.k_proj.bias,1,"));
  const std::string metrics = deepnet.read("a/metrics.jsonl");
  CHECK(lines_in(metrics) == 70);
  // The last update is logged and validated, though it is on no interval.
  CHECK(has(deepnet.read("a/layers.csv"), "\n70,decoder,1,"));
  const Json last = Json::parse(metrics.substr(metrics.rfind('{')));
  CHECK((near(last["valid_loss"], first.json()["valid"]["loss"], 1e-5) && last.contains("model_update")));

  CHECK(deepnet("train --save-dir a").refused(1, "already holds a run"));
  CHECK(deepnet("train --save-dir a --overwrite --train-tsv missing").refused(1, "missing"));
  CHECK(deepnet("train --config a/config.toml --save-dir b --threads 1").status == 0);
  CHECK((deepnet.read("a/last.safetensors") == deepnet.read("b/last.safetensors")));
  CHECK(deepnet("train --config a/config.toml --max-update 2 --json").json()["updates"] == 2);
}

TEST_CASE("a model learns a corpus, and translates it line for line") {
  const Terminal deepnet;
  deepnet.write("en", kEnglish);
  deepnet.write("de", kGerman);
  REQUIRE(
      deepnet("train --train-src en --train-tgt de --save-dir run --max-positions 12" + kSmall + kMemorise)
          .status == 0);
  CHECK(deepnet("translate run", kEnglish).out == kGerman);
  CHECK(deepnet("translate run --beam 500", "\ufefftwo\u00a0men\t sing\r\n\r\n▁\r\na red cat").out ==
        "zwei Männer singen\n\n\neine rote Katze\n");
  CHECK(lines_in(deepnet("translate run", std::string(2000, 'a') + "\n" + kEnglish).out) == 4);
  const std::string nbest = deepnet("translate run --nbest 3", kEnglish).out;
  CHECK((lines_in(nbest) == 9 && nbest.starts_with("1\t-0.") && has(nbest, "\tder Hund läuft\n2\t")));
  CHECK(deepnet("score --ref de --json", kGerman).json()["exact_match"] == 1);
  CHECK(deepnet("score --ref de --json", kGerman + std::string("\n\n")).json()["lines"] == 3);
  CHECK(deepnet("score --ref de", "one line\n").refused(1, "has 1 lines but de has 3"));

  // An export carries its vocabulary, so it translates, and training goes on from it with other text.
  CHECK(deepnet("export run run/last.safetensors").refused(2, "destroy"));
  REQUIRE(deepnet("export run out.safetensors").status == 0);
  deepnet.write("tsv", "the dog runs\tder Hund läuft\n");
  CHECK(deepnet("train --weights out.safetensors --train-tsv tsv --max-update 1 --save-dir more").status ==
        0);
  CHECK(deepnet("translate more", kEnglish).out == kGerman);
  CHECK(deepnet("train --weights out.safetensors --train-tsv tsv --dim 32").refused(1, "but the model's is"));

  // The answer must come while the input is still open.
  REQUIRE(mkfifo((deepnet / "pipe").c_str(), 0600) == 0);
  const pid_t child = deepnet.start("translate run --interactive <pipe");
  std::ofstream pipe(deepnet / "pipe");
  pipe << "a red cat\n" << std::flush;
  CHECK(Terminal::await([&] { return deepnet.read("stdout") == "eine rote Katze\n"; }));
  pipe.close();
  CHECK(deepnet.finish(child).status == 0);
}

TEST_CASE("one model serves several directions, and is scored by direction") {
  const Terminal deepnet;
  deepnet.write("de", "red cat\trote Katze\nthe dog\tder Hund\n");
  deepnet.write("fr", "red cat\tchat rouge\nthe dog\tle chien\n");
  const Json summary =
      deepnet("train --train-tsv de fr --valid-tsv de fr --directions en-de,en-fr --save-dir run --json" +
              kSmall + kMemorise)
          .json();
  CHECK(summary["valid"]["directions"]["en-fr"]["exact_match"] == 1);
  CHECK(deepnet("translate run --to de", "the dog\n").out == "der Hund\n");
  CHECK(deepnet("translate run --to fr", "the dog\n").out == "le chien\n");
  CHECK(deepnet("translate run").refused(2, "--to"));
}

TEST_CASE("one stack alone learns a toy task, and a decoder models text") {
  const Terminal deepnet;
  for (const std::string without : {"encoder", "decoder"}) {
    const std::string run = fmt::format(
        "train --task copy --symbols 5 --max-length 3 --max-update 200 --lr 5e-3 --json {} --{}-layers 0",
        kSmall, without);
    CHECK(deepnet(run).json()["valid"]["exact_match"] > 0.9);
  }
  deepnet.write("text", kEnglish);
  const Json summary =
      deepnet("train --train-text text --save-dir lm --json" + kSmall + kMemorise + "--encoder-layers 0")
          .json();
  CHECK(near(summary["valid"]["perplexity"], std::pow(3, 0.25),
             0.05));  // only the first of four tokens is in doubt
  CHECK(deepnet("translate lm", "the\n").out == "the dog runs\n");
  const std::string samples = deepnet("translate lm --temperature 1", std::string(30, '\n')).out;
  CHECK((has(samples, "a red cat\n") && has(samples, "two men sing\n")));
}

TEST_CASE("no flag is ignored") {
  const Terminal deepnet;
  deepnet.write("a", "abc\tb\n");
  deepnet.write("b", "c\td\n");
  for (const std::string name : {"a", "b"}) {
    REQUIRE(deepnet(fmt::format("train --train-tsv {0} --max-update 0 --save-dir run-{0} {1}", name, kSmall))
                .status == 0);
    REQUIRE(deepnet(fmt::format("export run-{0} {0}.weights --vocabulary {0}.model", name)).status == 0);
  }
  const std::string from_a = "train --train-tsv a --weights a.weights --max-update 0 ";
  CHECK(deepnet(from_a + "--sentencepiece-model a.model").status == 0);
  CHECK(deepnet.refuses(from_a + "--sentencepiece-model b.model", 1, "another vocabulary"));
  CHECK(deepnet.refuses(from_a + "--sentencepiece-model absent.model", 1, "cannot read absent.model"));
  CHECK(deepnet.refuses("train --resume --save-dir run-a --sentencepiece-model b.model", 1,
                        "another vocabulary"));
  CHECK(deepnet.refuses("train --resume --save-dir run-a --weights b.weights", 1, "did not start from"));
  CHECK(deepnet.refuses(from_a + "--vocab-size 8", 2, "vocab-size is 8"));
  CHECK(deepnet.refuses("probe run-a --task copy", 2, "would be ignored"));
  CHECK(deepnet.refuses("probe --weights a.weights --vocab-size 99", 2, "would be ignored"));
  for (const std::string flags :
       {"--train-tsv a --symbols 5", "--vocab-size 100", "--task numbers --max-length 3",
        "--train-tsv a --sampling-temperature 2", "--resume --save-dir run-a --symbols 5"}) {
    const Outcome outcome = deepnet(fmt::format("train --max-update 0 {} {}", kSmall, flags));
    CHECK((outcome.status == 0 && has(outcome.err, "has no effect")));
  }
  CHECK(deepnet.refuses("translate a.weights --snapshot best", 2, "is a file"));
}

TEST_CASE("the bits do not depend on the threads, and the products only by rounding") {
  const Terminal deepnet;
  const std::string run = "train --max-update 3 --batch-size 64 --json --overwrite" + kSmall;
  const double loss = deepnet(run + "--save-dir a --threads 1").json()["valid"]["loss"];
  REQUIRE(deepnet(fmt::format("{}--save-dir b --threads {}", run, std::thread::hardware_concurrency() + 2))
              .status == 0);
  CHECK((deepnet.read("a/last.safetensors") == deepnet.read("b/last.safetensors")));
  for (const char* products : {"blas", "tiles"})
    CHECK(near(deepnet(run + "--save-dir b --products " + products).json()["valid"]["loss"], loss, 1e-5));
}

TEST_CASE("translate is in f32 unless asked, and a precision that brings no speed says so") {
  const Terminal deepnet;
  const bool fast = !has(deepnet("--version").out, "bfloat16: by rounding");
  CHECK(has(deepnet("train --max-update 3 --precision bf16 --save-dir a" + kSmall).err,
            "has no fast bfloat16") != fast);
  const auto translate = [&](const std::string& flags) {
    return deepnet("translate a --json " + flags, "1 2 3\n");
  };
  const auto score = [&](const std::string& flags) {
    return translate(flags).json()["translations"][0][0]["score"].get<double>();
  };
  CHECK(score("") == score("--precision f32"));
  CHECK((score("--precision bf16") != score("") && near(score("--precision bf16"), score(""), 0.05)));
  CHECK(has(translate("--precision bf16").err, "this CPU has no fast bfloat16") != fast);
  CHECK(has(translate("--precision bf16 --products blas").err, "OpenBLAS has no fast bfloat16"));
  CHECK(score("--precision i16 --products tiles") != score(""));
  CHECK(near(score("--precision i16 --products tiles"), score(""), 0.002));
  CHECK(has(translate("--precision i16 --products blas").err, "OpenBLAS has no fast 16-bit integers"));
  CHECK(translate("--precision f16").refused(2, "f32, bf16, i16"));
}

TEST_CASE("probe shows what rounding the products does to a gradient") {
  const Terminal deepnet;
  const auto grad_norm = [&](const std::string& precision) {
    return deepnet("probe --layers 2 --products tiles --json --precision " + precision)
        .json()["grad_norm"]
        .get<double>();
  };
  const auto error = [&](const std::string& precision) {
    return std::abs(grad_norm(precision) / grad_norm("f32") - 1);
  };
  CHECK(error("i16") > 0);
  CHECK(error("i16") < 1e-3);
  CHECK(error("bf16") > 0);
  CHECK(error("bf16") < 2e-2);
}

TEST_CASE("a model that gives every token the same logit has no hits") {
  const Terminal deepnet;
  CHECK(deepnet("train --scheme custom --norm-scale 0 --max-update 1 --save-dir flat" + kSmall).status == 0);
  CHECK(Json::parse(deepnet.read("flat/metrics.jsonl"))["accuracy"] == 0);
}

TEST_CASE("escape codes in a corpus or a name do not reach the terminal") {
  const Terminal deepnet;
  deepnet.write("tsv", "a\x1b[2J\u009b\tb\x1b]0;x\x07\n");
  for (const char* json : {"", " --json"}) {
    const Outcome outcome =
        deepnet("train --train-tsv tsv --max-update 1 --overwrite --save-dir 'r\x1b[31m'" + kSmall + json);
    const std::string all = outcome.out + outcome.err;
    CHECK((outcome.status == 0 && has(all, "a\\x1b[2J") &&
           all.find_first_of("\x1b\x07\x9b") == std::string::npos));
  }
}

#ifndef DEEPNET_SANITIZED
TEST_CASE(
    "the memory estimate is near the peak for a deep and narrow model, where bookkeeping outweighs the "
    "numbers, and for the modern block with streams") {
  const Terminal deepnet;
  for (const std::string flags : {"--encoder-layers 500 --decoder-layers 500 --dim 8 --ffn-dim 16",
                                  "--encoder-layers 0 --decoder-layers 100 --scheme mhc --positions rotary "
                                  "--activation swiglu --kv-heads 1"}) {
    CAPTURE(flags);
    CHECK(near(deepnet.estimate_over_peak("--max-update 2 " + flags), 1, 0.15));
  }
}
#endif

TEST_CASE("Adam's flags reach the optimizer, and the cosine reaches the log") {
  const Terminal deepnet;
  const std::string train =
      "train --max-update 4 --warmup-updates 1 --lr 0.01 --overwrite --save-dir run" + kSmall;
  const auto weights_under = [&](const std::string& flags) {
    REQUIRE(deepnet(train + flags).status == 0);
    return deepnet.weights_in("run/last.safetensors");
  };
  const std::set<std::string> all{weights_under(""), weights_under("--adam-betas 0.5,0.98"),
                                  weights_under("--adam-betas 0.9,0.5"), weights_under("--adam-eps 1e-3"),
                                  weights_under("--lr-scheduler cosine")};
  CHECK(all.size() == 5);
  std::istringstream rows(deepnet.read("run/metrics.jsonl"));
  std::vector<double> rates;
  for (std::string row; std::getline(rows, row);) rates.push_back(Json::parse(row)["lr"]);
  CHECK(distance(rates, std::vector{0.01, 0.00853553, 0.005, 0.00146447}) < 1e-5);
  CHECK(weights_under("--adam-betas '(0.9, 0.98)' --adam-eps 1e-8") == weights_under(""));

  for (const char* betas : {"0.9", "0.9,1", "0.9,0.999999999", "-0.1,0.9", "0.9,nan", "0.9,0.9,0.9"})
    CHECK(deepnet.refuses(train + "--adam-betas=" + betas, 2, "adam-betas"));
  CHECK(deepnet.refuses(train + "--adam-eps 0", 2, "adam-eps must be above 0"));
  CHECK(has(deepnet(train + "--optimizer sgd --adam-eps 1e-6").err, "adam-eps has no effect"));
}

TEST_CASE("with frozen layers only the embeddings and the output move") {
  const Terminal deepnet;
  const std::string train = "train --scheme completep --weight-decay 0.1" + kSmall;
  REQUIRE(deepnet(train + "--max-update 0 --save-dir start").status == 0);
  REQUIRE(deepnet(train + "--max-update 2 --save-dir frozen --freeze-layers").status == 0);
  CHECK(has(deepnet("train --resume --max-update 3 --save-dir frozen").out, "The layers were frozen"));
  const TensorReader start(deepnet / "start/last.safetensors");
  const TensorReader frozen(deepnet / "frozen/last.safetensors");
  std::vector<std::string> moved;
  for (const auto& [name, entry] : start.entries()) {
    if (!name.starts_with("state.") && start.bytes(name) != frozen.bytes(name)) moved.push_back(name);
  }
  CHECK(moved == std::vector<std::string>{"decoder.embed_tokens.weight", "decoder.output_projection.weight",
                                          "encoder.embed_tokens.weight"});
}

TEST_CASE("what is no file of weights, or no name at all, is refused with what to give") {
  const Terminal deepnet;
  deepnet.write("model.pt", "PK\x03\x04" + std::string(100, 'x'));
  CHECK(deepnet.refuses("train --weights model.pt", 1, "torch.save"));
  CHECK(deepnet.refuses("train --weights .", 1, "has no last.safetensors"));
  CHECK(deepnet.refuses("train --weights ''", 2, "weights is empty"));
}

TEST_CASE("a limit on addresses counts as a limit on memory") {
  if (kSanitized) return;  // which reserves terabytes
  const Terminal deepnet;
  const std::string large = "train --encoder-layers 4000 --decoder-layers 4000 --max-update 1";
  CHECK(deepnet.finish(deepnet.start(large, "", "ulimit -v 3000000;", "env OPENBLAS_NUM_THREADS=1"))
            .refused(1, "needs about"));
}

}  // namespace deepnet::test
