#include "models/schemes/added.hpp"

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
  if (const detail::AddedScheme* added = detail::find_added_scheme(name)) return added->row;
  if (name.starts_with(detail::kAddedPrefix)) {
    fail<detail::SchemeNotAdded>(
        "the scheme {} is a Python function, and files store only its name; in Python, pass it as scheme={}",
        name, name.substr(detail::kAddedPrefix.size()));
  }
  fail<UsageError>("there is no scheme called '{}'; the schemes are {}", name, names);
}

}  // namespace deepnet
