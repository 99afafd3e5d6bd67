#include "tools/data/foreign_text.hpp"

#include "tools/data/hold_out.hpp"
#include "tools/data/text_model.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

ForeignText::ForeignText(const DataConfig& config, const Vocabulary& vocabulary, Dataset& data) {
  const TextConfig& text = config.text;
  if (text.masked) masking_.emplace(*vocabulary.origin(), vocabulary.size());
  data.vocabulary = vocabulary;
  data.max_positions = config.max_positions;
  windows_ = windows_in(text.train_text.front(), config, vocabulary, data.blank_pairs);
  ValidationSet& set = data.validation.emplace_back();
  const Sentences given = text.valid_text.empty()
                              ? Sentences()
                              : windows_in(text.valid_text.front(), config, vocabulary, set.blank_pairs);
  for (Index i = 0; i < given.size(); ++i) validate_on(given[i], set);
  hold_out(text.valid_text.empty(), data);

  for (const Pair& pair : usable_) data.size.tokens += pair.tokens;
  data.size.pairs = length(usable_);
  data.description =
      fmt::format("{} lines and windows ({} blank dropped), {} tokens", with_commas(data.size.pairs),
                  data.blank_pairs, with_commas(data.size.tokens));
  data.fingerprint =
      fmt::format("{:016x} {:016x}", Key(hash_of(windows_.tokens())).fold(windows_.size()).bits(),
                  hash_of(given.tokens()));
}

Sentences ForeignText::windows_in(const std::string& file, const DataConfig& config,
                                  const Vocabulary& vocabulary, Index& blank) const {
  const Index size = config.max_positions;
  const Texts texts = texts_in_lines(LineReader(Path(file)), config.text.columns, vocabulary.size());
  Sentences windows;
  const auto add = [&](std::span<const Token> /*source*/, std::span<const Token> window) {
    windows.add(window);
  };
  for (std::vector<Text> chunk; !(chunk = next_chunk(texts, 65'536)).empty();) {
    for (const Tokens& tokens : encode_texts(chunk, &vocabulary)) {
      const Index before = windows.size();
      if (masking_) {
        const Sentences framed = masking_->windows(tokens.ids, size);
        for (Index i = 0; i < framed.size(); ++i) windows.add(framed[i]);
      } else {
        take_sliding_windows(tokens.ids, size, size - 1, true, add);
      }
      blank += windows.size() == before ? 1 : 0;
    }
  }
  require(windows.size() > 0, "{} has no token to predict", file);
  return windows;
}

void ForeignText::validate_on(std::span<const Token> window, ValidationSet& set) const {
  set.pairs.verbatim = is_verbatim();
  if (!masking_) return set.pairs.add({}, window);
  masking_->take_each_masked(
      window, Masking::kUsualEvery,
      [&](std::span<const Token> source, std::span<const Token> target) { set.pairs.add(source, target); });
}

void ForeignText::hold_out(bool wanted, Dataset& data) {
  const Index most_tokens = masking_ ? 1024 : 4096;  // a validation of a large model should take seconds
  std::vector<HoldOutCandidate> candidates;
  for (Index i = 0; wanted && i < windows_.size(); ++i)
    candidates.push_back({hash_of(windows_[i]), length(windows_[i])});
  const std::vector<bool> held = choose_held_out(candidates, most_tokens);
  ValidationSet& set = data.validation.front();
  for (std::int32_t i = 0; i < windows_.size(); ++i) {
    if (wanted && held[i]) {
      validate_on(windows_[i], set);
    } else {
      usable_.push_back({i, 0, static_cast<std::uint16_t>(windows_[i].size())});
    }
  }
  data.held_out = set.pairs.size() > 0;
  for (Index i = 0; !data.held_out && i < windows_.size() && windows_.start(i) < most_tokens; ++i)
    validate_on(windows_[i], set);
}

void ForeignText::spell(const Pair& pair, Key key, std::vector<Token>& source,
                        std::vector<Token>& target) const {
  const std::span<const Token> window = windows_[pair.line];
  if (masking_) return masking_->mask_at_random(window, key, source, target);
  source.clear();
  target.assign(window.begin(), window.end());
}

}  // namespace deepnet::tools
