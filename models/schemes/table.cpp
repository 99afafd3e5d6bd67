#include "engine/suggestion.hpp"
#include "models/scheme.hpp"

#include <fmt/ranges.h>

namespace deepnet {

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
  std::vector<std::string> names;
  for (const Scheme& scheme : schemes()) {
    if (scheme.name == name) return scheme;
    names.push_back(scheme.name);
  }
  const std::string nearest = suggestion(name, names);
  fail<UsageError>("there is no scheme called '{}'{} schemes are {}", name,
                   nearest.empty() ? "; the" : nearest + " The", fmt::join(names, ", "));
}

}  // namespace deepnet
