#include "tools/config/scheme_table.hpp"

#include "tools/config/settings.hpp"

namespace deepnet::tools {

std::string SchemeTable::function_name(std::string_view name) {
  name.remove_prefix(kFunctionPrefix.size());
  return std::string(name.substr(0, name.find('-')));
}

Scheme SchemeTable::find(const std::string& name) const {
  if (const auto own = std::ranges::find(own_, name, &Scheme::name); own != own_.end()) return *own;
  if (!is_function(name)) return find_scheme(name);
  Scheme missing;
  missing.name = name;
  missing.plan = [name](const Depth& /*depth*/) -> StackPlan {
    fail<UsageError>(
        "the scheme {} is a Python function, and files store no code; in Python, pass it as scheme={}", name,
        function_name(name));
  };
  return missing;
}

std::vector<Scheme> SchemeTable::list(const std::string& names) const {
  std::vector<Scheme> listed;
  if (names == "all") {
    std::ranges::copy_if(schemes(), std::back_inserter(listed),
                         [](const Scheme& scheme) { return scheme.name != "custom"; });
    return listed;
  }
  for (const std::string& name : split_list("the list of schemes", names)) listed.push_back(find(name));
  return listed;
}

}  // namespace deepnet::tools
