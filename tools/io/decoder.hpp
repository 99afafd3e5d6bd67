#pragma once

#include "tools/io/decompressor.hpp"

namespace deepnet::tools {

/// Appends more of a text. False at its end.
using TextSource = std::function<bool(std::string& text)>;

inline constexpr char kBadByte = '\xff';

/// The bytes as UTF-8, from the encoding that ICU sees in the first of them. Text that is not valid ends in
/// kBadByte.
TextSource decoded(ByteSource bytes);

}  // namespace deepnet::tools
