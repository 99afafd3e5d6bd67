#include "tools/data/json_lines.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

using TextFields = std::map<std::string, Json::json_pointer>;

/// The fields that may hold text, by name. A nested one is called outer.inner, or just inner under
/// "translation".
TextFields text_fields(const Json& object) {
  const auto is_text = [](const Json& value) { return value.is_string() || value.is_null(); };
  TextFields fields;
  for (const auto& [name, value] : object.items()) {
    if (is_text(value)) fields[name] = Json::json_pointer() / name;
    if (!value.is_object()) continue;
    for (const auto& [inner, inner_value] : value.items()) {
      if (is_text(inner_value))
        fields.emplace(name == "translation" ? inner : fmt::format("{}.{}", name, inner),
                       Json::json_pointer() / name / inner);
    }
  }
  return fields;
}

/// Nothing if the user must choose, as between two languages.
std::vector<std::string> obvious_fields(const TextFields& fields, Index count) {
  if (count == 1 && fields.contains("text")) return {"text"};
  if (count == 1 && fields.size() == 1) return {fields.begin()->first};
  for (const auto& [source, target] : {std::pair("source", "target"), {"src", "tgt"}}) {
    if (count == 2 && fields.contains(source) && fields.contains(target)) return {source, target};
  }
  return {};
}

}  // namespace

bool JsonLines::starts_with(std::string_view line, const std::string& file) {
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  require(!line.starts_with("<?xml ") && !line.starts_with("<tmx ") && !line.starts_with("<tmx>") &&
              !line.starts_with("<!DOCTYPE tmx"),
          "{} is XML, such as TMX; deepnet takes plain text, two aligned files, or a TSV, CSV or JSON Lines "
          "file of pairs",
          file);
  require(line != "[" && line != "{" && !line.starts_with("[{\""),
          "{} is one JSON value, and deepnet takes JSON Lines; jq -c '.[]' turns a list into that", file);
  if (!line.starts_with('{')) return false;
  // A first line that is damaged is still no plain text.
  const std::size_t key = line.find_first_not_of(' ', 1);
  return key != std::string_view::npos && line[key] == '"' && line.find("}\t") == std::string_view::npos &&
         (line.find("\":") != std::string_view::npos || line.find("\" :") != std::string_view::npos);
}

JsonLines::JsonLines(std::string_view first, const std::string& place, std::vector<std::string> named,
                     Index count) {
  const TextFields fields = text_fields(parse_json(first, place));
  std::vector<std::string> names;
  for (const auto& field : fields) names.push_back(field.first);
  if (named.empty()) named = obvious_fields(fields, count);
  require(length(named) == count, "{} has the fields of text {:.200}; name {} with --columns", place,
          to_text(names), count == 1 ? "the one to read" : "the source's and the target's");
  for (const std::string& name : named) {
    const std::string wanted = name.starts_with("translation.") ? name.substr(name.find('.') + 1) : name;
    auto found = fields.find(wanted);
    if (found == fields.end())
      found = std::ranges::find_if(
          fields, [&](const auto& field) { return lower_case(field.first) == lower_case(wanted); });
    require(found != fields.end(), "{} has no field of text called '{}', only {:.200}", place, name,
            to_text(names));
    fields_.push_back(found->second);
  }
}

std::vector<std::string> JsonLines::texts_in(std::string_view line, const std::string& place) const {
  std::vector<std::string> texts = whole_texts_in(line, place);
  for (std::string& text : texts)
    std::ranges::replace_if(
        text, [](char letter) { return letter == '\0' || letter == '\n' || letter == '\r'; }, ' ');
  return texts;
}

std::vector<std::string> JsonLines::whole_texts_in(std::string_view line, const std::string& place) const {
  std::vector<std::string> texts(fields_.size());
  if (is_blank(line)) return texts;
  const Json object = parse_json(line, place);
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    require(object.contains(fields_[i]), "{} has no field {}", place, fields_[i].back());
    const Json& value = object[fields_[i]];
    if (value.is_null()) continue;
    require(value.is_string(), "{}: {} is {:.40}, and not text", place, fields_[i].back(), to_text(value));
    texts[i] = value;
  }
  return texts;
}

}  // namespace deepnet::tools
