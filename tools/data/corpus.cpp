#include "tools/data/corpus.hpp"

#include <numeric>

#include "tools/io/text.hpp"

namespace deepnet::tools {

std::vector<Index> sample_sizes(const std::vector<Index>& sizes, double temperature) {
  const auto total = static_cast<double>(std::accumulate(sizes.begin(), sizes.end(), Index{0}));
  const auto weight = [&](Index size) {
    return std::pow(static_cast<double>(size) / total, 1 / temperature);
  };
  double weights = 0;
  for (const Index size : sizes) weights += weight(size);
  std::vector<Index> drawn(sizes.size());
  std::transform(sizes.begin(), sizes.end(), drawn.begin(), [&](Index size) {
    return std::max<Index>(1, std::llround(total * weight(size) / weights));
  });
  return drawn;
}

Corpus::Corpus(const RunConfig& config, const Vocabulary* given)
    : most_pairs_(config.batch_size),
      most_tokens_(config.max_tokens),
      most_positions_(config.max_positions),
      temperature_(config.text.sampling_temperature),
      language_model_(!config.text.train_text.empty()),
      key_(config.key("data")) {
  const TextConfig& text = config.text;
  std::vector<std::string> languages;
  for (const std::string& name :
       text.directions.empty() ? std::vector<std::string>{""} : split_list("directions", text.directions)) {
    directions_.push_back({name, {}});
    const std::string language = name.substr(name.find('-') + 1);
    if (!name.empty() && std::find(languages.begin(), languages.end(), language) == languages.end())
      languages.push_back(language);
  }

  if (given != nullptr) vocabulary = *given;
  if (given == nullptr && !text.sentencepiece_model.empty())
    vocabulary = Vocabulary::of_pieces(Path(text.sentencepiece_model));
  WordList words;
  read(training_files(text), vocabulary.splits_at_spaces(), words);
  if (given == nullptr && text.sentencepiece_model.empty()) {
    vocabulary = Vocabulary::learn(words.counts(), text.vocab_size - length(languages));
  }
  if (given == nullptr) vocabulary.set_languages(languages);
  for (Direction& direction : directions_) {
    if (!direction.name.empty())
      direction.tag = {vocabulary.tag(direction.name.substr(direction.name.find('-') + 1))};
  }

  Key hash;
  for (const auto& [word, count] : words.counts()) {
    source_.clear();
    encode_line(word, source_);
    spellings_.add(source_);
    hash = hash.fold(word).fold(count);
  }
  for (const Direction& direction : directions_) {
    for (const Sentences* side : {&direction.words.source, &direction.words.target}) {
      for (const Token word : side->tokens()) hash = hash.fold(word);
      for (Index line = 0; line < side->size(); ++line) hash = hash.fold(side->start(line));
    }
  }
  choose_usable();
  load_validation(validation_files(text));
  Key validation_hash;
  for (const ValidationSet& set : validation) {
    for (const Token token : set.pairs.source.tokens()) validation_hash = validation_hash.fold(token);
    for (const std::string& reference : set.references) validation_hash = validation_hash.fold(reference);
  }
  fingerprint = fmt::format("{:016x} {:016x}", hash.bits(), validation_hash.bits());

  plan(0);
  for (const Range& batch : batches_) {
    Index tokens = 0;
    for (Index i = batch.first; i < batch.last; ++i) tokens += order_[i].tokens;
    if (tokens > batch_size.target_tokens)
      batch_size = {batch_size.pairs, language_model_ ? 0 : tokens, tokens};
    batch_size.pairs = std::max(batch_size.pairs, batch.size());
  }
}

void Corpus::read(const std::vector<PairFiles>& files, bool by_word, WordList& words) {
  std::vector<std::string_view> parts;
  const auto number = [&](std::string_view line, std::vector<Token>& numbers) {
    numbers.clear();
    split_words(line, parts);
    if (!by_word && !parts.empty()) return numbers.push_back(words.add(join(parts, " ")));
    for (const std::string_view word : parts) numbers.push_back(words.add(word));
  };
  for (std::size_t i = 0; i < files.size(); ++i) {
    bool any_words = false;
    read_pairs(files[i], [&](std::string_view source, std::string_view target) {
      number(source, source_);
      number(target, target_);
      any_words = any_words || (!target_.empty() && (language_model_ || !source_.empty()));
      directions_[i].words.add(source_, target_);
    });
    require(any_words, "{}{}{}{} has nothing but blank lines to train on",
            files[i].source.empty() ? "" : files[i].source + " with ", files[i].target, files[i].tsv,
            files[i].text);
  }
}

void Corpus::encode_line(std::string_view line, std::vector<Token>& tokens) const {
  if (length(line) <= most_positions_ * kMostBytesInToken) return vocabulary.encode(line, tokens);
  tokens.insert(tokens.end(), most_positions_, kUnk);  // too long, whatever its tokens are
}

void Corpus::spell(const Direction& direction, Index line) {
  const auto append = [&](std::span<const Token> words, std::vector<Token>& tokens) {
    for (const Token word : words)
      tokens.insert(tokens.end(), spellings_[word].begin(), spellings_[word].end());
    tokens.push_back(kEos);
  };
  source_ = direction.tag;
  target_.clear();
  if (!language_model_) append(direction.words.source[line], source_);
  append(direction.words.target[line], target_);
}

void Corpus::choose_usable() {
  Index usable = 0;
  for (std::size_t number = 0; number < directions_.size(); ++number) {
    Direction& direction = directions_[number];
    for (std::int32_t line = 0; line < direction.words.size(); ++line) {
      spell(direction, line);
      const Index tokens = std::max(length(source_), length(target_));
      if (target_.size() == 1 || source_.size() == direction.tag.size() + 1) {
        ++blank_pairs;
      } else if (tokens > most_positions_) {
        ++long_pairs;
      } else {
        direction.usable.push_back(
            {line, static_cast<std::uint16_t>(number), static_cast<std::uint16_t>(tokens)});
      }
    }
    require(!direction.usable.empty(),
            "no training pair is left: {} are blank, and {} are longer than max-positions, {} tokens",
            blank_pairs, long_pairs, most_positions_);
    usable += length(direction.usable);
  }
  description = fmt::format("{} {} ({} blank dropped, {} over {} tokens skipped)", with_commas(usable),
                            language_model_ ? "lines" : "pairs", blank_pairs, long_pairs, most_positions_);
}

void Corpus::load_validation(const std::vector<PairFiles>& files) {
  constexpr Index kSample = 200;
  held_out = !files.empty();
  for (std::size_t i = 0; i < directions_.size(); ++i) {
    const Direction& direction = directions_[i];
    ValidationSet& set = validation.emplace_back();
    set.direction = direction.name;
    if (!held_out) {
      const Index count = std::min(kSample, length(direction.usable));
      for (Index k = 0; k < count; ++k) {
        spell(direction, direction.usable[k * length(direction.usable) / count].line);
        set.pairs.add(source_, target_);
        set.references.push_back(vocabulary.decode(target_));
      }
      continue;
    }
    read_pairs(files[i], [&](std::string_view source, std::string_view target) {
      source_ = direction.tag;
      target_.clear();
      encode_line(source, source_);
      encode_line(target, target_);
      if (target_.empty() || (!language_model_ && source_.size() == direction.tag.size())) return;
      if (std::max(length(source_), length(target_)) >= most_positions_) return;
      if (!language_model_) source_.push_back(kEos);
      target_.push_back(kEos);
      set.pairs.add(source_, target_);
      set.references.push_back(composed(squeeze_spaces(target)));
    });
    require(set.pairs.size() > 0, "every line of {}{}{} is blank or too long to validate on", files[i].target,
            files[i].tsv, files[i].text);
  }
}

void Corpus::plan(Index epoch) {
  planned_epoch_ = epoch;
  Draws draws(key_.fold(epoch));
  std::vector<Index> sizes;
  sizes.reserve(directions_.size());
  for (const Direction& direction : directions_) sizes.push_back(length(direction.usable));
  const std::vector<Index> drawn = sample_sizes(sizes, temperature_);

  order_.clear();
  for (std::size_t i = 0; i < directions_.size(); ++i) {
    std::vector<Pair> pairs = directions_[i].usable;
    draws.shuffle(pairs);
    for (Index k = 0; k < drawn[i]; ++k) order_.push_back(pairs[k % sizes[i]]);
  }
  draws.shuffle(order_);
  if (most_tokens_ > 0) {
    std::stable_sort(order_.begin(), order_.end(),
                     [](const Pair& a, const Pair& b) { return a.tokens < b.tokens; });
  }

  batches_.assign(1, {0, 0});
  Index tokens = 0;
  for (const Pair& pair : order_) {
    const Range last = batches_.back();
    const bool full = (most_pairs_ > 0 && last.size() == most_pairs_) ||
                      (most_tokens_ > 0 && tokens + pair.tokens > most_tokens_);
    if (full && last.size() > 0) {
      batches_.push_back({last.last, last.last});
      tokens = 0;
    }
    ++batches_.back().last;
    tokens += pair.tokens;
  }
  draws.shuffle(batches_);
}

void Corpus::next(DataPosition& position, Batch& batch) {
  if (planned_epoch_ != position.epoch) plan(position.epoch);
  require(position.batch < length(batches_), "the data has no batch {} in epoch {}", position.batch,
          position.epoch);
  const Range members = batches_[position.batch];
  for (Index i = members.first; i < members.last; ++i) {
    spell(directions_[order_[i].direction], order_[i].line);
    batch.add(source_, target_);
  }
  if (++position.batch == length(batches_)) position = {position.epoch + 1, 0};
}

}  // namespace deepnet::tools
