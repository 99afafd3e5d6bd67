#pragma once

#include <vector>

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// CRC-32C, which TensorBoard's records use and zlib lacks.
std::uint32_t crc32c(std::string_view bytes);

/// Writes scalars in TensorBoard's event format.
class EventWriter {
 public:
  using Scalars = std::vector<std::pair<std::string, double>>;

  /// Goes on with the folder's event file, dropping what it holds past `last_step`.
  EventWriter(const Path& folder, Index last_step);
  void write(Index step, const Scalars& scalars);

  static constexpr const char* kFileName = "events.out.tfevents.deepnet";

 private:
  void write_event(Index step, const std::string& content);
  File file_;
};

}  // namespace deepnet::tools
