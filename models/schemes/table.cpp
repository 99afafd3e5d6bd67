#include "models/scheme.hpp"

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
  std::string names;
  for (const Scheme& scheme : schemes()) {
    if (scheme.name == name) return scheme;
    names += (names.empty() ? "" : ", ") + scheme.name;
  }
  fail<UsageError>("there is no scheme called '{}'; the schemes are {}", name, names);
}

}  // namespace deepnet
