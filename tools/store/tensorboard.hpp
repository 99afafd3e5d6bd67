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

  /// Starts a new event file, which takes over the last one's events up to `last_step`. A running TensorBoard
  /// keeps its place in a file, so it could not follow one that was cut back.
  EventWriter(const Path& folder, Index last_step);
  void write(Index step, const Scalars& scalars);

  /// Drops all the events in a folder.
  static void clear(const Path& folder);

 private:
  File file_;
};

}  // namespace deepnet::tools
