#include "models/scheme.hpp"

namespace deepnet {

LayerBuilder Site::builder() const {
  return {layout_, fmt::format("{}.layers.{}", name_of(place.stack), place.layer), sublayer_};
}

std::string Site::layer_prefix() const { return builder().name + "."; }

Norm Site::add_norm(NormKind kind, std::string_view suffix) {
  const char* owner = place.block == Block::feed_forward ? "final" : name_of(place.block);
  return Norm::add(builder().child(fmt::format("{}_layer_norm{}", owner, suffix)), kind, depth.model.dim);
}

Parameter Site::add_vector(std::string_view name, double value) {
  const LayerBuilder block = builder().child(name_of(place.block));
  return block.add(
      {.name = std::string(name), .shape = {depth.model.dim}, .mean = value, .role = Role::scheme});
}

void Site::share_scalar(std::string_view name, double value) {
  if (shared_) return;
  shared_ = builder().add({.name = std::string(name), .shape = {1}, .mean = value, .role = Role::scheme});
}

}  // namespace deepnet
