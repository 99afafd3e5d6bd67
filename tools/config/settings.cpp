#include "tools/config/settings.hpp"

#include <cmath>
#include <utility>

#include "models/config.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

void parse_into(Index& value, const std::string& name, const std::string& word) {
  const std::optional<Index> number = parse_integer(word);
  require<UsageError>(number.has_value(), "{} needs a whole number, not '{:.40}'", name, word);
  value = *number;
}
void parse_into(double& value, const std::string& name, const std::string& word) {
  const std::optional<double> number = parse_real(word);
  require<UsageError>(number && std::isfinite(*number), "{} needs a finite number, not '{:.40}'", name, word);
  value = *number;
}
void parse_into(bool& value, const std::string& name, const std::string& word) {
  require<UsageError>(word == "true" || word == "false", "{} needs true or false, not '{:.40}'", name, word);
  value = word == "true";
}
void parse_into(std::string& value, const std::string& name, const std::string& word) {
  // An unset variable of a script must not pass for the default.
  require<UsageError>(!word.empty(), "{} is empty", name);
  const bool at_home = word == "~" || (word.starts_with('~') && word.find('/') != std::string::npos);
  require<UsageError>(!at_home, "{} is '{}', and only a shell expands ~; write the whole path", name, word);
  value = word;
}
void parse_into(std::vector<std::string>& value, const std::string& name, const std::string& word) {
  parse_into(value.emplace_back(), name, word);
}
template <typename Number>
void parse_into(std::optional<Number>& value, const std::string& name, const std::string& word) {
  parse_into(value.emplace(), name, word);
}

template <typename Value>
void parse_into(Value* value, const std::string& name, const std::string& word) {
  parse_into(*value, name, word);
}
void parse_into(const Parsed& value, const std::string& name, const std::string& word) {
  value.parse(name, word);
}

template <typename Value>
std::string text_of(const Value& value) {
  return fmt::format("{}", value);
}
template <typename Number>
std::string text_of(const std::optional<Number>& value) {
  return value ? text_of(*value) : "";
}
std::string text_of(const std::vector<std::string>& value) { return join(value, " "); }
template <typename Value>
std::string text_of(Value* value) {
  return text_of(*value);
}
std::string text_of(const Parsed& value) { return value.text(); }

}  // namespace

void Setting::assign(const std::vector<std::string>& words) const {
  require<UsageError>(is_list() || words.size() == 1, "{} takes one value, not {}", name, words.size());
  require<UsageError>(!words.empty(), "{} is an empty list", name);
  if (is_list()) std::get<std::vector<std::string>*>(value)->clear();
  for (const std::string& word : words)
    std::visit([&](const auto& target) { parse_into(target, name, word); }, value);
}

const char* Setting::type_name() const {
  constexpr std::array kNames{"N", "X", "", "TEXT", "N", "X", "FILE"};
  return std::holds_alternative<Parsed>(value) ? std::get<Parsed>(value).type_name : kNames.at(value.index());
}

std::string Setting::text() const {
  return std::visit([](const auto& target) { return text_of(target); }, value);
}

Parsed free_text(std::string& text) {
  return {[&](const std::string& /*setting*/, const std::string& word) { text = word; },
          [&] { return text; }};
}

Setting layers_setting(std::function<void(Index)> set_depth, std::string help) {
  const auto parse = [set_depth = std::move(set_depth)](const std::string& setting, const std::string& word) {
    Index layers = 0;
    parse_into(layers, setting, word);
    require_within("layers", layers, 1, ModelConfig::kMaxLayers);
    set_depth(layers);
  };
  return {"layers", Parsed{parse, [] { return ""; }, "N"}, std::move(help), Persistence::local};
}

Settings group(const std::string& heading, Settings settings) {
  for (Setting& setting : settings) setting.group = heading;
  return settings;
}

Settings concat(std::initializer_list<Settings> lists) {
  Settings all;
  for (const Settings& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Settings typed_only(Settings settings) {
  std::erase_if(settings, [](const Setting& setting) { return setting.stored_only; });
  return settings;
}

Settings without(Settings settings, std::initializer_list<std::string_view> names) {
  std::erase_if(settings, [&](const Setting& setting) {
    return std::find(names.begin(), names.end(), setting.name) != names.end();
  });
  return settings;
}

const Setting& find_setting(const Settings& settings, std::string_view name) {
  std::vector<std::string> names;
  for (const Setting& setting : settings) {
    if (setting.name == name) return setting;
    names.push_back(setting.name);
  }
  fail<UsageError>("unknown key '{:.60}'{}", name, suggestion(name, names));
}

void require_one_of(const char* name, const std::string& value, const std::vector<std::string>& choices) {
  require<UsageError>(std::find(choices.begin(), choices.end(), value) != choices.end(),
                      "{} must be one of {}, not '{:.40}'{}", name, join(choices, ", "), value,
                      suggestion(value, choices));
}

void require_within(const char* name, double value, double low, double high) {
  require<UsageError>(value >= low, "{} must be at least {}, not {}", name, low, value);
  require<UsageError>(value <= high, "{} must be at most {}, not {}", name, high, value);
}

std::vector<std::string> split_list(const char* name, const std::string& list) {
  std::vector<std::string> items;
  for (const std::string_view part : split(list, ',')) {
    const std::string item = squeeze_spaces(part);
    require<UsageError>(!item.empty(), "{} has an empty item in '{}'", name, list);
    require<UsageError>(std::find(items.begin(), items.end(), item) == items.end(), "{} lists {} twice", name,
                        item);
    items.push_back(item);
  }
  return items;
}

std::vector<Index> integer_list(const char* name, const std::string& list) {
  std::vector<Index> numbers;
  for (const std::string& item : split_list(name, list)) parse_into(numbers.emplace_back(), name, item);
  return numbers;
}

std::vector<double> real_list(const char* name, const std::string& list) {
  std::vector<double> numbers;
  for (const std::string& item : split_list(name, list)) {
    parse_into(numbers.emplace_back(), name, item);
    require<UsageError>(std::ranges::count(numbers, numbers.back()) == 1, "{} lists {} twice", name, item);
  }
  return numbers;
}

}  // namespace deepnet::tools
