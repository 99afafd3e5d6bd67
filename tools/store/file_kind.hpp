#pragma once

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// The kinds of file that deepnet writes.
enum class FileKind {
  nothing,  ///< absent or empty, or a device or a pipe: writing to it loses nothing
  foreign,  ///< none of ours
  snapshot,
  exported_weights,
  transformers,  ///< any file of a folder that was exported for it
  gradients,
  logits,
  vocabulary,
  page,
  figure,
  laws,
  run_config,
  watch_record,
  metrics,
  layer_log,
  summary,
  snapshot_list,
  events,
  sweep_config,
  sweep_table,
  sweep_results,
};

/// A saved SVG or PDF ends in a comment that says this.
inline constexpr std::string_view kFigureMark = "a figure of deepnet";

/// What a file is, by its content and never by its name.
FileKind kind_of(const Path& path);

}  // namespace deepnet::tools
