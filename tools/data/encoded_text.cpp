#include "tools/data/encoded_text.hpp"

#include <cmath>

#include "tools/data/hold_out.hpp"
#include "tools/data/tagged_words.hpp"
#include "tools/data/windows.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// Training pairs that stand in for validation in a corpus that is too small to hold any out.
constexpr Index kSamplePairs = 200;
/// The bounds of a max-positions that follows the corpus.
constexpr Range kFittedPositions{256, 1024};

std::string words_of(std::span<const Token> numbers, const WordList& words) {
  std::vector<std::string_view> parts;
  for (const Token number : numbers) parts.push_back(words.counts()[number].first);
  return join(parts, " ");
}

}  // namespace

/// Pairs as they were written, evenly spread over a file whose length is not known yet.
class EncodedText::Sample {
 public:
  void offer(std::string_view source, std::string_view target) {
    if (offered_++ % stride_ != 0) return;
    pairs_.emplace_back(source, target);
    if (length(pairs_) < 2 * kSamplePairs) return;
    for (Index i = 1; i < kSamplePairs; ++i) pairs_[i] = std::move(pairs_[2 * i]);
    pairs_.resize(kSamplePairs);
    stride_ *= 2;
  }

  void for_each(const PairVisitor& visit) const {
    const Index count = std::min(kSamplePairs, length(pairs_));
    for (Index i = 0; i < count; ++i) std::apply(visit, pairs_[i * length(pairs_) / count]);
  }

 private:
  std::vector<std::pair<std::string, std::string>> pairs_;
  Index offered_ = 0;
  Index stride_ = 1;
};

EncodedText::EncodedText(const DataConfig& config, const Vocabulary* given, Dataset& data)
    : config_(config.text),
      most_positions_(config.fit_positions ? kFittedPositions.last : config.max_positions),
      language_model_(config.text.is_language_model()),
      in_windows_(language_model_ && config_.rules.windows) {
  std::vector<std::string> languages;
  for (const std::string& name : config_.directions.empty() ? std::vector<std::string>{""}
                                                            : split_list("directions", config_.directions)) {
    directions_.push_back({name, {}});
    if (!name.empty() && std::ranges::count(languages, target_language(name)) == 0)
      languages.push_back(target_language(name));
  }

  Vocabulary& vocabulary = data.vocabulary;
  if (given != nullptr) vocabulary = *given;
  if (given == nullptr && !config_.sentencepiece_model.empty())
    vocabulary = Vocabulary::of_pieces(Path(config_.sentencepiece_model));
  WordList words;
  const std::vector<Sample> samples = read(vocabulary.splits_at_spaces(), words, data);
  const bool tagged = languages.size() > 1 || config_.rules.tags_one_language;
  if (given == nullptr && config_.sentencepiece_model.empty())
    vocabulary = learn_vocabulary(words, tagged ? length(languages) : 0, config.fit_vocabulary);
  if (given == nullptr) vocabulary.set_languages(languages, tagged);
  for (Direction& direction : directions_) {
    if (!direction.name.empty()) direction.tag = vocabulary.tag(target_language(direction.name));
  }

  encode_words(words, data);
  choose_usable(data);
  if (config.fit_positions) fit_positions();
  read_validation(samples, words, data);
  describe(data);
  data.fingerprint = fingerprint(words, data);
}

void EncodedText::read_file(const PairFiles& files, const PairVisitor& visit) const {
  read_pairs(files, config_, config_.aligned ? checking_alignment(files, visit) : visit);
}

