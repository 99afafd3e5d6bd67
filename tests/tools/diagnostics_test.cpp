#include <random>

#include "tests/support.hpp"
#include "tools/diagnose/blind_loss.hpp"
#include "tools/score/scores.hpp"

namespace deepnet::test {

using namespace tools;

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

TEST_CASE("the blind loss is the entropy that each kind of clue leaves") {
  // Two random words of 8, the second again, and the end.
  const auto draw = [](Index count, unsigned seed) {
    std::mt19937 random(seed);
    Sentences sentences;
    for (Index i = 0; i < count; ++i) {
      const auto first = static_cast<Token>(4 + random() % 8);
      const auto second = static_cast<Token>(4 + random() % 8);
      sentences.add(std::vector<Token>{first, second, second, kEos});
    }
    return sentences;
  };
  const Sentences seen = draw(5000, 1);
  const Sentences held_out = draw(500, 2);
  CHECK(near(blind_loss(seen, held_out, 64, Conditioning::none),
             0.75 * std::log(8 / 0.75) + 0.25 * std::log(4), 0.02));
  CHECK(near(blind_loss(seen, held_out, 64, Conditioning::position), 0.75 * std::log(8), 0.02));
  CHECK(near(blind_loss(seen, held_out, 64, Conditioning::position_and_prefix), 0.5 * std::log(8), 0.02));
  CHECK(near(blind_loss({}, held_out, 64, Conditioning::position_and_prefix), std::log(64), 1e-9));
}

}  // namespace deepnet::test
