#include "tools/verify/laws.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {

LawStudy on_engine(LawStudy study, const EngineConfig& engine) {
  study.key = Key(engine.seed);
  study.recompute = engine.recompute;
  study.products = engine.products;
  return study;
}

std::map<Quantity, double> parse_expectations(const std::string& list) {
  std::map<Quantity, double> expected;
  if (list.empty()) return expected;
  for (const std::string& item : split_list("expect", list)) {
    const std::vector<std::string_view> sides = split(item, '=');
    const std::optional<double> slope = parse_real(sides.back());
    require<UsageError>(sides.size() == 2 && slope && std::isfinite(*slope),
                        "expect takes QUANTITY=SLOPE, not '{}'", item);
    expected[find_quantity(sides[0], "the quantity to expect")] = *slope;
  }
  return expected;
}

std::vector<Quantity> parse_quantities(const std::string& list) {
  if (list.empty()) return quantities();
  std::vector<Quantity> named;
  for (const std::string& name : split_list("quantity", list))
    named.push_back(find_quantity(name, "quantity"));
  return named;
}

std::optional<bool> shrinks_as_inverse_root(const Law& law) {
  if (law.quantity != Quantity::grad_first) return std::nullopt;
  const bool agrees = law.fit.agrees_with(-0.5);
  if (agrees && !law.fit.has_interval()) return std::nullopt;
  return agrees;
}

Json law_json(const Law& law) {
  Json json{{"scheme", law.scheme},
            {"quantity", name_of(law.quantity)},
            {"slope", law.fit.slope},
            {"intercept", law.fit.intercept},
            {"low", law.fit.slope - law.fit.margin},
            {"high", law.fit.slope + law.fit.margin},
            {"shape", kShapes[law.fit.shape]},
            {"reading", law.fit.reading()},
            {"expected", or_null(law.expected)},
            {"holds", law.expected && !law.is_unclear() ? Json(!law.fails()) : Json()}};
  for (const Law::Point& point : law.points) {
    json["points"].push_back({{"depth", point.depth}, {"mean", point.mean}, {"values", point.values}});
    if (point.bound) json["points"].back()["bound"] = *point.bound;
  }
  if (law.bound_slope) json["bound_slope"] = *law.bound_slope;
  if (const std::optional<bool> shrinks = shrinks_as_inverse_root(law))
    json["shrinks_as_inverse_root"] = *shrinks;
  return json;
}

Json laws_json(const DepthLaws& result) {
  const LawStudy& study = result.study;
  Json json{{"kind", "verify"},
            {"format_version", 1},
            {"architecture", kArchitectures[study.architecture]},
            {"depths", study.depths},
            {"seeds", study.seeds},
            {"tolerance", kSlopeTolerance},
            {"holds", result.hold()},
            {"overrides", overrides_text(study.model)},
            {"size", size_text(study.model)}};
  if (!study.outside_model.empty())
    json.update({{"pytorch_model", study.outside_model}, {"size", std::to_string(study.model.dim)}});
  for (const Law& law : result.laws) {
    json["quantities"][name_of(law.quantity)] = meaning_of(law.quantity);
    json["laws"].push_back(law_json(law));
  }
  for (const GradientProfile& profile : result.profiles) {
    json["profiles"].push_back({{"scheme", profile.scheme},
                                {"depth", profile.depth},
                                {"encoder_layers", profile.encoder_layers},
                                {"fc2_gradients", profile.fc2_gradients},
                                {"token_similarities", profile.token_similarities}});
  }
  return json;
}

}  // namespace deepnet::tools
