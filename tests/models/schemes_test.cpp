#include <unistd.h>

#include <numeric>

#include "models/files/weight_files.hpp"
#include "ops/elementary.hpp"
#include "tests/models/small_models.hpp"
#include "tests/scratch.hpp"

namespace deepnet::test {
namespace {

/// A user's scheme with `Norms` norms of one name, which adds f(x) by itself.
template <int Norms>
struct PlainSum {
  static StackPlan plan(const Depth& depth) { return {.alpha = depth.model.alpha.value_or(1)}; }
  explicit PlainSum(Site& site) {
    for (int i = 0; i < Norms; ++i) site.add_norm();
  }
  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return x + f(x);
  }
};

/// On the rate, and on epsilon.
std::vector<double> factors_of(const Transformer& model, const std::string& name) {
  const TensorInfo& tensor = model.layout()->tensors()[model.layout()->find(name)];
  return {tensor.rate_factor, tensor.epsilon_factor};
}

std::string standard_error_of(const std::function<void()>& action) {
  const Scratch scratch;
  const int saved = dup(STDERR_FILENO);
  std::FILE* file = std::fopen((scratch / "stderr").c_str(), "w");
  dup2(fileno(file), STDERR_FILENO);
  action();
  dup2(saved, STDERR_FILENO);
  close(saved);
  std::fclose(file);
  return scratch.read("stderr");
}

}  // namespace

TEST_CASE("a scheme is refused two tensors of one name, and warned once if it goes round f.add") {
  const ModelConfig config = small_config("deepnorm", {0, 2});
  CHECK_REFUSED("already a tensor called decoder.layers.0.self_attn_layer_norm.weight",
                Transformer(config, make_scheme<PlainSum<2>>("mine", "", "", "")));
  const Transformer plain(config, make_scheme<PlainSum<0>>("mine", "", "", ""));
  const std::string warnings = standard_error_of([&] { gradient_of(plain, busy_weights<float>(plain), 2); });
  CHECK((has(warnings, "f.add") && std::ranges::count(warnings, '\n') == 1));
  const Transformer built_in(config);
  CHECK(standard_error_of([&] { gradient_of(built_in, busy_weights<float>(built_in)); }).empty());
}

TEST_CASE("DeepNorm's constants are the paper's") {
  const auto is = [](Index encoder, Index decoder, Stack stack, double alpha, double beta) {
    const StackPlan plan =
        find_scheme("deepnorm").plan({{.encoder_layers = encoder, .decoder_layers = decoder}, stack});
    return near(plan.alpha, alpha, 1e-4) && near(plan.beta, beta, 1e-4);
  };
  CHECK(is(500, 500, Stack::encoder, 5.6482, 0.1248));
  CHECK(is(500, 500, Stack::decoder, 6.2233, 0.1136));
  CHECK(is(16, 1, Stack::encoder, 1.62, 0.435));
  CHECK(is(8, 0, Stack::encoder, 2, 0.35355));
  CHECK(is(0, 8, Stack::decoder, 2, 0.35355));
}

