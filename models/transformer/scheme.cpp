#include "models/scheme.hpp"

#include "models/transformer/config_fields.hpp"

namespace deepnet {

LayerBuilder Site::builder() const {
  LayerBuilder layer = depth.builder(layout_, layer_name(place));
  layer.sublayer = sublayer_;
  layer.rate_factor = plan.rate_factor;
  layer.epsilon_factor = plan.epsilon_factor;
  return layer;
}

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

ModelConfig under_scheme(ModelConfig model, const Scheme& scheme) {
  model.scheme = scheme.name;
  const ModelConfig usual;
  const auto unset_unless_taken = [&](const ConfigField& field, auto& value, const auto& unset) {
    if (field.is_option() && !scheme.takes(field.name)) value = unset;
  };
  for_each_field(unset_unless_taken, model, usual);
  return model;
}

void validate_for(const ModelConfig& model, std::span<const Scheme> schemes) {
  model.validate();
  for (const auto& option : model.scheme_options()) {
    const auto takes_it = [&](const Scheme& scheme) { return scheme.takes(option.first); };
    require<UsageError>(
        std::ranges::any_of(schemes, takes_it), "{} option {}, which is for the scheme {}",
        schemes.size() == 1 ? schemes.front().name + " has no" : "none of these schemes has the",
        option.first, std::ranges::find_if(deepnet::schemes(), takes_it)->name);
  }
}

}  // namespace deepnet
