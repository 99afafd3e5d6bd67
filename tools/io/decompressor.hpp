#pragma once

#include <functional>
#include <memory>

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// Gives a file's next bytes, which last until the next call; none at the end.
using ByteSource = std::function<std::string_view()>;

/// The file's bytes as they are, and as soon as they come.
inline ByteSource plain_bytes(File file) {
  return [source = std::make_shared<File>(std::move(file)), bytes = std::string(1 << 16, '\0')]() mutable {
    return std::string_view(bytes).substr(0, source->read_some(bytes.data(), length(bytes)));
  };
}

/// The file's bytes, decompressed if it is gzip, xz, bzip2 or zstd. On a pipe, it may wait for more than it
/// gives.
ByteSource decompressed(File file);

}  // namespace deepnet::tools
