#include "tests/scratch.hpp"
#include "tools/diagnostics/audit.hpp"
#include "tools/diagnostics/depth_quantities.hpp"
#include "tools/diagnostics/fit.hpp"
#include "tools/diagnostics/probe.hpp"
#include "tools/evaluate/scores.hpp"
#include "tools/store/snapshot.hpp"
#include "tools/train/diagnosis.hpp"

namespace deepnet::test {

using namespace tools;

TEST_CASE("every scheme gives the loss and the gradients that PyTorch gave") {
  const Scratch scratch;
  for (const std::string scheme : {"postnorm", "prenorm", "deepnorm", "postnorm-init", "prenorm-rms",
                                   "rezero", "b2t", "olmo2", "admin", "subln", "keel"}) {
    CAPTURE(scheme);
    const TensorReader file(fixture("pytorch/" + scheme + ".safetensors"));
    ModelConfig config = model_in(file);
    config.scheme = scheme;
    const ProbeRequest request{
        {}, &file, read_batch(fixture("pytorch/batch.json"), config), 0, scratch / "gradients", ""};
    std::vector<double> actual{probe<float>(Transformer(config), request).loss};
    const TensorReader gradients(scratch / "gradients");
    for (const auto& [name, entry] : gradients.entries()) {
      actual.resize(actual.size() + entry.shape.size());
      gradients.read<double>(name, {&actual[actual.size() - entry.shape.size()], entry.shape});
    }
    std::vector<double> expected(file.entry("expected").shape.size());
    file.read<double>("expected", {expected.data(), {length(expected)}});
    CHECK(distance(actual, expected) < 2e-5);
  }
}

TEST_CASE("the probe sees that ReZero starts as the identity, and that Post-Norm does not") {
  const ProbeRequest request{{}, nullptr, reversal_batch(64, 2, 5, Key(1)), 0, "", "", 2};
  const ProbeResult identity =
      probe<double>(Transformer({.scheme = "rezero", .encoder_layers = 2, .decoder_layers = 2}), request);
  CHECK(identity.skipped.at(3).loss == identity.plain_loss);
  CHECK(near(identity.layers[3].turn_degrees, 0, 1e-5));
  CHECK((identity.layers[3].branch_ratio == 0 && !identity.layers[3].norm_input_rms));

  const ProbeResult busy =
      probe<double>(Transformer({.scheme = "postnorm", .encoder_layers = 2, .decoder_layers = 2}), request);
  CHECK(busy.skipped.at(3).loss != busy.plain_loss);
  CHECK(busy.layers[3].turn_degrees > 30);
  CHECK(near(busy.layers[3].output_rms, 1, 1e-4));
  const Figures& last = busy.sublayers.back();  // ‖x + f‖ lies between ‖x‖ ± ‖f‖, and x has an RMS of 1
  CHECK(near(last.norm_input_rms.value_or(0), std::hypot(1, last.branch_ratio), 0.15));
}

TEST_CASE("a fit finds a slope, and tells a power law from decay and from neither") {
  const auto fit_of = [](const std::function<double(double)>& law) {
    std::vector<Sample> samples;
    for (const double depth : {6, 12, 25, 50, 100}) {
      for (const double noise : normals<double>(8, std::lround(depth), 0.1))
        samples.push_back({depth, law(depth) * std::exp(noise)});
    }
    return fit_depth_law(samples);
  };
  const DepthFit root = fit_of([](double depth) { return 3 / std::sqrt(depth); });
  CHECK((root.shape == "power" && near(root.slope, -0.5, 0.05) && near(root.margin, 0.032, 0.01)));
  const DepthFit decay = fit_of([](double depth) { return std::pow(10, -depth / 7); });
  CHECK((decay.shape == "exponential" && near(decay.decades_a_layer, -1.0 / 7, 1e-3)));
  CHECK(fit_of([](double depth) { return depth == 25 ? 10 : 1; }).shape == "irregular");
  CHECK(fit_of([](double) { return 0; }).shape == "unmeasured");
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
        return to_text(audit(model, weights)["findings"]);
      };
  const auto scaling = [](const std::string& suffix, double factor) {
    return [=](const std::string& name, View<float> values, Weights<float>&) {
      for (float& value : values) value *= name.ends_with(suffix) ? static_cast<float>(factor) : 1;
    };
  };
  const double beta = model.plan(Stack::decoder).beta;
  CHECK(findings_after(scaling("", 1)) == "[]");
  CHECK(has(findings_after(scaling("encoder_attn.v_proj.weight", 1 / beta)), "β was missed"));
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

TEST_CASE("the diagnosis follows its evidence") {
  const RunConfig config;
  const auto diagnosis_of = [&](double loss, double shuffled, double weakest) {
    const LayerLog layers{
        1, 3, {1, 7}, {{"grad_norm", {1, 1, 1, 1, weakest, 1}}, {"norm_input_rms", {1, 1, 1, 1, 1, 9}}}};
    const std::vector<Json> rows(7, {{"step", 1}, {"nll", loss}});
    return diagnose({config, {rows, rows, 7}, layers, {}, {}, loss, 3, shuffled});
  };
  CHECK(diagnosis_of(1, 4, 1)["verdict"] == "trained");
  CHECK(diagnosis_of(2, 2.001, 1)["verdict"] == "ignores_source");
  CHECK(diagnosis_of(3, 3, 1)["first_bad_layer"].is_null());
  const Json stalled = diagnosis_of(3, 3, 0);
  CHECK((stalled["verdict"] == "stalled" && stalled["updates"] == 7 && stalled["first_bad_step"] == 7));
  CHECK(stalled["first_bad_layer"] == Json{{"stack", "decoder"}, {"layer", 0}});
  CHECK(has(to_text(stalled), "underflowed"));
  CHECK(has(to_text(stalled), "in decoder layer 1, from 1 to 9"));
}

TEST_CASE("the scores are those that sacreBLEU 2.6 gave") {
  const Scores scores =
      score({"The dog, aged 3.5, bit the man-child.", "Es war &quot;größer&quot; (4-5 m)", "same", ""},
            {{"The dog, aged 3.5, had bitten the man.", "Es war nicht \"größer\" als 4-5 m.", " same", "x"}},
            Tokenizer::mteval_13a);
  CHECK(near(scores.bleu, 41.66819760, 1e-6));
  CHECK(near(scores.chrf, 48.93619238, 1e-6));
  CHECK(scores.exact_match == 0.25);
  CHECK(score({"1 2 3"}, {{"1 2 3"}}, Tokenizer::none).bleu == 0);

  const std::vector<std::string> outputs{"他说“好”，花了3.5元。", "the cat sat on the the mat"};
  const References both{{"他说“不好”，花了3元。", "the cat is on the mat"},
                        {"她花了3.5元。", "a cat sat on the mat, the dog too"}};
  CHECK(near(score(outputs, both, Tokenizer::zh).bleu, 68.59175664, 1e-6));
  CHECK(near(score(outputs, both, Tokenizer::characters).bleu, 85.18824077, 1e-6));
  CHECK(near(score(outputs, both, Tokenizer::characters).chrf, 60.12877571, 1e-6));
}

}  // namespace deepnet::test
