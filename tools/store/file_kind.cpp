#include "tools/store/file_kind.hpp"

#include <map>

#include "tools/io/lines.hpp"
#include "tools/io/protobuf.hpp"
#include "tools/io/toml_table.hpp"
#include "tools/store/migrate.hpp"

namespace deepnet::tools {
namespace {

/// The strings and numbers at the top of a JSON object or in its __metadata__, as far as the text is whole.
/// So a file that was cut short is still known.
Json keys_in(std::string_view text) {
  using Event = Json::parse_event_t;
  Json keys = Json::object();
  std::string outer, key;
  const auto see = [&](int depth, Event event, const Json& value) {
    if (event == Event::key) key = value;
    if (event == Event::key && depth == 1) outer = key;
    if (event == Event::value && (depth == 1 || (depth == 2 && outer == "__metadata__"))) keys[key] = value;
    return depth == 0 || (event == Event::key && depth <= 2) || (depth == 1 && outer == "__metadata__");
  };
  std::ignore = Json::parse(text, see, false);
  return keys;
}

Json keys_of_toml(const std::string& text) {
  Json keys = Json::object();
  for (const auto& [key, value] : parse_toml(text, ""))
    keys[std::string(key.str())] = value.value_or(std::string());
  return keys;
}

FileKind kind_by_keys(const Json& keys) {
  using enum FileKind;
  const auto word = [&](const char* key) { return keys.value(key, Json()); };
  if (word("deepnet_format") == "snapshot") return snapshot;
  if (word("deepnet_format") == "export") return exported_weights;
  if (word("deepnet_probe") == "gradients") return gradients;
  if (word("deepnet_probe") == "logits") return logits;
  if (word("exported_by") == "deepnet") return transformers;
  if (keys.contains("step") && keys.contains("loss") && keys.contains("seconds") && keys.contains("elapsed"))
    return metrics;
  if (!keys.contains("kind")) return kind_of_earlier(keys);
  if (keys.contains("format-version"))
    return word("kind") == "run" ? run_config : word("kind") == "sweep" ? sweep_config : foreign;
  const std::map<Json, FileKind> results{{"verify", laws},
                                         {"sweep", sweep_results},
                                         {"snapshots", snapshot_list},
                                         {"summary", summary},
                                         {"watch", watch_record}};
  return keys.contains("format_version") && results.contains(word("kind")) ? results.at(word("kind"))
                                                                           : foreign;
}

/// For the formats that have no place for a key of ours.
FileKind kind_by_first_record(std::string_view head) {
  using enum FileKind;
  const auto has_at = [&](std::size_t at, std::string_view bytes) {
    return head.size() > at && head.substr(at).starts_with(bytes);
  };
  for (const char* columns :
       {"step,stack,layer,grad_norm,", "step,stack,layer,sublayer,", "step,tensor,zero_by_construction,"}) {
    if (head.starts_with(columns)) return layer_log;
  }
  if (head.starts_with("scheme,depth,lr,warmup,seed,status,")) return sweep_table;
  if (head.starts_with("<!DOCTYPE html>") && head.find("<title>deepnet report</title>") < 1000) return page;
  if (head.starts_with(R"({"added_tokens":[{"content":"<pad>","id":0,)")) return transformers;
  if (has_at(2, protobuf::field(1, "<pad>")) && head.find("<unk>") != std::string_view::npos)
    return vocabulary;
  return has_at(23, protobuf::field(3, "brain.Event:2")) ? events : foreign;
}

bool ends_with_mark(const Path& path) {
  const File file(path, File::Mode::read);
  std::string tail(std::min<Index>(file.size(), 32), '\0');
  file.read_at(file.size() - length(tail), tail.data(), length(tail));
  return tail.find(kFigureMark) != std::string::npos;
}

}  // namespace

FileKind kind_of(const Path& path) {
  constexpr Index kHeadBytes = 2 << 20;  // past the largest config, which a snapshot has before its format
  if (std::filesystem::is_directory(path)) return FileKind::foreign;
  if (!std::filesystem::is_regular_file(path)) return FileKind::nothing;
  const std::string head = File(path, File::Mode::read).read_up_to(kHeadBytes);
  if (head.empty()) return FileKind::nothing;
  if (const FileKind kind = kind_by_first_record(head); kind != FileKind::foreign) return kind;
  if (head.starts_with("<svg ") || head.starts_with("%PDF-"))
    return ends_with_mark(path) ? FileKind::figure : FileKind::foreign;
  if (head.size() > 8 && head[7] == '\0' && head[8] == '{')
    return kind_by_keys(keys_in(std::string_view(head).substr(8)));  // safetensors
  try {
    if (head.starts_with(R"({"step")")) return kind_by_keys(keys_in(head));  // of its first row
    const std::string text = read_text(
        path, path.extension() == ".json" || head.starts_with('{') ? Index{256} << 20 : kMaxConfigBytes);
    const Json keys = keys_in(text);
    return kind_by_keys(keys.empty() ? keys_of_toml(text) : keys);
  } catch (const Error&) {
    return FileKind::foreign;
  }
}

}  // namespace deepnet::tools
