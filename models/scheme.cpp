#include "models/scheme.hpp"

#include "models/block.hpp"

namespace deepnet {
namespace {

bool is_built_in(const Scheme& scheme) {
  return std::ranges::any_of(
      schemes(), [&](const Scheme& other) { return other.name == scheme.name && other.plan == scheme.plan; });
}

bool reads_constants(const Scheme& scheme) { return scheme.name == "deepnorm" || !is_built_in(scheme); }
bool reads_formulas(const Scheme& scheme) { return scheme.name == "custom" || !is_built_in(scheme); }

}  // namespace

LayerBuilder Site::builder() const {
  LayerBuilder layer = detail::builder_for(layout_, depth.model, detail::layer_name(place));
  layer.sublayer = sublayer_;
  layer.rate_factor = plan.rate_factor;
  layer.epsilon_factor = plan.epsilon_factor;
  return layer;
}

std::string Site::layer_prefix() const { return builder().name + "."; }

Norm Site::add_norm(NormKind kind, std::string_view suffix) {
  const char* owner = place.block == Block::feed_forward ? "final" : name_of(place.block);
  LayerBuilder norm = builder().child(fmt::format("{}_layer_norm{}", owner, suffix));
  norm.rate_factor *= plan.norm_rate_factor;
  return Norm::add(norm, kind, depth.model.dim);
}

Parameter Site::add_vector(std::string_view name, double value) {
  return add_tensor({.name = std::string(name), .shape = {depth.model.dim}, .mean = value});
}

Parameter Site::add_tensor(TensorInfo tensor) {
  if (tensor.role == Role::none) tensor.role = Role::scheme;
  return builder().child(name_of(place.block)).add(std::move(tensor));
}

void Site::share_scalar(std::string_view name, double value) {
  if (shared_) return;
  shared_ = builder().add({.name = std::string(name), .shape = {1}, .mean = value, .role = Role::scheme});
}

ModelConfig detail::under_scheme(ModelConfig model, const Scheme& scheme) {
  model.scheme = scheme.name;
  if (!reads_constants(scheme)) model.alpha = model.beta = std::nullopt;
  if (!reads_formulas(scheme)) model.custom = {};
  return model;
}

void detail::validate_for(const ModelConfig& model, std::span<const Scheme> schemes) {
  // validate() knows only the built-in schemes. Under deepnorm it accepts α and β, and under any but custom
  // it refuses formulas.
  ModelConfig checked = model;
  checked.scheme = std::ranges::any_of(schemes, reads_constants) ? "deepnorm" : "postnorm";
  if (std::ranges::any_of(schemes, reads_formulas)) checked.custom = {};
  checked.validate();
}

}  // namespace deepnet
