#pragma once

#include <memory>

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// A file's bytes, decompressed if it starts like gzip, xz, bzip2 or zstd. Several streams may follow each
/// other, with zeros between and after them. Anything else after a stream is damage.
class Decompressor {
 public:
  explicit Decompressor(File file);
  ~Decompressor();

  /// Appends some bytes, waiting for the file only if none are at hand. False at the end.
  bool read(std::string& out);

  class Stream;
  struct Format;

 private:
  bool refill();
  void choose_format();

  File file_;
  std::string buffer_;
  std::string_view input_;  // the part of buffer_ that is not used yet
  bool started_ = false;
  const Format* format_ = nullptr;  // null for plain bytes
  std::unique_ptr<Stream> stream_;  // null between streams
  bool output_waiting_ = false;
};

}  // namespace deepnet::tools
