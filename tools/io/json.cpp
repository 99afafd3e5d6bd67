#include "tools/io/json.hpp"

#include <limits>

#include "tools/io/lines.hpp"

namespace deepnet::tools {

Json read_json(const Path& path) { return parse_json(read_text(path, Index{256} << 20), path.string()); }

double number_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number() ? found->get<double>()
                                                     : std::numeric_limits<double>::quiet_NaN();
}

void require_version(Index found, Index supported, const std::string& origin) {
  require(found >= 1 && found <= supported,
          "{} has format version {}, and this release reads versions 1 to {}", origin, found, supported);
}

}  // namespace deepnet::tools