std::vector<EncodedText::Sample> EncodedText::read(bool by_word, WordList& words, Dataset& data) {
  std::vector<std::string_view> parts;
  const auto number = [&](std::string_view line, std::vector<Token>& numbers) {
    numbers.clear();
    if (is_invisible(line)) return;
    split_words(line, parts);
    if (!by_word && !parts.empty()) return numbers.push_back(words.add(join(parts, " ")));
    for (const std::string_view word : parts) numbers.push_back(words.add(word));
  };
  const std::vector<PairFiles> files = training_files(config_);
  std::vector<Sample> samples(files.size());
  std::vector<Token> source_words;
  std::vector<Token> target_words;
  for (std::size_t i = 0; i < files.size(); ++i) {
    bool any_words = false;
    read_file(files[i], [&](std::string_view source, std::string_view target) {
      number(source, source_words);
      number(target, target_words);
      directions_[i].words.add(source_words, target_words);
      if (target_words.empty() || (!language_model_ && source_words.empty())) return;
      any_words = true;
      samples[i].offer(source, target);
      if (!data.first_pair.empty()) return;
      data.first_pair = fmt::format("{:.100}{}{:.100}", squeeze_spaces(source), language_model_ ? "" : " → ",
                                    squeeze_spaces(target));
    });
    require(any_words, "{}{}{}{} has nothing but blank lines to train on",
            files[i].source.empty() ? "" : files[i].source + " with ", files[i].target, files[i].tsv,
            files[i].text);
  }
  return samples;
}

Vocabulary EncodedText::learn_vocabulary(const WordList& words, Index tags, bool fit_size) const {
  constexpr Index kFittedWords = 30'000;
  if (config_.aligned)
    return tagging_vocabulary(words, directions_.front().words, fit_size ? kFittedWords : config_.vocab_size);
  Vocabulary::Learning learning{.size = config_.vocab_size - tags,
                                .every_letter = config_.rules.every_letter,
                                .long_words_too = config_.rules.long_words_too};
  if (fit_size) {
    // A piece must be seen often to be learned, so their number grows as the root of the text's size.
    double bytes = 0;
    for (const auto& [word, count] : words.counts()) bytes += static_cast<double>((length(word) + 1) * count);
    learning.size = std::clamp<Index>(std::llround(1.5 * std::sqrt(bytes)), 200, 8000);
    learning.letters_are_extra = true;
  }
  return Vocabulary::learn(words.counts(), learning);
}

void EncodedText::encode_line(const Vocabulary& vocabulary, std::string_view line,
                              std::vector<Token>& tokens) const {
  if (in_windows_ || length(line) <= most_positions_ * kMostBytesInToken)
    return vocabulary.encode(line, tokens);
  tokens.insert(tokens.end(), most_positions_, kUnk);  // too long, whatever its tokens are
}

void EncodedText::encode_words(const WordList& words, Dataset& data) {
  std::vector<Token> tokens;
  Index unknown = 0;
  Index total = 0;
  for (const auto& [word, count] : words.counts()) {
    tokens.clear();
    encode_line(data.vocabulary, word, tokens);
    spellings_.add(tokens);
    if (!in_windows_ && length(tokens) >= most_positions_) continue;  // never trained on
    unknown += count * std::ranges::count(tokens, kUnk);
    total += count * length(tokens);
  }
  data.unknown_share = static_cast<double>(unknown) / static_cast<double>(std::max<Index>(total, 1));
}

std::vector<std::span<const EncodedText::Pair>> EncodedText::usable() const {
  std::vector<std::span<const Pair>> pairs;
  pairs.reserve(directions_.size());
  for (const Direction& direction : directions_) pairs.emplace_back(direction.usable);
  return pairs;
}

void EncodedText::spell(const Pair& pair, std::vector<Token>& source, std::vector<Token>& target) const {
  const auto append = [&](std::span<const Token> words, std::vector<Token>& tokens) {
    for (const Token word : words)
      tokens.insert(tokens.end(), spellings_[word].begin(), spellings_[word].end());
    tokens.push_back(kEos);
  };
  const Direction& direction = directions_[pair.direction];
  source = direction.tag;
  target.clear();
  if (const Index window = pair.line - direction.words.size(); window >= 0)
    return target.assign(windows_[window].begin(), windows_[window].end());
  if (!language_model_) append(direction.words.source[pair.line], source);
  append(direction.words.target[pair.line], target);
}

