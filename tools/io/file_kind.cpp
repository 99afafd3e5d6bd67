#include "tools/io/file_kind.hpp"

#include "tools/io/json.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/toml_table.hpp"

namespace deepnet::tools {
namespace {

/// A kind of file has `start` at byte `offset`, and `within` somewhere in its head.
struct Signature {
  FileKind kind;
  std::size_t offset;
  std::string_view start, within;
};

constexpr std::string_view kTensors = R"({"__metadata__":)";

// A stored file must be known for good, so a row may be added but not changed.
constexpr std::array<Signature, 21> kSignatures{{
    {FileKind::snapshot, 8, "{", R"("deepnet_format":"snapshot")"},
    {FileKind::exported_weights, 8, kTensors, R"("deepnet_format":"export")"},
    {FileKind::transformers, 8, kTensors, R"({"exported_by":"deepnet",)"},
    {FileKind::transformers, 0, "{\n", R"(  "exported_by": "deepnet",)"},
    {FileKind::transformers, 0, R"({"added_tokens":[{"content":"<pad>","id":0,)", ""},
    {FileKind::gradients, 8, kTensors, R"("deepnet_probe":"gradients")"},
    {FileKind::logits, 8, kTensors, R"("deepnet_probe":"logits")"},
    {FileKind::vocabulary, 2, "\n\x05<pad>", "<unk>"},
    {FileKind::page, 0, "<!DOCTYPE html>", "<title>deepnet report</title>"},
    {FileKind::laws, 0, R"({"architecture":)", R"("kind":"verify")"},
    {FileKind::sweep_config, 0, "format-version = ", "\n# Grid"},
    {FileKind::run_config, 0, "format-version = ", "\n# Validation and stopping"},
    {FileKind::metrics, 0, R"({"step":)", R"(,"nll":)"},
    {FileKind::layer_log, 0, "step,stack,layer,grad_norm,", ""},
    {FileKind::layer_log, 0, "step,stack,layer,sublayer,", ""},
    {FileKind::layer_log, 0, "step,tensor,zero_by_construction,", ""},
    {FileKind::summary, 0, "{", R"("memory_estimate_bytes":)"},
    {FileKind::events, 12, "\x09", "brain.Event:2"},
    {FileKind::sweep_table, 0, "scheme,depth,lr,warmup,seed,status,", ""},
    {FileKind::sweep_results, 0, "{\n \"best\": [", R"("valid_losses":)"},
    {FileKind::sweep_results, 0, "{\n \"best\": []", R"("kind": "sweep")"},
}};

// People edit and reformat the files of text, so those are also known by their keys.

FileKind kind_of_config(const toml::table& config) {
  if (!config.contains("format-version")) return FileKind::foreign;
  // Before version 3 there was no kind, but a record had every key.
  const bool is_record = config.contains("log-first") && config.contains("save-interval-updates");
  const std::string kind = config["kind"].value_or(!is_record                  ? ""
                                                   : config.contains("depths") ? "sweep"
                                                                               : "run");
  if (kind == "sweep") return FileKind::sweep_config;
  return kind == "run" ? FileKind::run_config : FileKind::foreign;
}

FileKind kind_of_object(const Json& json) {
  const auto says = [&](const char* key, const char* value) { return json.value(key, Json()) == value; };
  if (says("kind", "verify")) return FileKind::laws;
  if (says("kind", "sweep")) return FileKind::sweep_results;
  if (says("kind", "snapshots")) return FileKind::snapshot_list;
  if (says("exported_by", "deepnet")) return FileKind::transformers;
  return json.contains("memory_estimate_bytes") ? FileKind::summary : FileKind::foreign;
}

FileKind kind_by_keys(const Path& path) {
  try {
    const std::string text =
        read_text(path, path.extension() == ".json" ? Index{256} << 20 : kMaxConfigBytes);
    const std::size_t start = text.find_first_not_of(" \t\n");
    const bool is_object = start != std::string::npos && text[start] == '{';
    return is_object ? kind_of_object(parse_json(text, "")) : kind_of_config(parse_toml(text, ""));
  } catch (const Error&) {
    return FileKind::foreign;
  }
}

}  // namespace

FileKind kind_of(const Path& path) {
  constexpr Index kHeadBytes = 2 << 20;  // past the largest config, which a snapshot has before its format
  if (std::filesystem::is_directory(path)) return FileKind::foreign;
  if (!std::filesystem::is_regular_file(path)) return FileKind::nothing;
  const std::string head = File(path, File::Mode::read).read_up_to(kHeadBytes);
  if (head.empty()) return FileKind::nothing;
  for (const Signature& sign : kSignatures) {
    const bool starts =
        head.size() >= sign.offset && head.compare(sign.offset, sign.start.size(), sign.start) == 0;
    if (starts && head.find(sign.within) != std::string::npos) return sign.kind;
  }
  return kind_by_keys(path);
}

}  // namespace deepnet::tools
