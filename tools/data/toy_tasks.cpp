#include "tools/data/toy_tasks.hpp"

#include "tools/data/cups.hpp"

namespace deepnet::tools {

ToyDataset::ToyDataset(const DataConfig& config, Key key)
    : toy_(config.toy), most_pairs_(config.batch_size), most_tokens_(config.max_tokens), key_(key) {
  const bool symbolic = !toy_.has_words();
  std::vector<std::string> words;
  if (!symbolic) words = toy_.task == Task::numbers ? number_words() : grammar_words();
  for (Index symbol = 0; symbolic && symbol < toy_.symbols; ++symbol) words.push_back(std::to_string(symbol));
  vocabulary = toy_.task == Task::cups ? cups_vocabulary() : Vocabulary::of_words(words);
  for (std::size_t i = 0; !symbolic && i < words.size(); ++i) {
    vocabulary.encode(words[i], source_);
    ids_[words[i]] = source_.back();
  }

  constexpr Index kValidationPairs = 256;
  constexpr Index kValidationTokens = 4096;
  ValidationSet& set = validation.emplace_back();
  Draws draws(Key().fold("validation"));  // the same for every seed, so that runs compare
  while (set.pairs.size() < kValidationPairs &&
         (set.pairs.size() < 2 || length(set.pairs.target.tokens()) < kValidationTokens)) {
    draw_on_side(draws, *toy_.max_length, true);
    set.pairs.add(source_, target_);
    set.sources.push_back(vocabulary.decode(source_));
    set.references.push_back(vocabulary.decode(target_));
  }

  const Index typical = length(set.pairs.target.tokens()) / set.pairs.size() +
                        (toy_.min_length == toy_.max_length && symbolic ? 0 : 1);
  const Index by_tokens = std::max<Index>(1, most_tokens_ / typical);
  const Index pairs =
      most_tokens_ == 0 || (most_pairs_ > 0 && most_pairs_ < by_tokens) ? most_pairs_ : by_tokens;
  batch_size = {pairs, pairs * typical, pairs * typical};
  description = fmt::format("the {} task, {} held-out pairs", kTasks[*toy_.task], set.pairs.size());
  fingerprint = kTasks[*toy_.task];
}

void ToyDataset::draw(Draws& draws, Index longest) {
  source_.clear();
  target_.clear();
  const auto draw_length = [&] {
    return std::min(longest, *toy_.min_length + draws.below(*toy_.max_length - *toy_.min_length + 1));
  };
  if (toy_.task == Task::cups) {
    draw_game(draws, draw_length(), toy_.repetitive_games, source_, target_);
  } else if (ids_.empty()) {
    for (Index left = draw_length(); left > 0; --left)
      source_.push_back(static_cast<Token>(kFirstWord + draws.below(toy_.symbols)));
    target_ = source_;
    if (toy_.task == Task::reverse) std::reverse(target_.begin(), target_.end());
    if (toy_.task == Task::sort) std::sort(target_.begin(), target_.end());
  } else {
    words_.english.clear();
    words_.german.clear();
    // Short numbers are as common as long ones.
    constexpr std::array<Index, 5> kLimits{100, 1000, 10'000, 100'000, 1'000'000};
    if (toy_.task == Task::grammar) {
      draw_sentence(draws, words_);
    } else {
      spell_number(draws.below(kLimits[draws.below(length(kLimits))]), words_);
    }
    for (const std::string_view word : words_.english) source_.push_back(ids_.find(word)->second);
    for (const std::string_view word : words_.german) target_.push_back(ids_.find(word)->second);
  }
  source_.push_back(kEos);
  target_.push_back(kEos);
}

void ToyDataset::draw_on_side(Draws& draws, Index longest, bool for_validation) {
  for (int attempt = 0; attempt < 10'000; ++attempt) {
    draw(draws, longest);
    Key hash;
    for (Index i = 1; i < length(source_); ++i) hash = hash.fold(source_[i]);
    // Adding the first token makes sure that both sides have sources, however few the symbols.
    const std::uint64_t period =
        ids_.empty() && toy_.task != Task::cups ? std::min<Index>(8, toy_.symbols) : 8;
    if (((hash.bits() % period + source_[0]) % period == 0) == for_validation) return;
  }
  fail<UsageError>("the task has too few different sequences to hold some out");
}

void ToyDataset::next(DataPosition& position, Batch& batch) {
  // Each doubling takes as long as the last, since the first few lengths are the hardest to learn.
  const bool growing = position.batch < toy_.length_warmup;
  const Index longest =
      growing ? std::llround(std::pow(*toy_.max_length, static_cast<double>(position.batch) /
                                                            static_cast<double>(toy_.length_warmup)))
              : *toy_.max_length;
  Draws draws(key_.fold(position.batch++));
  Index tokens = 0;
  for (Index pairs = 0; most_pairs_ == 0 || pairs < most_pairs_; ++pairs) {
    draw_on_side(draws, longest, false);
    tokens += std::max(length(source_), length(target_));
    if (most_tokens_ > 0 && pairs > 0 && tokens > most_tokens_) return;
    batch.add(source_, target_);
  }
}

}  // namespace deepnet::tools
