#include "models/measure/audit.hpp"
#include "models/measure/depth_laws.hpp"
#include "models/measure/model_update.hpp"
#include "models/measure/probe.hpp"
#include "tests/models/small_models.hpp"

namespace deepnet::test {
namespace {

/// Post-Norm with DeepNorm's constants for one stack, as a user would write it. It reads α from the config.
struct Homemade {
  static StackPlan plan(const Depth& depth) {
    return {depth.model.alpha.value_or(std::pow(2 * depth.layers(), 0.25)),
            std::pow(8 * depth.layers(), -0.25)};
  }
  explicit Homemade(Site& site) : alpha(site.plan.alpha), norm(site.add_norm()) {}
  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add_norm(norm, alpha, x, f(x));
  }

  double alpha;
  Norm norm;
};

}  // namespace

TEST_CASE("the probe sees that ReZero starts as the identity, and that Post-Norm does not") {
  const auto probe_of = [](const char* scheme) {
    const Transformer model({.scheme = scheme, .encoder_layers = 2, .decoder_layers = 2});
    return probe(model, model.initial_weights<double>(Key(1).fold("weights")),
                 reversal_batch(64, 2, 5, Key(1)), {.skip_blocks = 2});
  };
  const ProbeResult identity = probe_of("rezero");
  CHECK(identity.skipped.at(3).loss_increase == 0);
  CHECK(near(identity.statistics.layers[3].turn_degrees, 0, 1e-5));
  CHECK((identity.statistics.layers[3].branch_ratio == 0 && !identity.statistics.layers[3].norm_input_rms));

  const ProbeResult busy = probe_of("postnorm");
  CHECK(busy.skipped.at(3).loss_increase != 0);
  CHECK(busy.statistics.layers[3].turn_degrees > 30);
  CHECK(near(busy.statistics.layers[3].output_rms, 1, 1e-4));
  const LayerStats& last =
      busy.statistics.sublayers.back();  // ‖x + f‖ lies between ‖x‖ ± ‖f‖, and x has an RMS of 1
  CHECK(near(last.norm_input_rms.value_or(0), std::hypot(1, last.branch_ratio), 0.15));
}

TEST_CASE("a fresh Post-Norm's tokens are one vector by layer 20, and DeepNorm's are not") {
  const auto layers_of = [](const char* scheme) {
    const Transformer model({.scheme = scheme, .encoder_layers = 20, .decoder_layers = 0});
    return probe(model, model.initial_weights<float>(Key(1)), reversal_batch(64, 2, 7, Key(1)))
        .statistics.layers;
  };
  const LayerStats collapsed = layers_of("postnorm").back();
  CHECK((collapsed.token_similarity > 0.999 && collapsed.attention_entropy > 0.999));
  CHECK(layers_of("deepnorm").back().token_similarity.value_or(1) < 0.5);
}

TEST_CASE("a sentence of one token has neither a similarity nor an entropy") {
  const Transformer model(small_config("prenorm"));
  Batch batch;
  batch.add(std::vector<Token>{kEos}, std::vector<Token>{kEos});
  for (const LayerStats& layer : probe(model, busy_weights<float>(model), batch).statistics.layers)
    CHECK((!layer.token_similarity && !layer.attention_entropy && !layer.lens_loss));
}

TEST_CASE("a fit finds a slope, and tells a power law from decay and from neither") {
  const auto fit_of = [](const std::function<double(double)>& law) {
    std::vector<DepthSample> samples;
    for (const double depth : {6, 12, 25, 50, 100}) {
      for (const double noise : normals<double>(8, std::lround(depth), 0.1))
        samples.push_back({depth, law(depth) * std::exp(noise)});
    }
    return fit_depth_law(samples);
  };
  const DepthFit root = fit_of([](double depth) { return 3 / std::sqrt(depth); });
  CHECK((root.shape == DepthFit::Shape::power && near(root.slope, -0.5, 0.05) &&
         near(root.margin, 0.032, 0.01)));
  const DepthFit decay = fit_of([](double depth) { return std::pow(10, -depth / 7); });
  CHECK((decay.shape == DepthFit::Shape::exponential && near(decay.decades_a_layer, -1.0 / 7, 1e-3)));
  CHECK(fit_of([](double depth) { return depth == 25 ? 10 : 1; }).shape == DepthFit::Shape::irregular);
  CHECK(fit_of([](double) { return 0; }).shape == DepthFit::Shape::unmeasured);
}

