#include "tools/score/scores.hpp"

#include <cmath>
#include <unordered_map>

#include "tools/io/text.hpp"
#include "tools/score/tokenizers.hpp"

namespace deepnet::tools {
namespace {

/// A string, and where each of its words or letters starts.
struct Units {
  std::string text;
  std::vector<std::size_t> starts{0};

  void add(std::string_view unit, std::string_view separator) {
    starts.push_back(text.append(unit).append(separator).size());
  }
  Index ngrams(Index order) const { return std::max<Index>(0, length(starts) - order); }
  std::string_view ngram(Index i, Index order) const {
    return std::string_view(text).substr(starts[i], starts[i + order] - starts[i]);
  }
};

Units word_units(const std::string& line) {
  Units units;
  for (const std::string_view word : split_words(line)) units.add(word, " ");
  return units;
}

Units letter_units(const std::string& line) {
  Units units;
  for (std::string_view word : split_words(line)) {
    while (!word.empty()) units.add(take_letter(word).bytes, "");
  }
  return units;
}

/// Counts of one order's n-grams.
struct Overlap {
  double hypothesis = 0, reference = 0, shared = 0;

  Overlap& operator+=(const Overlap& other) {
    hypothesis += other.hypothesis;
    reference += other.reference;
    shared += other.shared;
    return *this;
  }
};
using WordOrders = std::array<Overlap, 4>;
using LetterOrders = std::array<Overlap, 6>;

/// An n-gram of the output matches as often as any one reference has it. The reference's count is that of the
/// one nearest to the output in length, the shorter of two.
Overlap overlap_of(const Units& output, std::span<const Units> references, Index order) {
  std::unordered_map<std::string_view, Index> unmatched;
  for (const Units& wanted : references) {
    std::unordered_map<std::string_view, Index> own;
    for (Index i = 0; i < wanted.ngrams(order); ++i) {
      Index& most = unmatched[wanted.ngram(i, order)];
      most = std::max(most, ++own[wanted.ngram(i, order)]);
    }
  }
  const Units& nearest = *std::ranges::min_element(references, {}, [&](const Units& wanted) {
    return std::pair(std::abs(wanted.ngrams(1) - output.ngrams(1)), wanted.ngrams(1));
  });
  Overlap overlap{static_cast<double>(output.ngrams(order)), static_cast<double>(nearest.ngrams(order))};
  for (Index i = 0; i < output.ngrams(order); ++i)
    overlap.shared += unmatched[output.ngram(i, order)]-- > 0 ? 1 : 0;
  return overlap;
}

void fill_bleu(const WordOrders& orders, Scores& scores) {
  const Overlap& words = orders[0];
  scores.hypothesis_words = std::llround(words.hypothesis);
  scores.reference_words = std::llround(words.reference);
  scores.brevity_penalty =
      words.hypothesis < words.reference ? std::exp(1 - words.reference / words.hypothesis) : 1;
  if (words.shared == 0) return;
  double stand_in = 1;  // for a count of zero: a half, then a quarter, and so on
  double product = 1;
  for (std::size_t n = 0; n < orders.size(); ++n) {
    if (orders[n].hypothesis == 0) return;
    if (orders[n].shared == 0) stand_in /= 2;
    scores.precisions[n] = 100 * (orders[n].shared > 0 ? orders[n].shared : stand_in) / orders[n].hypothesis;
    product *= scores.precisions[n];
  }
  scores.bleu = scores.brevity_penalty * std::pow(product, 0.25);
}

double chrf_of(const LetterOrders& orders) {
  constexpr double kBetaSquared = 4;
  double precision = 0;
  double recall = 0;
  double present = 0;
  for (const Overlap& order : orders) {
    if (order.hypothesis == 0 || order.reference == 0) continue;
    precision += order.shared / order.hypothesis;
    recall += order.shared / order.reference;
    ++present;
  }
  if (precision == 0) return 0;
  precision /= present;
  recall /= present;
  return 100 * ((1 + kBetaSquared) * precision * recall / (kBetaSquared * precision + recall));
}

/// chrF takes each line's counts from the reference that suits it best.
LetterOrders letter_overlaps(const std::string& hypothesis, const References& references, std::size_t line) {
  const Units output = letter_units(hypothesis);
  std::vector<LetterOrders> each(references.size());
  for (std::size_t r = 0; r < references.size(); ++r) {
    const std::array wanted{letter_units(references[r][line])};
    for (Index n = 1; n <= length(each[r]) && wanted[0].ngrams(n) > 0; ++n)
      each[r][n - 1] = overlap_of(output, wanted, n);
  }
  return *std::ranges::max_element(each, {}, chrf_of);
}

}  // namespace

Scores score(const std::vector<std::string>& hypotheses, const References& references, Tokenizer tokenizer) {
  require(!hypotheses.empty() && !references.empty(), "there is nothing to score");
  for (const std::vector<std::string>& lines : references)
    require(lines.size() == hypotheses.size(), "cannot score {} hypotheses against {} references",
            hypotheses.size(), lines.size());
  WordOrders word_orders;
  LetterOrders letter_orders;
  Scores scores;
  for (std::size_t i = 0; i < hypotheses.size(); ++i) {
    const Units output = word_units(tokenize(hypotheses[i], tokenizer));
    std::vector<Units> wanted;
    bool exact = false;
    for (const std::vector<std::string>& lines : references) {
      wanted.push_back(word_units(tokenize(lines[i], tokenizer)));
      exact = exact || split_words(hypotheses[i]) == split_words(lines[i]);
    }
    for (Index n = 1; n <= length(word_orders); ++n) word_orders[n - 1] += overlap_of(output, wanted, n);
    const LetterOrders letters = letter_overlaps(hypotheses[i], references, i);
    for (std::size_t n = 0; n < letters.size(); ++n) letter_orders[n] += letters[n];
    scores.exact_match += exact ? 1 : 0;
  }
  scores.exact_match /= static_cast<double>(hypotheses.size());
  fill_bleu(word_orders, scores);
  scores.chrf = chrf_of(letter_orders);
  return scores;
}

std::string bleu_signature(Index references, Tokenizer tokenizer) {
  return fmt::format("nrefs:{}|case:mixed|eff:no|tok:{}|smooth:exp|version:2.6.0", references,
                     kTokenizers[tokenizer]);
}

std::string chrf_signature(Index references) {
  return fmt::format("nrefs:{}|case:mixed|eff:yes|nc:6|nw:0|space:no|version:2.6.0", references);
}

}  // namespace deepnet::tools
