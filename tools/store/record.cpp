#include "tools/store/record.hpp"

#include "tools/store/migrate.hpp"

namespace deepnet::tools {
namespace {

Path beside_the_users(Path usual) { return usual.replace_extension(".recorded.toml"); }

}  // namespace

std::optional<Path> find_record(const Path& usual, FileKind kind) {
  for (const Path& path : {beside_the_users(usual), usual}) {
    if (kind_of(path) == kind) return path;
  }
  return std::nullopt;
}

void check_place_for_record(const Path& usual, FileKind kind) {
  Outputs(Outputs::Overwrite::never).writes(beside_the_users(usual), kind);
}

Path place_for_record(const Path& usual, FileKind kind, const std::string& toml, const Outputs& outputs) {
  const Path other = beside_the_users(usual);
  return std::filesystem::exists(other) || !outputs.objection(usual, kind, toml).empty() ? other : usual;
}

void read_record(RunConfig& config, const std::string& toml, const std::string& origin) {
  upgrade_config(config, apply_toml(config.settings(), toml, origin));
}

}  // namespace deepnet::tools
