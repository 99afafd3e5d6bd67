#include "tools/diagnose/diagnosis.hpp"

#include "tools/io/table.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

std::string layer_text(const Place& place) {
  return fmt::format("{} layer {}", name_of(place.stack), place.layer);
}

Json to_json(const Diagnosis& diagnosis) {
  Json json{{"verdict", kVerdicts[diagnosis.verdict]},
            {"updates", diagnosis.updates},
            {"evidence", diagnosis.evidence},
            {"advice", diagnosis.advice},
            {"first_bad_step", or_null(diagnosis.first_bad_step)},
            {"first_bad_layer", nullptr},
            {"causes", Json::array()},
            {"command", nullptr}};
  for (const Cause cause : diagnosis.causes) json["causes"].push_back(kCauses[cause]);
  if (!diagnosis.command.empty()) json["command"] = diagnosis.command;
  if (const std::optional<Place>& place = diagnosis.first_bad_layer)
    json["first_bad_layer"] = {{"stack", name_of(place->stack)}, {"layer", place->layer}};
  if (const std::optional<Baselines>& losses = diagnosis.baselines) {
    json.update({{"unigram_loss", losses->unigram},
                 {"blind_loss", losses->blind},
                 {"shuffled_loss", or_null(losses->shuffled)}});
    if (losses->start) json["starting_loss"] = *losses->start;
  }
  if (diagnosis.retry_lr) json["retry_lr"] = *diagnosis.retry_lr;
  return json;
}

Diagnosis diagnosis_from(const Json& json, const std::string& origin) {
  return reading_fields(origin, [&] {
    const auto has = [&](const char* key) { return json.contains(key) && !json[key].is_null(); };
    Diagnosis found;
    found.verdict = kVerdicts.parse_stored(origin, "verdict", json.at("verdict"));
    found.updates = json.value("updates", Index{0});
    found.evidence = json.value("evidence", found.evidence);
    found.advice = json.value("advice", found.advice);
    for (const Json& cause : json.value("causes", Json::array()))
      found.causes.push_back(kCauses.parse_stored(origin, "a cause", cause));
    if (has("command")) found.command = json["command"];
    if (has("first_bad_step")) found.first_bad_step = json["first_bad_step"].get<Index>();
    if (has("first_bad_layer")) {
      const Json& place = json["first_bad_layer"];
      found.first_bad_layer = {place.at("stack") == "encoder" ? Stack::encoder : Stack::decoder,
                               place.at("layer")};
    }
    if (has("retry_lr")) found.retry_lr = number_at(json, "retry_lr");
    if (has("blind_loss")) found.baselines = {number_at(json, "unigram_loss"), number_at(json, "blind_loss")};
    if (found.baselines && has("shuffled_loss")) found.baselines->shuffled = number_at(json, "shuffled_loss");
    if (found.baselines && has("starting_loss")) found.baselines->start = number_at(json, "starting_loss");
    return found;
  });
}

std::string diagnosis_text(const Diagnosis& diagnosis, bool partly_learned) {
  std::string verdict = partly_learned ? "partly learned" : kVerdicts[diagnosis.verdict];
  if (diagnosis.verdict == Verdict::ignores_source) verdict = "fluent, but ignoring its source";
  std::string text = fmt::format("diagnosis, from {} updates: {}", diagnosis.updates, verdict);
  if (diagnosis.first_bad_step) text += fmt::format("; first bad update {}", *diagnosis.first_bad_step);
  if (const std::optional<Place>& place = diagnosis.first_bad_layer)
    text += fmt::format("; first bad layer {} {}", name_of(place->stack), place->layer);
  text += "\n";
  for (const std::string& line : diagnosis.evidence) text += wrapped(line, "  ");
  if (!diagnosis.advice.empty()) text += wrapped("What to change: " + join(diagnosis.advice, " "), "  ");
  if (!diagnosis.command.empty()) text += "  Try: " + diagnosis.command + "\n";  // on one line, to be copied
  return text;
}

}  // namespace deepnet::tools
