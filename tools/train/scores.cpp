#include "tools/train/scores.hpp"

#include <cmath>
#include <unordered_map>

#include "tools/io/text.hpp"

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
    while (!word.empty()) {
      const std::string_view before = word;
      if (!take_code_point(word)) word.remove_prefix(1);
      units.add(before.substr(0, before.size() - word.size()), "");
    }
  }
  return units;
}

struct Overlap {
  double hypothesis = 0, reference = 0, shared = 0;

  void add(const Units& output, const Units& wanted, Index order) {
    std::unordered_map<std::string_view, Index> unmatched;
    for (Index i = 0; i < wanted.ngrams(order); ++i) ++unmatched[wanted.ngram(i, order)];
    for (Index i = 0; i < output.ngrams(order); ++i)
      shared += unmatched[output.ngram(i, order)]-- > 0 ? 1 : 0;
    hypothesis += static_cast<double>(output.ngrams(order));
    reference += static_cast<double>(wanted.ngrams(order));
  }
};

void fill_bleu(const std::array<Overlap, 4>& orders, Scores& scores) {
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

double chrf_of(const std::array<Overlap, 6>& orders) {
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
  return 100 * (1 + kBetaSquared) * precision * recall / (kBetaSquared * precision + recall) / present;
}

std::string replace_all(const std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != std::string::npos; done = at + from.size()) {
    result.append(text, done, at - done).append(to);
  }
  return result.append(text, done);
}

/// Puts spaces around the first or the second letter of each pair that matches, never using a letter twice.
template <typename Matches>
std::string set_apart(const std::string& text, bool second, Matches matches) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i + 1 == text.size() || !matches(text[i], text[i + 1])) {
      result += text[i];
      continue;
    }
    result +=
        second ? std::string{text[i], ' ', text[i + 1], ' '} : std::string{' ', text[i], ' ', text[i + 1]};
    ++i;
  }
  return result;
}

}  // namespace

std::string tokenize_13a(std::string line) {
  for (const auto& [from, to] :
       {std::pair("<skipped>", ""), {"&quot;", "\""}, {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}}) {
    line = replace_all(line, from, to);
  }
  std::string text;
  for (const char letter : " " + line + " ") {
    const bool alone =
        std::string_view(" !\"#$%&()*+/:;<=>?@[\\]^_`{|}~").find(letter) != std::string_view::npos;
    text += alone ? std::string{' ', letter, ' '} : std::string{letter};
  }
  const auto digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto stop = [](char c) { return c == '.' || c == ','; };
  text = set_apart(text, true, [&](char a, char b) { return !digit(a) && stop(b); });
  text = set_apart(text, false, [&](char a, char b) { return stop(a) && !digit(b); });
  text = set_apart(text, true, [&](char a, char b) { return digit(a) && b == '-'; });
  return squeeze_spaces(text);
}

Scores score(const std::vector<std::string>& hypotheses, const std::vector<std::string>& references,
             const std::string& tokenize) {
  require(hypotheses.size() == references.size() && !references.empty(),
          "cannot score {} hypotheses against {} references", hypotheses.size(), references.size());
  const auto words = [&](const std::string& line) {
    return word_units(tokenize == "13a" ? tokenize_13a(line) : line);
  };
  std::array<Overlap, 4> word_orders;
  std::array<Overlap, 6> letter_orders;
  Scores scores;
  for (std::size_t i = 0; i < references.size(); ++i) {
    const Units output = words(hypotheses[i]);
    const Units wanted = words(references[i]);
    for (Index n = 1; n <= length(word_orders); ++n) word_orders[n - 1].add(output, wanted, n);
    const Units output_letters = letter_units(hypotheses[i]);
    const Units wanted_letters = letter_units(references[i]);
    for (Index n = 1; n <= length(letter_orders) && wanted_letters.ngrams(n) > 0; ++n) {
      letter_orders[n - 1].add(output_letters, wanted_letters, n);
    }
    scores.exact_match += split_words(hypotheses[i]) == split_words(references[i]) ? 1 : 0;
  }
  scores.exact_match /= static_cast<double>(references.size());
  fill_bleu(word_orders, scores);
  scores.chrf = chrf_of(letter_orders);
  return scores;
}

std::string bleu_signature(const std::string& tokenize) {
  return fmt::format("nrefs:1|case:mixed|eff:no|tok:{}|smooth:exp|version:2.6.0", tokenize);
}

}  // namespace deepnet::tools
