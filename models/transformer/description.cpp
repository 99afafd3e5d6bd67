#include "models/description.hpp"
#include "models/transformer/field_json.hpp"

namespace deepnet {
namespace {

constexpr const char* kDescriptionKey = "deepnet_model";
constexpr const char* kFingerprintKey = "scheme-fingerprint";

template <typename Value>
void read_field(const Json& json, Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    const auto& words = words_for(value);
    const auto found = std::ranges::find(words, json.get<std::string>());
    require(found != words.end(), "this release does not know {:.40}", to_text(json));
    value = static_cast<Value>(found - words.begin());
  } else {
    require(!std::is_same_v<Value, Index> || json.is_number_integer(), "{:.40} is not a whole number",
            to_text(json));
    json.get_to(value);
  }
}
template <typename Number>
void read_field(const Json& json, std::optional<Number>& value) {
  if (!json.is_null()) read_field(json, value.emplace());
}

/// A field that is missing has its default, so that a later field leaves earlier files as they were.
StoredDescription description_from(Json json) {
  require(json.is_object(), "it is not an object");
  StoredDescription description;
  const auto take = [&](const char* name, auto& value) {
    if (json.contains(name)) read_field(json[name], value);
    json.erase(name);
  };
  for_each_field([&](const ConfigField& field, auto& value) { take(field.name, value); }, description.config);
  take(kFingerprintKey, description.fingerprint);
  if (!json.empty()) fail("this release does not know {:.40}", json.begin().key());
  description.config.validate();
  return description;
}

}  // namespace

Metadata to_metadata(const StoredDescription& description) {
  Json json{{kFingerprintKey, field_json(description.fingerprint)}};
  for_each_field([&](const ConfigField& field, const auto& value) { json[field.name] = field_json(value); },
                 description.config);
  return {{kDescriptionKey, to_text(json)}};
}

std::optional<StoredDescription> description_in(const Metadata& metadata, const std::string& origin) {
  if (!metadata.contains(kDescriptionKey)) return std::nullopt;
  try {
    return reading_fields("it",
                          [&] { return description_from(parse_json(metadata.at(kDescriptionKey), "it")); });
  } catch (const Error& error) {
    fail("cannot use the description of the model in {}: {}", origin, error.what());
  }
}

ModelConfig load_config(const std::filesystem::path& path) {
  const std::optional<StoredDescription> stored = description_in(load_metadata(path), path.string());
  require(stored.has_value(),
          "{} does not describe its model; `deepnet export` writes an earlier run's so that it does",
          path.string());
  return stored->config;
}

}  // namespace deepnet
