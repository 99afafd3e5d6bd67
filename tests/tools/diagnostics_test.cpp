#include "tests/support.hpp"
#include "tools/evaluate/scores.hpp"
#include "tools/train/diagnosis.hpp"

namespace deepnet::test {

using namespace tools;

TEST_CASE("the diagnosis follows its evidence") {
  const RunConfig config;
  const auto diagnosis_of = [&](double loss, double shuffled, double weakest) {
    const LayerLog layers{
        1, 3, {1, 7}, {{"grad_norm", {1, 1, 1, 1, weakest, 1}}, {"norm_input_rms", {1, 1, 1, 1, 1, 9}}}};
    const std::vector<MetricsRow> rows(7, {.step = 1, .nll = loss});
    return diagnose({config, {rows, rows, 7}, layers, {}, {}, loss, 3, shuffled});
  };
  CHECK(diagnosis_of(1, 4, 1).verdict == Verdict::trained);
  CHECK(diagnosis_of(2, 2.001, 1).verdict == Verdict::ignores_source);
  CHECK_FALSE(diagnosis_of(3, 3, 1).first_bad_layer);
  const Diagnosis stalled = diagnosis_of(3, 3, 0);
  CHECK((stalled.verdict == Verdict::stalled && stalled.updates == 7 && stalled.first_bad_step == 7));
  const Place place = stalled.first_bad_layer.value_or(Place{});
  CHECK((place.stack == Stack::decoder && place.layer == 0));
  CHECK(has(to_text(stalled.evidence), "underflowed"));
  CHECK(has(to_text(stalled.evidence), "in decoder layer 1, from 1 to 9"));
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
