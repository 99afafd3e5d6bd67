#include "tests/cli/program.hpp"

namespace deepnet::test {
namespace {

const std::string kGrid =
    "depths = 2\nlrs = '1e-3,1e-2'\nwarmups = 0\ndim = 16\nffn-dim = 16\nmax-update = 6\n";

std::vector<std::string> schemes_in(const Json& sweep) {
  std::vector<std::string> names;
  for (const Json& best : sweep["best"])
    names.push_back(best["variant"].is_null() ? best["scheme"] : best["variant"]);
  return names;
}

}  // namespace

TEST_CASE("a sweep goes on past a diverged cell, and resumes without repeating one") {
  const Terminal deepnet;
  const std::string sweep =
      "sweep --schemes deepnorm,rezero --depths 2 --lrs 0.1,1e30 --optimizer sgd --dim 16 --max-update 20 "
      "--save-dir grid --json ";
  const Json first = deepnet(sweep).json();
  CHECK((first["cells"][1]["status"] == "diverged" && first["best"][0]["lr"] == 0.1));
  CHECK(lines_in(deepnet.read("grid/sweep.csv")) == 5);
  CHECK(deepnet(sweep).refused(1, "already holds a sweep"));
  CHECK(deepnet(sweep + "--resume --max-update 30").refused(1, "max-update was 20"));

  std::filesystem::remove(deepnet /
                          "grid/cells/rezero-2-lr0.1-warmup50-seed1/summary.json");  // as a kill leaves it
  const Outcome second = deepnet("sweep --save-dir grid --resume --seeds 2 --json");
  CHECK(lines_in(second.err) == 5);
  CHECK(second.json()["cells"][0] == first["cells"][0]);
  CHECK(second.json()["cells"][4]["valid_loss"] == first["cells"][2]["valid_loss"]);
  CHECK(deepnet("report grid").status == 0);
}

TEST_CASE("a sweep checks everything first, reads its data once, and never mixes two corpora") {
  const Terminal deepnet;
  const std::string sweep =
      "sweep --schemes deepnorm --depths 1 --dim 16 --max-update 3 --save-dir grid --json ";
  deepnet.write("one", "a b\tb a\nb\ta\n");
  deepnet.write("two", "a b\tb a\na\tb\n");
  CHECK(deepnet.refuses(sweep + "--schemes custom --skip-scale '1/(l-1)'", 2, "skip-scale"));
  const Json first = deepnet(sweep + "--lrs 1e-3,2e-3 --train-tsv one").json();
  CHECK(deepnet.refuses(sweep + "--overwrite --train-tsv typo", 1, "cannot read typo"));
  CHECK(deepnet.refuses(sweep + "--resume --train-tsv two --lrs 3e-3", 1, "data has changed"));
  CHECK(deepnet.refuses(sweep + "--resume --max-update 4 --lrs 3e-3", 1, "max-update was 3"));
  CHECK(deepnet(sweep + "--resume --lrs 2e-3").json()["cells"] == first["cells"]);

  REQUIRE(mkfifo((deepnet / "pipe").c_str(), 0600) == 0);
  const pid_t child = deepnet.start(sweep + "--overwrite --lrs 1e-3,3e-3 --train-tsv pipe");
  std::ofstream(deepnet / "pipe") << deepnet.read("two");
  CHECK(deepnet.finish(child).json()["cells"].size() == 2);
  const Json widened = deepnet(sweep + "--resume --lrs 2e-3 --train-tsv two").json()["cells"];
  CHECK((widened.size() == 3 && widened[1]["lr"] == 2e-3 &&
         widened[1]["valid_loss"] != first["cells"][1]["valid_loss"]));
}

TEST_CASE("variants share a table with built-in schemes, and each is the run that train would make") {
  const Terminal deepnet;
  deepnet.write("sweep.toml", kGrid + R"(schemes = "deepnorm-adam"
[variants.spelled]
scheme = "custom"
skip-scale = "S/2"
norm-lr-scale = "1/L"
eps-scale = "2/S"
[variants.longer]
scheme = "custom"
norm-placement = "pre"
adam-betas = [0.8, 0.8]
lr-scheduler = "cosine"
max-update = 9
lrs = [3e-3]
)");
  const Json sweep = deepnet("sweep --config sweep.toml --save-dir grid --json").json();
  CHECK(schemes_in(sweep) == std::vector<std::string>{"deepnorm-adam", "spelled", "longer"});
  const Json& cells = sweep["cells"];
  REQUIRE(cells.size() == 5);
  CHECK(
      (cells[1]["valid_loss"] == cells[3]["valid_loss"] && cells[0]["valid_loss"] != cells[1]["valid_loss"]));
  const Json alone =
      deepnet(
          "train --scheme custom --norm-placement pre --adam-betas 0.8,0.8 --lr-scheduler cosine "
          "--max-update 9 --lr 3e-3 --warmup-updates 0 --shards 1 --json" +
          kSmall)
          .json();
  CHECK(cells[4]["valid_loss"] == alone["valid"]["loss"]);
  CHECK(has(deepnet.read("grid/sweep.csv"), ",longer-2-lr0.003-warmup0-seed1,longer,true,\n"));

  // The record alone holds the variants.
  const Outcome again = deepnet("sweep --resume --save-dir grid --json");
  CHECK((again.json() == sweep && again.err.empty()));
  CHECK(deepnet("sweep --config grid/sweep.toml --save-dir copy --json").json()["cells"][4]["valid_loss"] ==
        cells[4]["valid_loss"]);

  // Flags override the variants, and narrow the grid for good.
  const Outcome widened = deepnet("sweep --resume --save-dir grid --schemes longer --lrs 1e-2 --json");
  CHECK((lines_in(widened.err) == 1 && widened.json()["cells"].size() == 6));
  CHECK(deepnet("sweep --resume --save-dir grid --json").json()["cells"].size() == 6);
  CHECK(deepnet.refuses("sweep --resume --save-dir grid --skip-scale 2", 1, "skip-scale was"));
  deepnet.write("edited.toml", "[variants.spelled]\nscheme = 'custom'\nskip-scale = 'S'\n");
  CHECK(deepnet.refuses("sweep --resume --save-dir grid --config edited.toml", 1,
                        "skip-scale was S/2 and is now S"));
}

TEST_CASE("variants take the place of the usual schemes, and one may tune a built-in scheme by its name") {
  const Terminal deepnet;
  deepnet.write("sweep.toml",
                kGrid + "[variants.keel]\nlrs = 0.1\n[variants.completep]\n[variants.b2t]\nskip = true\n");
  const Json sweep = deepnet("sweep --config sweep.toml --json").json();
  CHECK(schemes_in(sweep) == std::vector<std::string>{"keel", "completep"});
  CHECK((sweep["cells"].size() == 3 && sweep["cells"][0]["scheme"] == "keel" &&
         sweep["cells"][0]["lr"] == 0.1));
  CHECK(schemes_in(deepnet("sweep --config sweep.toml --json --schemes b2t,rezero").json()) ==
        std::vector<std::string>{"b2t", "rezero"});
}

TEST_CASE("a bad variant is refused by name, before anything is written") {
  const Terminal deepnet;
  for (const auto& [variants, cause] : std::map<std::string, std::string>{
           {"[variants.a]\nskip-scale = '2'", "variant a: it needs a scheme"},
           {"[variants.a]\nscheme = 'deepnorm'\nskip-scale = '2'",
            "variant a: deepnorm has no option skip-scale"},
           {"[variants.a]\nscheme = 'custom'\nskip-scale = '2*K'", "variant a: skip-scale: at character 3"},
           {"[variants.a]\nscheme = 'nope'\nskip = true\n[variants.keel]",
            "variant a: there is no scheme called 'nope'"},
           {"[variants.keel]\nscheme = 'b2t'", "name of one scheme, but runs b2t"},
           {"[variants.keel]\ntask = 'sort'", "line 8: task is the same for every variant"},
           {"[variants.keel]\nlr = 0.1", "did you mean lrs?"},
           {"[variants.keel]\ndim = 'wide'", "line 8: dim needs a whole number"},
           {"[variants.keel]\nskip = true", "every variant is skipped"},
           {"[variants.'../up']", "line 7: a variant's name"},
           {"[variants.'=1+1']", "a variant's name"},
           {"[variants]\nscheme = 'keel'", "belongs to no variant"},
           {"[[variant]]\nname = 'a'", "as in [variants.NAME]"}}) {
    deepnet.write("sweep.toml", kGrid + variants);
    CAPTURE(variants);
    CHECK(deepnet.refuses("sweep --config sweep.toml --save-dir grid", 2, cause));
  }
  deepnet.write("train.toml", "[variants.keel]\n");
  CHECK(deepnet.refuses("train --config train.toml", 2, "the only tables are a sweep's"));
}

TEST_CASE("a best rate at the edge of its grid is marked, until the grid is widened") {
  const Terminal deepnet;
  const std::string sweep =
      "sweep --schemes completep --depths 1 --dim 16 --max-update 20 --warmups 0 --save-dir ";
  const auto edge_after = [&](const std::string& more) {
    return deepnet(sweep + more + " --json").json()["best"][0]["edge"];
  };
  CHECK(edge_after("grid --lrs 1e-2") == "only");
  CHECK(edge_after("grid --resume --lrs 1e-6") == "highest");
  CHECK(has(deepnet(sweep + "grid --resume").out, "> The highest rate tried"));
  CHECK(edge_after("grid --resume --lrs 1e30").is_null());
  CHECK_FALSE(has(deepnet(sweep + "grid --resume").out, "edge"));
  CHECK(edge_after("other --lrs 1e30,1e-2") == "lowest");
}

TEST_CASE("a sweep of cups has each cell's reach in its table") {
  const Terminal deepnet;
  const Json sweep =
      deepnet(
          "sweep --task cups --architecture encoder-only --schemes prenorm --depths 1 --lrs 1e-2 "
          "--max-length 2 --dim 16 --max-update 100 --save-dir grid --json")
          .json();
  CHECK(deepnet.read("grid/sweep.csv").ends_with("," + sweep["cells"][0].at("reach").dump() + "\n"));
}

}  // namespace deepnet::test