void EncodedText::choose_usable(Dataset& data) {
  std::vector<Token> source;
  std::vector<Token> target;

  for (std::size_t number = 0; number < directions_.size(); ++number) {
    Direction& direction = directions_[number];
    for (std::int32_t line = 0; line < direction.words.size(); ++line) {
      Pair pair{line, static_cast<std::uint16_t>(number), 0};
      spell(pair, source, target);
      const Index tokens = std::max(length(source), length(target));
      if (target.size() == 1 || source.size() == direction.tag.size() + 1) {
        ++data.blank_pairs;
      } else if (tokens > most_positions_ && in_windows_) {
        for (const std::span<const Token> window : even_windows(target, most_positions_)) {
          direction.usable.push_back({static_cast<std::int32_t>(direction.words.size() + windows_.size()), 0,
                                      static_cast<std::uint16_t>(window.size())});
          windows_.add(window);
        }
      } else if (tokens > most_positions_) {
        ++data.long_pairs;
      } else {
        pair.tokens = static_cast<std::uint16_t>(tokens);
        direction.usable.push_back(pair);
      }
    }
    require(!direction.usable.empty(),
            "no training pair is left: {} are blank, and {} are longer than max-positions, {} tokens",
            data.blank_pairs, data.long_pairs, most_positions_);
  }
}

void EncodedText::fit_positions() {
  most_positions_ = kFittedPositions.first;
  for (const Direction& direction : directions_)
    most_positions_ =
        std::max<Index>(most_positions_, std::ranges::max(direction.usable, {}, &Pair::tokens).tokens);
}

void EncodedText::describe(Dataset& data) const {
  std::vector<Token> source;
  std::vector<Token> target;
  std::vector<Index> source_lengths;
  for (const Direction& direction : directions_) {
    for (const Pair& pair : direction.usable) {
      spell(pair, source, target);
      data.size.tokens += length(target);
      source_lengths.push_back(length(source));
    }
  }
  data.size.pairs = length(source_lengths);
  data.max_positions = most_positions_;
  const auto nearly_longest = source_lengths.end() - 1 - data.size.pairs / 1000;
  std::ranges::nth_element(source_lengths, nearly_longest);
  if (!language_model_) data.usual_source = *nearly_longest;

  const std::string left_out =
      in_windows_ ? "" : fmt::format(", {} over {} tokens skipped", data.long_pairs, most_positions_);
  const char* unit = windows_.size() > 0 ? "lines and windows of long lines" : "lines";
  data.description = fmt::format("{} {} ({} blank dropped{}), {} tokens to predict",
                                 with_commas(data.size.pairs), language_model_ ? unit : "pairs",
                                 data.blank_pairs, left_out, with_commas(data.size.tokens));
}

void EncodedText::hold_out(Direction& direction, const WordList& words, Dataset& data) const {
  std::vector<Token> source;
  std::vector<Token> target;
  std::vector<HoldOutCandidate> candidates;
  for (const Pair& pair : direction.usable) {
    spell(pair, source, target);
    const std::span<const Token> given =
        language_model_ ? std::span(target) : std::span(source).subspan(direction.tag.size());
    candidates.push_back({hash_of(given), length(target)});
  }
  const std::vector<bool> held = choose_held_out(candidates);
  std::vector<Pair> trained;
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (held[i]) {
      add_spelled(direction, direction.usable[i], words, data);
    } else {
      trained.push_back(direction.usable[i]);
    }
  }
  direction.usable = std::move(trained);
}

