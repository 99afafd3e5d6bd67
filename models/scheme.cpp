#include "models/scheme.hpp"

namespace deepnet {

Norm detail::add_norm(Layout& layout, const std::string& name, NormKind kind, Index width, Index sublayer) {
  Norm norm{kind, layout.add({{name + ".weight", {width}, 1, 0, sublayer}})};
  if (kind == NormKind::layer) norm.bias = layout.add({{name + ".bias", {width}, 0, 0, sublayer}});
  return norm;
}

std::string Site::layer_prefix() const {
  return fmt::format("{}.layers.{}.", name_of(place.stack), place.layer);
}

Norm Site::add_norm(NormKind kind, std::string_view suffix) {
  const char* owner = place.block == Block::feed_forward ? "final" : name_of(place.block);
  return detail::add_norm(layout_, fmt::format("{}{}_layer_norm{}", layer_prefix(), owner, suffix), kind,
                          depth.model.dim, sublayer_);
}

Parameter Site::add_vector(std::string_view name, double value) {
  return layout_.add({{fmt::format("{}{}.{}", layer_prefix(), name_of(place.block), name),
                       {depth.model.dim},
                       value,
                       0,
                       sublayer_}});
}

void Site::share_scalar(std::string_view name, double value) {
  if (!shared_) shared_ = layout_.add({{layer_prefix() + std::string(name), {1}, value, 0, sublayer_}});
}

#define DEEPNET_SCHEME(function) Scheme function();
#include "models/schemes/table.inc"
#undef DEEPNET_SCHEME

const std::vector<Scheme>& schemes() {
  static const std::vector<Scheme> table{
#define DEEPNET_SCHEME(function) function(),
#include "models/schemes/table.inc"
#undef DEEPNET_SCHEME
  };
  return table;
}

const Scheme& find_scheme(std::string_view name) {
  std::string names;
  for (const Scheme& scheme : schemes()) {
    if (scheme.name == name) return scheme;
    names += (names.empty() ? "" : ", ") + scheme.name;
  }
  fail<UsageError>("there is no scheme called '{}'; the schemes are {}", name, names);
}

}  // namespace deepnet