TEST_CASE("each scheme draws each tensor with its own deviation") {
  // At 4+6 layers, the gains on: Q and K of encoder layer 1; the value path there; then in decoder layer 1,
  // on the value path of self-attention and the FFN, and on that of cross-attention.
  const std::map<std::string, std::array<double, 4>> special{{"deepnorm", {1, 0.5500, 0.3433, 0.3433}},
                                                             {"postnorm-init", {1.0 / 3, 1.0 / 3, 0.2, 0.2}},
                                                             {"subln", {1, 1.4154, 1.7001, 1}},
                                                             {"prenorm-scaled", {1, 0.3536, 0.2357, 0.2357}}};
  for (const std::string name :
       {"postnorm", "prenorm", "deepnorm", "postnorm-init", "prenorm-rms", "rezero", "b2t", "olmo2", "admin",
        "subln", "keel", "prenorm-scaled", "completep", "deepnorm-adam"}) {
    const Transformer model({.scheme = name, .encoder_layers = 4, .decoder_layers = 6});
    const Weights<float> weights = model.initial_weights<float>(Key(1));
    const auto [query, encoder, decoder, cross] =
        special.contains(name) ? special.at(name) : std::array<double, 4>{1, 1, 1, 1};
    const double square = 0.125;  // Xavier's deviation at 64 by 64
    const double wide = std::sqrt(2.0 / 192);
    std::map<std::string, double> expected{{"encoder.embed_tokens.weight", 0.125},
                                           {"decoder.output_projection.weight", 0.125},
                                           {"encoder.layers.1.self_attn.q_proj.weight", query * square},
                                           {"encoder.layers.1.self_attn.k_proj.weight", query * square},
                                           {"encoder.layers.1.self_attn.v_proj.weight", encoder * square},
                                           {"encoder.layers.1.self_attn.out_proj.weight", encoder * square},
                                           {"encoder.layers.1.ffn.fc1.weight", encoder * wide},
                                           {"decoder.layers.1.ffn.fc2.weight", decoder * wide},
                                           {"decoder.layers.1.self_attn.v_proj.weight", decoder * square},
                                           {"decoder.layers.1.encoder_attn.v_proj.weight", cross * square},
                                           {"decoder.layers.1.encoder_attn.out_proj.weight", cross * square},
                                           {"decoder.layers.1.ffn.fc1.bias", 0}};
    if (name == "rezero") expected["decoder.layers.1.residual_weight"] = 0;
    if (name != "rezero") expected["decoder.layers.1.final_layer_norm.weight"] = 1;
    if (name == "admin") expected["decoder.layers.1.ffn.omega"] = 2.3351;  // sqrt(19 / ln 19 − 1)
    for (const auto& entry : expected) {
      const View<const float> values = weights[model.layout()->tensors()[model.layout()->find(entry.first)]];
      const double rms = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                                   static_cast<double>(values.size()));
      CAPTURE(name, entry.first, rms);
      CHECK(near(rms, entry.second, entry.second * (values.shape().rank() == 2 ? 0.045 : 1e-4)));
    }
  }
}

TEST_CASE("formulas that spell a scheme give its bits") {
  const std::map<std::string, CustomScheme> spellings{
      {"deepnorm",
       {.skip_scale = "decoder ? (3*M)^0.25 : 0.81*(N^4*M)^(1/16)",
        .init_gain = "decoder ? (12*M)^-0.25 : 0.87*(N^4*M)^(-1/16)"}},
      {"deepnorm-adam", {.skip_scale = "S/2", .norm_lr_scale = "1/L", .eps_scale = "2/S"}},
      {"completep", {.placement = NormPlacement::pre, .branch_scale = "1/L", .eps_scale = "1/L"}},
      {"prenorm-scaled", {.placement = NormPlacement::pre, .init_gain = "1/sqrt(S)"}},
      {"postnorm", {}},
      {"prenorm-rms", {NormKind::rms, NormPlacement::pre}}};
  for (const auto& [name, formulas] : spellings) {
    ModelConfig config = small_config("custom");
    config.custom = formulas;
    const Transformer custom(config);
    const Transformer built_in(small_config(name));
    CHECK(gradient_of(custom, custom.initial_weights<float>(Key(1))) ==
          gradient_of(built_in, built_in.initial_weights<float>(Key(1))));
    for (const TensorInfo& tensor : built_in.layout()->tensors())
      CHECK(factors_of(custom, tensor.name) == factors_of(built_in, tensor.name));
  }
}

TEST_CASE("a scale with t is the constant that the weights' updates make it, also from a file") {
  ModelConfig config = small_config("custom");
  config.custom = {.skip_scale = "1+t", .branch_scale = "min(1, t/(4*l))", .norm_scale = "t"};
  const Transformer following(config);
  config.custom = {.skip_scale = "4", .branch_scale = "min(1, 3/(4*l))", .norm_scale = "3"};
  const Transformer fixed(config);
  Weights<float> weights = busy_weights<float>(following);
  weights.set_updates(3);
  const Scratch scratch;
  save_weights(scratch / "weights", weights);
  CHECK(gradient_of(following, load_weights<float>(scratch / "weights", following.layout()), 2, 1) ==
        gradient_of(fixed, busy_weights<float>(fixed), 2));
}

