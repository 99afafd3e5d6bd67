#pragma once

#include <functional>

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// Gives a file's next bytes, which last until the next call; none at the end.
using ByteSource = std::function<std::string_view()>;

/// The file's bytes, decompressed if it is gzip, xz, bzip2 or zstd. On a pipe, it may wait for more than it
/// gives.
ByteSource decompressed(File file);

}  // namespace deepnet::tools
