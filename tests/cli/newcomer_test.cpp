// The command line as a newcomer meets it.

#include "tests/cli/program.hpp"
#include "tools/io/text.hpp"

namespace deepnet::test {

TEST_CASE("every help leads with an example, and fits 100 columns") {
  const Terminal deepnet;
  const std::string overview = deepnet("help").out;
  CHECK(overview == deepnet("--help").out);
  CHECK(has(deepnet("--version").out, "OpenBLAS"));
  std::vector<std::string> commands{""};
  const std::string list = overview.substr(overview.find("Commands:"));
  for (const std::string_view line : tools::split(list, '\n')) {
    if (line.find_first_not_of(' ') == 2) commands.emplace_back(tools::split_words(line)[0]);
  }
  CHECK(commands.size() > 17);
  for (const std::string& command : commands) {
    CAPTURE(command);
    const auto [status, help, errors] = deepnet(command + " --help");
    REQUIRE((status == 0 && has(help, "Example:\n  ")));
    CHECK(help.find("deepnet " + command, help.find("Example:")) < help.find("\n  --"));
    for (const std::string_view line : tools::split(help, '\n'))
      CHECK(std::ranges::count_if(line, [](char byte) { return (byte & 0xc0) != 0x80; }) <= 100);
  }
  const std::string train = deepnet("help train").out;
  CHECK(train == deepnet("train -h").out);
  CHECK(train.find("--max-update N") < train.find("Other flags:"));
}

TEST_CASE("a near miss gets the right name") {
  const Terminal deepnet;
  for (const auto& [typed, meant] : {std::pair("train --steps 5", "--max-update"),
                                     {"train --learning_rate=1", "--lr"},
                                     {"train --d-model 8", "--dim"},
                                     {"sweep --warmup 5", "--warmups"},
                                     {"sweep --scheme x", "--schemes"},
                                     {"probe --scheme post-norm", "postnorm"},
                                     {"train --scheme Pre-LN", "prenorm"},
                                     {"verify --quantity grad-last", "grad_last"},
                                     {"train --optimizer adamw", "adam"},
                                     {"help trian", "train"},
                                     {"evaluate", "eval"}}) {
    CAPTURE(typed);
    CHECK(deepnet(typed).refused(2, fmt::format("did you mean {}?", meant)));
  }
  CHECK_FALSE(has(deepnet("train --zebra").err, "did you mean"));
}

TEST_CASE("--layers sets the depth in every command, and a stack's own flag overrides it") {
  const Terminal deepnet;
  const auto depths = [&](const std::string& command) {
    const Json model = deepnet(command + " --json").json()["model"];
    return fmt::format("{}+{}", model["encoder_layers"].dump(), model["decoder_layers"].dump());
  };
  deepnet.write("own.toml", "layers = 3\nencoder-layers = 1\n");
  deepnet.write("text", "a b c\nb c a\n");
  CHECK(depths("probe --layers 3") == "3+3");
  CHECK(depths("audit --encoder-layers 0 --layers 3") == "0+3");
  CHECK(depths("train --max-update 1 --config own.toml") == "1+3");
  CHECK(depths("train --max-update 1 --config own.toml --layers 2") == "2+2");
  CHECK(depths("train --max-update 1 --train-src text --train-tgt text --layers 1") == "1+1");
  CHECK(depths("train --max-update 1 --train-text text --layers 3 --save-dir lm") == "0+3");
  CHECK(depths("train --max-update 2 --resume --layers 3 --save-dir lm") == "0+3");
  CHECK(has(deepnet("schemes --layers 9").out, "At 9+9 layers"));
  CHECK(deepnet("sweep --layers 1 --schemes deepnorm --lrs 1e-3 --max-update 1 --json")
            .json()["cells"][0]["depth"] == 1);
  CHECK(deepnet("probe --layers 0").refused(2, "layers must be from 1"));
}

TEST_CASE("verify shows and judges only the quantity that is asked for") {
  const Terminal deepnet;
  const std::string study =
      "verify --scheme prenorm --layers 16 --seeds 1 --dim 8 --ffn-dim 8 --expect update_sgd=9 --json";
  const Outcome all = deepnet(study);
  const Outcome one = deepnet(study + " --quantity token_similarity");
  CHECK(all.status == 3);
  CHECK(one.status == 0);
  CHECK(one.json()["depths"] == Json{4, 8, 16});
  CHECK(one.json()["laws"] == Json::array({all.json()["laws"].back()}));
}

TEST_CASE("a probe of several schemes is each one alone, and the report draws it") {
  const Terminal deepnet;
  const std::string several = "probe --scheme postnorm,deepnorm --alpha 3" + kSmall;
  const Json probes = deepnet(several + "--json").json()["probes"];
  CHECK(probes[0]["layers"] == deepnet("probe --json --scheme postnorm" + kSmall).json()["layers"]);
  CHECK(probes[1]["layers"] == deepnet("probe --json --alpha 3" + kSmall).json()["layers"]);
  CHECK(has(deepnet(several).out, "layer  postnorm  deepnorm\n"));
  for (const std::string form : {"json", "csv"}) {
    deepnet.write("both." + form, deepnet(fmt::format("{} --{}", several, form)).out);
    CHECK(deepnet("report both." + form).status == 0);
    CHECK(has(deepnet.read("report.html"), R"("name":"deepnorm")"));
  }
  CHECK(deepnet("probe --scheme postnorm,prenorm --alpha 3")
            .refused(2, "none of these schemes has the option alpha"));
  CHECK(deepnet(several + "--save-logits l.safetensors").refused(2, "it is for one scheme"));
}

}  // namespace deepnet::test
