#include "tools/config/toml.hpp"

#include <charconv>
#include <map>

#include "tools/io/json.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"
#include "tools/io/toml_table.hpp"

namespace deepnet::tools {
namespace {

/// TOML holds only UTF-8, so a path with other bytes is written as a URI, with %E9 for a byte.
constexpr std::string_view kFileUri = "file://";

std::string recorded_path(const Path& given) {
  if (given == kPathNotStored) return kPathNotStored;
  Path path = std::filesystem::absolute(given);
  // Only the file system knows where link/.. leads.
  if (std::count(path.begin(), path.end(), "..") > 0)
    path = std::filesystem::weakly_canonical(path.parent_path()) / path.filename();
  std::string plain = path.lexically_normal().string();
  std::string uri(kFileUri);
  bool valid = true;
  for (std::string_view rest = plain; !rest.empty();) {
    const Letter letter = take_letter(rest);
    valid = valid && letter.code_point;
    const bool escaped = !letter.code_point || letter.bytes == "%";
    uri += escaped ? fmt::format("%{:02X}", static_cast<unsigned char>(letter.bytes[0]))
                   : std::string(letter.bytes);
  }
  return valid ? plain : uri;
}

std::string path_in(const std::string& recorded) {
  if (!recorded.starts_with(kFileUri)) return recorded;
  std::string path;
  for (std::size_t i = kFileUri.size(); i < recorded.size(); ++i) {
    unsigned byte = static_cast<unsigned char>(recorded[i]);
    if (recorded[i] == '%' && i + 2 < recorded.size()) {
      std::from_chars(&recorded[i + 1], &recorded[i + 3], byte, 16);
      i += 2;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

std::string word_of(const toml::node& node, const std::string& key) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  require<UsageError>(node.is_boolean(), "{} needs a number, a string, true or false", key);
  return node.as_boolean()->get() ? "true" : "false";
}

void apply_key(const Settings& settings, const std::string& key, const toml::node& node) {
  require<UsageError>(!node.is_table() && !node.is_array_of_tables(),
                      "[{:.40}] is a table. Put its keys at the top level: the only tables are a sweep's, as "
                      "in [variants.NAME]",
                      key);
  const Setting& setting = find_setting(settings, key);
  std::vector<std::string> words;
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) words.push_back(word_of(item, key));
    if (setting.is_text()) words = {join(words, ",")};
  } else {
    words.push_back(word_of(node, key));
  }
  // In a file, "" and [] leave a setting unset.
  const bool is_plain_text = setting.is_list() || std::holds_alternative<std::string*>(setting.value);
  if (is_plain_text && join(words, "").empty()) return;
  if (setting.persistence == Persistence::path) std::ranges::transform(words, words.begin(), path_in);
  setting.assign(words);
}

/// Calls `read`, and adds the node's place to a UsageError.
void at_line_of(const toml::node& node, const std::string& origin, const std::function<void()>& read) {
  try {
    read();
  } catch (const UsageError& error) {
    fail<UsageError>("{}, line {}: {}", origin, node.source().begin.line, error.what());
  }
}

void apply_keys(const Settings& settings, const toml::table& table, const std::string& origin) {
  for (const bool is_first : {true, false}) {  // as among flags, the keys of one stack override `layers`
    for (const auto& entry : table) {
      const std::string key(entry.first.str());
      if ((key == "layers") == is_first)
        at_line_of(entry.second, origin, [&] { apply_key(settings, key, entry.second); });
    }
  }
}

void apply_variants(const VariantReader& variant, const toml::table& variants, const std::string& origin) {
  std::map<toml::source_position, std::string> names;  // toml++ sorts a table by key
  for (const auto& [name, node] : variants) names[node.source().begin] = name.str();
  for (const auto& entry : names) {
    const std::string& name = entry.second;
    const toml::node& node = *variants.get(name);
    Settings settings;
    at_line_of(node, origin, [&] {
      require<UsageError>(node.is_table(), "{:.40} belongs to no variant; start one with [variants.NAME]",
                          name);
      settings = variant(name);
    });
    apply_keys(settings, *node.as_table(), origin);
  }
}

/// "name = value", or nothing for a setting that is not recorded.
std::string line_of(const Setting& setting) {
  std::string value = setting.text();
  if (setting.persistence == Persistence::local || value.empty()) return "";
  const auto quoted = [&](const std::string& word) {  // JSON's escapes are also TOML's
    return to_text(setting.persistence == Persistence::path ? recorded_path(word) : word);
  };
  if (setting.is_list()) {
    std::vector<std::string> items = *std::get<std::vector<std::string>*>(setting.value);
    std::transform(items.begin(), items.end(), items.begin(), quoted);
    value = "[" + join(items, ", ") + "]";
  } else if (setting.is_text()) {
    value = quoted(value);
  }
  return fmt::format("{} = {}\n", setting.name, value);
}

}  // namespace

Index apply_toml(const Settings& settings, const std::string& text, const std::string& origin,
                 const VariantReader& variant) {
  toml::table table = parse_toml(text, origin);
  const Index version =
      table.contains("format-version") ? table["format-version"].value_or(Index{0}) : kConfigVersion;
  require_version(version, kConfigVersion, origin);
  table.erase("format-version");
  table.erase("kind");
  if (const toml::table* variants = table["variants"].as_table(); variants != nullptr && variant) {
    apply_variants(variant, *variants, origin);
    table.erase("variants");
  }
  apply_keys(settings, table, origin);
  return version;
}

Index apply_toml_file(const Settings& settings, const Path& path, const VariantReader& variant) {
  return apply_toml(settings, read_config(path), path.string(), variant);
}

bool has_key(const std::string& text, const std::string& key) {
  return parse_toml(text, "the config").contains(key);
}

std::string read_config(const Path& path) { return read_text(path, kMaxConfigBytes); }

std::string to_toml(const Settings& settings, const char* kind) {
  std::string text = fmt::format("format-version = {}\nkind = \"{}\"\n", kConfigVersion, kind);
  std::string group;
  for (const Setting& setting : settings) {
    const std::string line = line_of(setting);
    if (line.empty()) continue;
    if (setting.group != group) text += "\n# " + setting.group + "\n";
    group = setting.group;
    text += line;
  }
  return text;
}

std::string variant_toml(const std::string& name, const Settings& settings) {
  std::string text = fmt::format("\n[variants.{}]\n", name);
  for (const Setting& setting : settings) text += line_of(setting);
  return text;
}

}  // namespace deepnet::tools
