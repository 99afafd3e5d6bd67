#include "models/scheme_options.hpp"

namespace deepnet::detail {
namespace {

bool is_built_in(const Scheme& scheme) {
  return std::ranges::any_of(
      schemes(), [&](const Scheme& other) { return other.name == scheme.name && other.plan == scheme.plan; });
}

bool reads_constants(const Scheme& scheme) { return scheme.name == "deepnorm" || !is_built_in(scheme); }
bool reads_formulas(const Scheme& scheme) { return scheme.name == "custom" || !is_built_in(scheme); }

}  // namespace

ModelConfig under_scheme(ModelConfig model, const Scheme& scheme) {
  model.scheme = scheme.name;
  if (!reads_constants(scheme)) model.alpha = model.beta = std::nullopt;
  if (!reads_formulas(scheme)) model.custom = {};
  return model;
}

void validate_for(const ModelConfig& model, std::span<const Scheme> schemes) {
  // validate() knows only the built-in schemes. Under deepnorm it accepts α and β, and under any but custom
  // it refuses formulas.
  ModelConfig checked = model;
  checked.scheme = std::ranges::any_of(schemes, reads_constants) ? "deepnorm" : "postnorm";
  if (std::ranges::any_of(schemes, reads_formulas)) checked.custom = {};
  checked.validate();
}

}  // namespace deepnet::detail