TEST_CASE("DeepNet's bound is the same at every depth, and Post-Norm's is not") {
  CHECK(near(update_bound(Transformer({.encoder_layers = 3, .decoder_layers = 40})), 2.012, 1e-3));
  CHECK(near(update_bound(Transformer({.encoder_layers = 0, .decoder_layers = 17})), 1, 1e-12));
  CHECK(update_bound(Transformer({.scheme = "postnorm", .encoder_layers = 0, .decoder_layers = 17})) == 68);
}

TEST_CASE("the audit passes fresh weights, and names each planted mistake") {
  const Transformer model(ModelConfig{});
  const auto findings_after =
      [&](const std::function<void(const std::string&, View<float>, Weights<float>&)>& plant) {
        Weights<float> weights = model.initial_weights<float>(Key(3));
        for (const TensorInfo& tensor : model.layout()->tensors())
          plant(tensor.name, weights[tensor], weights);
        std::string text;
        for (const std::string& finding : audit(model, weights).findings) text += finding + "\n";
        return text;
      };
  const auto scaling = [](const std::string& suffix, double factor) {
    return [=](const std::string& name, View<float> values, Weights<float>&) {
      for (float& value : values) value *= name.ends_with(suffix) ? static_cast<float>(factor) : 1;
    };
  };
  const double beta = model.plan(Stack::decoder).beta;
  CHECK(findings_after(scaling("", 1)).empty());
  CHECK(has(findings_after(scaling("encoder_attn.v_proj.weight", 1 / beta)), "β was missed"));
  CHECK(has(findings_after(scaling("encoder_attn.k_proj.weight", beta)),
            "decoder.layers.*.encoder_attn.k_proj.weight is 0.3"));
  CHECK(has(findings_after(scaling("decoder.embed_tokens.weight", beta)), "does not belong here"));
  CHECK(has(findings_after(scaling("decoder.layers.2.ffn.fc1.weight", 0.85)),
            "but decoder.layers.2.ffn.fc1.weight is 0.8"));
  CHECK(has(findings_after([&](const std::string& name, View<float> values, Weights<float>& all) {
              if (name == "encoder.layers.4.ffn.fc2.weight")
                std::ranges::copy(
                    all[model.layout()->tensors()[model.layout()->find("encoder.layers.0.ffn.fc2.weight")]],
                    values.begin());
            }),
            "encoder.layers.4.ffn.fc2.weight is a clone of encoder.layers.0.ffn.fc2.weight"));
}

TEST_CASE("a user's own scheme goes through the laws as a built-in one does, and is judged") {
  const Scheme own =
      make_scheme<Homemade>("homemade", "", "", "", {{"grad_last", -0.5}, {"update_adam", -3}});
  LawStudy study{.schemes = {own, find_scheme("deepnorm")},
                 .model = small_config("ignored"),
                 .architecture = Architecture::decoder_only,
                 .depths = {8, 2},
                 .seeds = 2};
  const DepthLaws result = measure_depth_laws(study);
  REQUIRE(result.laws.size() == 16);  // there is no encoder
  for (std::size_t i = 0; i < result.laws.size(); i += 2) {
    const Law& law = result.laws[i];
    CHECK((law.scheme == "homemade" && law.points.front().depth == 2));
    CHECK(law.points.back().values == result.laws[i + 1].points.back().values);
  }
  CHECK(result.laws.front().expected == -0.5);
  CHECK((result.laws[10].quantity == Quantity::update_adam && result.laws[10].fails() && !result.hold()));

  study.schemes = {own};
  study.model.alpha = 3;
  CHECK_REFUSED("homemade has no option alpha", measure_depth_laws(study));
  study.schemes.front().options = {"alpha"};
  CHECK(measure_depth_laws(study).laws.front().points.back().mean != result.laws.front().points.back().mean);
  study.schemes.front().predicted_slopes = {{"grad_lst", 0}};
  CHECK_REFUSED("that homemade predicts must be one of grad_last", measure_depth_laws(study));
  study.schemes.clear();
  CHECK_REFUSED("at least one scheme", measure_depth_laws(study));

  const Transformer model(small_config("ignored"), own);
  CHECK(audit(model, model.initial_weights<float>(Key(1))).ok());
}

TEST_CASE("under Adam the update is level only if the branches and the norms both count for 1/L") {
  const auto slope = [](const std::string& scheme, const CustomScheme& formulas = {}) {
    const LawStudy study{.schemes = {find_scheme(scheme)},
                         .model = {.dim = 16, .ffn_dim = 8, .custom = formulas},
                         .architecture = Architecture::decoder_only,
                         .depths = {40, 120},
                         .seeds = 2};
    const Law law = measure_depth_laws(study).laws.at(6);
    REQUIRE(law.quantity == Quantity::update_adam_all);
    return law.fit.slope;
  };
  CHECK(near(slope("deepnorm-adam"), 0, 0.15));
  CHECK(near(slope("completep"), 0, 0.15));
  CHECK(slope("deepnorm") > 0.5);
  CHECK(slope("custom", {.skip_scale = "S/2"}) > 0.5);
  CHECK(slope("custom", {.skip_scale = "sqrt(S)", .norm_lr_scale = "1/L"}) > 0.3);
}

