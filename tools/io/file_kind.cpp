#include "tools/io/file_kind.hpp"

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
  return FileKind::foreign;
}

}  // namespace deepnet::tools
