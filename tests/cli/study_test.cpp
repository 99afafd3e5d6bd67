#include "tests/cli/program.hpp"

namespace deepnet::test {
namespace {

Json law_in(const Json& study, const std::string& scheme, const std::string& quantity) {
  for (const Json& law : study["laws"]) {
    if (law["scheme"] == scheme && law["quantity"] == quantity) return law;
  }
  return {};
}

}  // namespace

TEST_CASE("verify's verdicts come from the data") {
  const Terminal deepnet;
  const std::string verify =
      "verify --depths 4,12,36 --seeds 4 --dim 32 --ffn-dim 32 --json --scheme deepnorm ";
  const Outcome published = deepnet(verify + "--output laws.json");
  CHECK(published.status == 0);
  CHECK(near(law_in(published.json(), "deepnorm", "grad_last")["slope"], -0.5, 0.1));
  CHECK(near(law_in(published.json(), "deepnorm", "update_sgd")["slope"], 0, 0.2));
  CHECK(law_in(published.json(), "deepnorm", "update_adam")["holds"].is_null());
  CHECK(deepnet("report laws.json").status == 0);

  const Outcome ablated = deepnet(verify + "--alpha 1 --beta 1");
  CHECK(ablated.status == 3);
  CHECK(law_in(ablated.json(), "deepnorm", "update_sgd")["holds"] == false);
  CHECK(law_in(ablated.json(), "deepnorm", "grad_first")["shape"] == "exponential");
  CHECK(deepnet(verify + "--architecture decoder-only --expect update_adam=0").status == 3);
  CHECK(deepnet(verify + "--architecture encoder-only").status == 0);
  CHECK(has(deepnet("verify --scheme keel --depths 1,2 --seeds 1").out, "No slope is predicted"));
  CHECK(deepnet("verify --depths 6").refused(2, "two depths"));
}

TEST_CASE("two models give verify no interval, so it finds only a prediction wrong that is far off") {
  const Terminal deepnet;
  const std::string verify = "verify --scheme prenorm --depths 2,4 --seeds 1 --dim 8 --quantity grad_last ";
  const Json law = deepnet(verify + "--json").json()["laws"][0];
  CHECK(law["low"].is_null());
  CHECK(law["high"].is_null());
  const auto off_by = [&](double distance) {
    return deepnet(fmt::format("{}--expect grad_last={}", verify, law["slope"].get<double>() + distance));
  };
  for (const double distance : {0.0, 0.3}) {
    const Outcome unclear = off_by(distance);
    CHECK(unclear.status == 0);
    CHECK(has(unclear.out, "± ?"));
    CHECK(has(unclear.out, "0 of 1 predictions hold"));
    CHECK(has(unclear.out, "too few to judge"));
  }
  CHECK(off_by(0.6).status == 3);
}

TEST_CASE("verify gives DeepNet's bound to the schemes that have its form, and one quantity costs no other") {
  const Terminal deepnet;
  const std::string verify =
      "verify --depths 4,16 --seeds 1 --dim 8 --ffn-dim 8 --architecture encoder-only --json --scheme "
      "custom ";
  const auto update_of = [&](const std::string& flags) {
    return law_in(deepnet(verify + flags).json(), "custom", "update_sgd");
  };
  const Json law = update_of("--skip-scale L^0.25 --init-gain 0.5");
  CHECK(near(law["points"][1]["bound"], 2 * 16 * 2 * 0.25 / 4, 1e-12));  // 2L · 2β²/α²
  CHECK(near(law["bound_slope"], 0.5, 1e-9));
  CHECK(update_of("--skip-scale L^0.25 --init-gain 0.5 --quantity update_sgd") == law);
  for (const char* other : {"--skip-scale l", "--branch-scale 0.5", "--norm-placement pre"}) {
    CHECK(update_of(other).contains("slope"));
    CHECK_FALSE(update_of(other).contains("bound_slope"));
  }
}

TEST_CASE("probe's table divides the norm's input by α, as verify does") {
  const Terminal deepnet;
  const std::string table = deepnet("probe --scheme deepnorm --layers 1 --alpha 100").out;
  CHECK(has(table, "norm_input/α"));
  CHECK_FALSE(has(table.substr(table.find("norm_input/α")), " 100."));
  CHECK(near(
      deepnet("probe --scheme deepnorm --layers 1 --alpha 100 --json").json()["layers"][0]["norm_input_rms"],
      100, 0.5));
  CHECK(deepnet("probe --show-tokens --max-length 64").refused(2, "at most 64"));
}

TEST_CASE("plane gives what the derivation by hand gives") {
  const Terminal deepnet;
  // The norm keeps cos θ of the gradient, where θ is the angle from x to z, and divides by ‖z‖.
  const double size = std::hypot(2 - 0.5, 1);
  const double cosine = 1.5 / size;
  const std::string plane = "plane --branch=-0.5,1 --alpha 2 --layers 9 --json";
  const Json own = deepnet(plane).json();
  CHECK(near(own["steps"]["divided"]["length"], cosine / size, 1e-12));
  CHECK(near(own["gradients"][0], cosine, 1e-12));
  CHECK(near(deepnet(plane + " --elsewhere").json()["gradients"][0], std::pow(2 * cosine / size, 9), 1e-12));
  CHECK(deepnet("plane --branch=-1,0").refused(2, "cancels the skip path"));
  CHECK(deepnet("plane --branch 1").refused(2, "two numbers"));
}

TEST_CASE("report saves one figure, and replaces only a figure of its own") {
  const Terminal deepnet;
  deepnet.write("p.json", deepnet("probe --scheme postnorm --layers 40 --dim 16 --json").out);
  for (const std::string name : {"f.svg", "f.PDF"}) {
    deepnet.write(name, name == "f.svg" ? "<svg >mine</svg>" : "%PDF-mine");
    CHECK(deepnet.refuses("report p.json --output " + name, 2, "add --overwrite"));
    CHECK(deepnet("report p.json --overwrite --output " + name).status == 0);
    CHECK(deepnet("report p.json --output " + name).status == 0);
  }
  CHECK(has(deepnet.read("f.svg"), "The gradient vanishes down the decoder of p"));
  CHECK(deepnet.read("f.PDF").starts_with("%PDF-1"));
  CHECK(deepnet.refuses("report p.json --figure loss --output g.svg", 2, "It has: probe-grad_norm, "));
  CHECK(deepnet.refuses("report p.json --figure loss", 2, "ends in .svg or .pdf"));
  CHECK(deepnet.finish(deepnet.start("report p.json --output g.svg", "", "export PATH=/nowhere;"))
            .refused(1, "needs Node.js"));
}

TEST_CASE("probe stays readable at 1000 layers, and shows underflow as such") {
  const Terminal deepnet;
  const std::string probe =
      "probe --scheme postnorm --encoder-layers 500 --decoder-layers 500 --dim 16 --ffn-dim 16 --batch-size "
      "1 ";
  const std::string table = deepnet(probe).out;
  CHECK((lines_in(table) < 80 && has(table, "underflow")));
  CHECK(lines_in(deepnet(probe + "--csv").out) == 1001);
  const double first = deepnet(probe + "--precision f64 --json").json()["layers"][500]["grad_norm"];
  CHECK((first > 0 && first < 1e-40));

  const double tiny = deepnet(probe + "--precision f64 --json --encoder-layers 1 --decoder-layers 2200")
                          .json()["layers"][1]["grad_norm"];
  CHECK((tiny > 0 && tiny < 1e-170));  // its square is below double's range

  deepnet.write("batch", R"({"source": [[4, 2]], "target": [[64, 2]]})");
  CHECK(deepnet("probe --batch batch").refused(1, "target 0 holds 64"));
  CHECK(deepnet("probe --weights '" + fixture("pytorch/prenorm.safetensors") + "'")
            .refused(1, "another scheme"));
}

TEST_CASE("every scheme trains, translates, probes, audits and exports") {
  const Terminal deepnet;
  const Json listed = deepnet("schemes --json").json()["schemes"];
  CHECK(listed.size() >= 15);
  for (const Json& scheme : listed) {
    const std::string name = scheme["name"];
    if (kSanitized && name != "deepnorm" && name != "rezero" && name != "mhc")
      continue;  // tests/models has them all
    CAPTURE(name);
    const Json summary =
        deepnet(
            fmt::format(
                "train --scheme {0} --save-dir {0} --symbols 8 --max-length 3 "
                "--max-update {2} --lr 3e-3 --lr-scheduler inverse_sqrt --batch-size 32 --json {1} --dim 32",
                name, kSmall, kSanitized ? 20 : 400))
            .json();
    if (!kSanitized) CHECK(summary["valid"]["exact_match"] >= 0.5);  // chance is under 0.01
    const Json sample = summary["samples"][0];
    CHECK(deepnet(fmt::format("export {} out", name)).status == 0);
    CHECK(deepnet("translate out", sample["source"]).out == sample["output"].get<std::string>() + "\n");
    CHECK(deepnet("probe --json " + name).json()["skipped"].size() == 4);
    CHECK(deepnet("audit --scheme " + name).status == 0);
    CHECK(deepnet("audit --weights out").status == 3);
  }
}

TEST_CASE("a report keeps users' text as text") {
  const Terminal deepnet;
  REQUIRE(deepnet("train --max-update 2 --save-dir '<img src=x>'" + kSmall).status == 0);
  REQUIRE(deepnet("report '<img src=x>' --title '</script><b>' --output page.html").status == 0);
  const std::string page = deepnet.read("page.html");
  CHECK((has(page, "\\u003cimg src=x>") && !has(page, "<img") && !has(page, "<b>")));
  CHECK(deepnet("report page.html --output other.html").refused(1, "has nothing to draw"));
  CHECK(deepnet("report '<img src=x>' --output '<img src=x>/layers.csv'").refused(2, "destroy"));
}

TEST_CASE("report takes what each command saves, and names what it cannot draw") {
  const Terminal deepnet;
  const auto page_of = [&](const std::string& command, const std::string& file) {
    deepnet.write(file, deepnet(command + kSmall).out);
    const Outcome outcome = deepnet("report --output page.html " + file);
    CAPTURE(command, outcome.err);
    CHECK(outcome.status == 0);
    return deepnet.read("page.html");
  };
  CHECK(has(page_of("probe --json", "a.json"), R"("probes":[)"));
  CHECK(has(page_of("probe --csv", "a.csv"), R"("probes":[)"));
  CHECK(has(page_of("audit --json", "b.json"), R"("audits":[)"));
  CHECK(has(page_of("train --max-update 1 --save-dir all/one --json", "c.json"), R"("runs":[)"));
  for (const char* input : {"all", "all/one/layers.csv", "all/one/summary.json"})
    CHECK(deepnet(fmt::format("report {} --output page.html", input)).status == 0);

  deepnet.write("d.json", R"({"layers": [3]})");
  CHECK(deepnet("report d.json").refused(1, "d.json is not the output of a command"));
  std::filesystem::create_directory(deepnet / "loop");
  for (const std::string file : {"loop/verify.json", "loop/sweep.json"}) {
    deepnet.write(file, R"({"save_dir": "loop"})");
    CHECK(deepnet("report loop").refused(1, file + " is not the output of a command"));
    CHECK(deepnet("report " + file).refused(1, file + " is not the output of a command"));
  }
  std::filesystem::remove_all(deepnet / "all/one");
  CHECK(deepnet("report c.json").refused(1, "which is not there"));
  CHECK(deepnet("report all").refused(1, "holds neither"));
}

TEST_CASE("every recipe is a valid config") {
  const Terminal deepnet;
  const char* small_grid = kSanitized ? "--depths 1 --seeds 1 --lrs 1e-3" : "--depths 1 --seeds 1";
  for (const auto& entry : std::filesystem::directory_iterator(DEEPNET_RECIPES)) {
    const bool is_sweep = entry.path().stem().string().starts_with("sweep");
    if (kSanitized && is_sweep && entry.path().stem() != "sweep-muon") continue;
    const Outcome outcome = deepnet(fmt::format("{} --config '{}' --max-update 1 --dim 8 --ffn-dim 8 {}",
                                                is_sweep ? "sweep" : "train", entry.path().string(),
                                                is_sweep ? small_grid : "--layers 1"));
    CAPTURE(entry.path().string());
    CHECK((outcome.status == 0 || outcome.refused(1, "cannot read multi30k/")));
  }
}

}  // namespace deepnet::test