TEST_CASE("a probe tells how many of its blocks it has skipped") {
  const Transformer model(small_config("deepnorm-adam", {1, 6}));
  std::vector<double> shares;
  probe(model, busy_weights<float>(model), ragged_batch(model.config()),
        {.skip_blocks = 3, .on_skipping = [&](double done) { shares.push_back(done); }});
  CHECK(shares == std::vector<double>{0, 0.25, 0.5, 0.75});
}

TEST_CASE("the model update is the RMS change of the output") {
  const Transformer model(small_config("prenorm"));
  Weights<double> weights = busy_weights<double>(model);
  ModelUpdate update(model, ragged_batch(model.config()), weights);
  CHECK(update.measure(weights) == 0);
  // The last norm's bias moves one of the six features of every token.
  weights[model.layout()->tensors()[model.layout()->find("decoder.layer_norm.bias")]][0] += 3;
  CHECK(near(update.measure(weights), 3 / std::sqrt(6), 1e-12));
}

TEST_CASE("a layer's Q, K, V and FFN gradients are those of its tensors") {
  const Transformer model(
      {.scheme = "postnorm", .encoder_layers = 2, .decoder_layers = 3, .activation = Activation::swiglu});
  const LayerStatistics found =
      probe(model, model.initial_weights<double>(Key(1)), reversal_batch(64, 2, 5, Key(1))).statistics;
  const auto norm_of = [&](const std::string& part) {
    double norm = 0;
    for (std::size_t i = 0; i < found.tensors.size(); ++i) {
      const TensorInfo& tensor = model.layout()->tensors()[i];
      if (tensor.name.starts_with("decoder.layers.1." + part) && tensor.shape.rank() == 2)
        norm = std::hypot(norm, found.tensors[i].grad_norm);
    }
    return norm;
  };
  const LayerStats& layer = found.layers.at(3);
  CHECK(layer.query_grad_norm > 0);
  CHECK(layer.query_grad_norm == norm_of("self_attn.q_proj"));
  CHECK(layer.key_grad_norm == norm_of("self_attn.k_proj"));
  CHECK(layer.value_grad_norm == norm_of("self_attn.v_proj"));
  CHECK(near(layer.ffn_grad_norm, norm_of("ffn"), 1e-12));
}

TEST_CASE("the view of a sentence's tokens agrees with the probe, and its points keep their distances") {
  const std::string scheme = GENERATE("postnorm", "deepnorm", "mhc");
  const Index tokens = GENERATE(3, 7);
  const Transformer model({.scheme = scheme, .encoder_layers = 3, .decoder_layers = 2, .heads = 1});
  const Weights<double> weights = model.initial_weights<double>(Key(2));
  const Batch batch = reversal_batch(64, 1, tokens, Key(2));
  const std::vector<LayerStats> layers = probe(model, weights, batch).statistics.layers;
  const std::vector<TokenView> views = view_tokens(model, weights, batch);
  REQUIRE(views.size() == layers.size());
  for (std::size_t layer = 0; layer < views.size(); ++layer) {
    const TokenView& view = views[layer];
    MeanSum similarity, entropy;
    for (Index i = 0; i < tokens; ++i) {
      const Index seen = view.place.stack == Stack::decoder ? i + 1 : tokens;
      double nats = 0;
      for (Index j = 0; j < tokens; ++j) {
        if (j < seen) nats -= view.attention[i][j] * std::log(view.attention[i][j]);
        if (j >= seen) CHECK(view.attention[i][j] == 0);
        if (j >= i) continue;
        similarity.add(view.cosines[i][j]);
        const double apart = std::sqrt(2 - 2 * view.cosines[i][j]);
        const double drawn =
            std::hypot(view.points[i][0] - view.points[j][0], view.points[i][1] - view.points[j][1]);
        CHECK(drawn <= apart + 1e-9);
        if (tokens == 3) CHECK(near(drawn, apart, 1e-6));  // three points lie in a plane
      }
      if (seen > 1) entropy.add(nats / std::log(seen));
    }
    CHECK(near(similarity.sum / similarity.count, layers[layer].token_similarity.value_or(NAN), 1e-9));
    CHECK(near(entropy.sum / entropy.count, layers[layer].attention_entropy.value_or(NAN), 1e-9));
  }
}

}  // namespace deepnet::test