void EncodedText::read_validation(const std::vector<Sample>& samples, const WordList& words, Dataset& data) {
  const std::vector<PairFiles> files = validation_files(config_);
  for (std::size_t i = 0; i < directions_.size(); ++i) {
    Direction& direction = directions_[i];
    ValidationSet& set = data.validation.emplace_back();
    set.direction = direction.name;
    const auto add = [&](std::string_view source, std::string_view target) {
      add_validation_pair(source, target, direction, data);
    };
    if (!files.empty()) {
      read_file(files[i], add);
      require(set.pairs.size() > 0, "every line of {}{}{} is blank or too long to validate on",
              files[i].target, files[i].tsv, files[i].text);
      continue;
    }
    if (config_.rules.holds_out) hold_out(direction, words, data);
    if (set.pairs.size() > 0) continue;
    data.held_out = false;
    if (config_.rules.samples_as_written) samples[i].for_each(add);
    // The sample may have had only long pairs.
    if (set.pairs.size() == 0)
      add_usable_sample(direction, config_.rules.samples_as_written ? 1 : kSamplePairs, words, data);
  }
}

void EncodedText::add_validation_pair(std::string_view source, std::string_view target,
                                      const Direction& direction, Dataset& data) const {
  ValidationSet& set = data.validation.back();
  std::vector<Token> from = direction.tag;
  std::vector<Token> to;
  if (!is_invisible(source)) encode_line(data.vocabulary, source, from);
  if (!is_invisible(target)) encode_line(data.vocabulary, target, to);
  const bool blank = to.empty() || (!language_model_ && from.size() == direction.tag.size());
  const bool too_long = !blank && !in_windows_ && std::max(length(from), length(to)) >= most_positions_;
  const bool usable = !blank && !too_long;
  set.blank_pairs += blank ? 1 : 0;
  set.long_pairs += too_long ? 1 : 0;
  if (usable) {
    if (!language_model_) from.push_back(kEos);
    to.push_back(kEos);
    for (const std::span<const Token> window : even_windows(to, most_positions_)) set.pairs.add(from, window);
  }
  if (!usable) set.not_in_loss.push_back(length(set.sources));
  set.sources.emplace_back(source);
  set.references.emplace_back(target);
}

/// Validates on `count` of the usable pairs, spelled back from their words.
void EncodedText::add_usable_sample(const Direction& direction, Index count, const WordList& words,
                                    Dataset& data) const {
  count = std::min(count, length(direction.usable));
  for (Index k = 0; k < count; ++k)
    add_spelled(direction, direction.usable[k * length(direction.usable) / count], words, data);
}

void EncodedText::add_spelled(const Direction& direction, const Pair& pair, const WordList& words,
                              Dataset& data) const {
  ValidationSet& set = data.validation.back();
  std::vector<Token> source;
  std::vector<Token> target;
  spell(pair, source, target);
  set.pairs.add(source, target);
  const bool is_window = pair.line >= direction.words.size();
  set.sources.push_back(is_window ? "" : words_of(direction.words.source[pair.line], words));
  set.references.push_back(is_window ? data.vocabulary.decode(target)
                                     : words_of(direction.words.target[pair.line], words));
}

/// A hash of the training text, and one of the validation text. Stored runs hold it, so it must never change.
std::string EncodedText::fingerprint(const WordList& words, const Dataset& data) const {
  Key training;
  for (const auto& [word, count] : words.counts()) training = training.fold(word).fold(count);
  for (const Direction& direction : directions_) {
    for (const Sentences* side : {&direction.words.source, &direction.words.target}) {
      for (const Token word : side->tokens()) training = training.fold(word);
      for (Index line = 0; line < side->size(); ++line) training = training.fold(side->start(line));
    }
  }
  Key validation;
  for (const ValidationSet& set : data.validation) {
    if (!validation_files(config_).empty()) {
      for (std::size_t i = 0; i < set.sources.size(); ++i) {
        validation = validation.fold(composed(squeeze_spaces(set.sources[i])) + "\n" +
                                     squeeze_spaces(set.references[i]) + "\n");
      }
    }
  }
  return fmt::format("{:016x} {:016x}", training.bits(), validation.bits());
}

}  // namespace deepnet::tools
