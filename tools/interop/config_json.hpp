#pragma once

#include "models/config.hpp"
#include "tools/io/json.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

/// The settings of a config.json. One that is missing has the default of `transformers`.
class ConfigJson {
 public:
  explicit ConfigJson(const Json& json) : json_(json) {}

  bool has(const char* key) const { return json_.contains(key) && !json_[key].is_null(); }
  /// For the settings in which null means something else than the default.
  bool is_null(const char* key) const { return json_.contains(key) && json_[key].is_null(); }
  bool empty() const { return json_.empty(); }
  Json get(const char* key, const Json& usual) const { return has(key) ? json_[key] : usual; }
  Index count(const char* key, Index usual, Index most = ModelConfig::kMaxWidth) const {
    const Json value = get(key, usual);
    require(value.is_number_integer() && value >= 0, "{} must be a positive whole number, not {:.40}", key,
            to_text(value));
    require(value >= 1 && value <= most, "{} must be from 1 to {}, not {}", key, most, to_text(value));
    return value;
  }
  double positive(const char* key, double usual) const {
    const Json value = get(key, usual);
    require(value.is_number() && value > 0, "{} must be a positive number, not {:.40}", key, to_text(value));
    return value;
  }
  bool flag(const char* key, bool usual) const {
    const Json value = get(key, usual);
    require(value.is_boolean(), "{} must be true or false, not {:.40}", key, to_text(value));
    return value;
  }
  /// A token's id, which may count from the end of a vocabulary of `size`.
  std::optional<Index> token(const char* key, Index size, std::optional<Index> usual = {}) const {
    if (!has(key)) return is_null(key) ? std::nullopt : usual;
    const Json& id = json_[key];
    require(id.is_number_integer() && id >= -size && id < size,
            "{} must be one of the {} token ids, not {:.40}", key, size, to_text(id));
    return (id.get<Index>() + size) % size;
  }

  ConfigJson table(const char* key) const {
    static const Json empty = Json::object();
    require(!has(key) || json_[key].is_object(), "{} must be an object or null", key);
    return ConfigJson(has(key) ? json_[key] : empty);
  }
  /// What deepnet calls the setting's value. The first of `known` is the default.
  Activation activation(const char* key, const std::vector<std::pair<const char*, Activation>>& known) const {
    const Json value = get(key, known.front().first);
    std::vector<std::string> words;
    for (const auto& [theirs, ours] : known) {
      if (value == theirs) return ours;
      words.emplace_back(theirs);
    }
    fail("{} is {:.60}, and deepnet implements only {}", key, to_text(value), join(words, ", "));
  }
  /// Refuses any other value of a setting.
  void only(const char* key, const Json& implemented) const {
    const Json value = get(key, implemented);
    require(value == implemented, "{} is {:.100}, and deepnet implements only {}", key, to_text(value),
            to_text(implemented));
  }

 private:
  const Json& json_;
};

}  // namespace deepnet::tools
