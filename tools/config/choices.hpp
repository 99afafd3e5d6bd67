#pragma once

// The settings that take one of a few words. Each is an enum from the moment it is parsed.

#include "tools/config/settings.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

/// The words for an enum's values, in the order of its enumerators.
template <typename Enum>
class Names {
 public:
  Names(std::initializer_list<std::string> words) : words_(words) {}
  template <std::size_t Count>
  explicit Names(const std::array<const char*, Count>& words) : words_(words.begin(), words.end()) {}

  const std::string& operator[](Enum value) const { return words_.at(static_cast<std::size_t>(value)); }
  const std::vector<std::string>& words() const { return words_; }
  /// Throws a UsageError that names `setting` and lists the words.
  Enum parse(const std::string& setting, const std::string& word) const {
    require_one_of(setting.c_str(), word, words_);
    return static_cast<Enum>(std::ranges::find(words_, word) - words_.begin());
  }

  /// The same for a word in the file `origin`, where a strange one is damage, and no mistake in the command.
  Enum parse_stored(const std::string& origin, const std::string& key, const std::string& word) const {
    require(std::ranges::count(words_, word) > 0, "{} is damaged: {} must be one of {}, not '{:.40}'", origin,
            key, join(words_, ", "), word);
    return parse(key, word);
  }

 private:
  std::vector<std::string> words_;
};

/// What a Setting needs to set `value` by its name.
template <typename Enum>
Parsed choice(Enum& value, const Names<Enum>& names) {
  return {[&](const std::string& setting, const std::string& word) { value = names.parse(setting, word); },
          [&] { return names[value]; }, "TEXT", names.words()};
}

/// The same for a value that may be unset, as the empty word leaves it.
template <typename Enum>
Parsed choice(std::optional<Enum>& value, const Names<Enum>& names) {
  const auto parse = [&](const std::string& setting, const std::string& word) {
    value = word.empty() ? std::nullopt : std::optional(names.parse(setting, word));
  };
  return {parse, [&] { return value ? names[*value] : ""; }, "TEXT", names.words()};
}

}  // namespace deepnet::tools
