#include "tools/store/watch_record.hpp"

#include "tools/io/lines.hpp"
#include "tools/store/file_kind.hpp"

namespace deepnet::tools {
namespace {

constexpr Index kWatchVersion = 1;

}  // namespace

void write_watch_record(const Path& folder, const WatchRecord& record) {
  const Json json{{"kind", "watch"},
                  {"format_version", kWatchVersion},
                  {"model", record.model},
                  {"encoder_layers", record.encoder_layers},
                  {"decoder_layers", record.decoder_layers},
                  {"scheme", record.scheme},
                  {"optimizer", record.optimizer},
                  {"dropout", record.dropout},
                  {"finished", record.finished}};
  write_file(folder / kWatchFile, to_text(json, 2) + "\n");
}

std::optional<WatchRecord> read_watch_record(const Path& folder) {
  const Path file = folder / kWatchFile;
  if (kind_of(file) != FileKind::watch_record) return std::nullopt;
  const Json json = read_json(file);
  return reading_fields(file.string(), [&] {
    require_version(json.at("format_version"), kWatchVersion, file.string());
    return WatchRecord{json.at("model"),   json.at("encoder_layers"), json.at("decoder_layers"),
                       json.at("scheme"),  json.at("optimizer"),      json.at("dropout"),
                       json.at("finished")};
  });
}

}  // namespace deepnet::tools