TEST_CASE("a scheme with several streams must leave with one") {
  struct Forgetful {
    static StackPlan plan(const Depth& /*depth*/) { return {.streams = 2}; }
    explicit Forgetful(Site& /*site*/) {}
    static Var<float> connect(Var<float> x, Sublayer<float>& f) { return f.add(1, x, x); }
    static Var<double> connect(Var<double> x, Sublayer<double>& f) { return f.add(1, x, x); }
  };
  const Transformer model(small_config("deepnorm"), make_scheme<Forgetful>("mine", "", "", ""));
  CHECK_REFUSED("its leave() must make one", gradient_of(model, busy_weights<float>(model)));
}

TEST_CASE("a scheme's factors reach the tensors in the layers, and no others") {
  const auto has_factors = [](const Transformer& model, const char* name, double rate, double epsilon) {
    return distance(factors_of(model, name), std::vector{rate, epsilon}) < 1e-15;
  };
  const Transformer pair(small_config("deepnorm-adam", {4, 10}));
  CHECK(has_factors(pair, "encoder.layers.0.final_layer_norm.weight", 0.25, 0.25));
  CHECK(has_factors(pair, "decoder.layers.9.encoder_attn_layer_norm.bias", 0.1, 1.0 / 15));
  CHECK(has_factors(pair, "decoder.layers.3.ffn.fc2.bias", 1, 1.0 / 15));
  CHECK(has_factors(pair, "decoder.layers.3.self_attn.k_proj.weight", 1, 1.0 / 15));
  CHECK(has_factors(pair, "decoder.embed_tokens.weight", 1, 1));
  CHECK(has_factors(pair, "decoder.output_projection.weight", 1, 1));
  CHECK(has_factors(Transformer(small_config("deepnorm-adam", {0, 10})), "decoder.layers.0.ffn.fc1.weight", 1,
                    0.1));

  const Transformer open(small_config("completep", {4, 0}));
  CHECK(has_factors(open, "encoder.layers.2.self_attn_layer_norm.weight", 1, 0.25));
  CHECK(has_factors(open, "encoder.layer_norm.weight", 1, 1));

  ModelConfig config = small_config("custom");
  config.custom = {.layer_lr_scale = "1/l", .norm_lr_scale = "decoder/4", .eps_scale = "10*l"};
  CHECK(has_factors(Transformer(config), "decoder.layers.1.encoder_attn.v_proj.bias", 0.5, 20));
  CHECK(has_factors(Transformer(config), "decoder.layers.1.final_layer_norm.weight", 0.125, 20));
  CHECK(has_factors(Transformer(config), "encoder.layers.0.final_layer_norm.weight", 0, 10));
  config.custom = {.eps_scale = "l-2"};
  CHECK_REFUSED("eps-scale: 'l-2' is -1 in encoder layer l = 1", Transformer(config).layout());
}

TEST_CASE("a bad formula is reported with its position") {
  const auto build = [](const std::string& formula) {
    return Transformer({.scheme = "custom", .custom = {.skip_scale = formula}});
  };
  CHECK_REFUSED("skip-scale: at character 4 of '(2*depth)^0.5'", build("(2*depth)^0.5"));
  CHECK_REFUSED("at character 5", build("(2*L"));
  CHECK_REFUSED("a decimal takes a point", build("0,5"));
  CHECK_REFUSED("is inf in encoder layer l = 2", build("1/(l-2)"));
  CHECK_REFUSED("is inf in encoder layer l = 6 at t = 0", build("1/t"));
  CHECK_REFUSED("at character 7 of 'l>=2?t=1:1': to compare, write ==", build("l>=2?t=1:1"));
  CHECK_REFUSED("init-gain: '1+t' has t", Transformer({.scheme = "custom", .custom = {.init_gain = "1+t"}}));
  CHECK_REFUSED("layer-lr-scale: '1+t' has t",
                Transformer({.scheme = "custom", .custom = {.layer_lr_scale = "1+t"}}));
  CHECK_REFUSED("skip-scale", build(""));
  CHECK_REFUSED("at most 1000", build(std::string(2000, '(')));
}

}  // namespace deepnet::test
