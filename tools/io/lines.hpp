#pragma once

#include <vector>

#include "tools/io/decoder.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// The one reader of users' text: plain or compressed; UTF-8, or UTF-16 or UTF-32 with a byte-order mark; LF
/// or CRLF, or CR in a file that has no LF. It gives valid UTF-8.
class LineReader {
 public:
  static constexpr Index kMaxLineBytes = Index{16} << 20;

  explicit LineReader(const File& file, Index most_bytes = kMaxLineBytes)
      : LineReader(file.path().string(), decompressed(file.duplicate()), most_bytes) {}
  explicit LineReader(const Path& path, Index most_bytes = kMaxLineBytes)
      : LineReader(File(path, File::Mode::read), most_bytes) {}
  /// For plain text that someone is typing. It never waits for input beyond the line.
  static LineReader interactive(File file);

  /// False at the end. The line, without its ending, lasts until the next call.
  bool next(std::string_view& line);
  /// Whether the last line had an ending. A log that is being written may lack it.
  bool line_was_ended() const { return ended_; }
  /// The lines read so far.
  Index count() const { return count_; }
  const std::string& name() const { return name_; }
  /// Such as "pairs.tsv, line 7".
  std::string place() const { return fmt::format("{}, line {}", name_, count_); }

 private:
  LineReader(std::string name, ByteSource bytes, Index most_bytes);
  void check(std::string_view line) const;

  std::string name_;
  Index most_bytes_;  // in a line
  TextSource decode_;
  std::string text_;
  std::size_t start_ = 0;
  char ending_ = '\n';
  bool ended_ = true;
  Index count_ = 0;
};

std::vector<std::string> read_lines(LineReader&& reader);

/// A whole file as UTF-8 with LF endings. Refuses one of more than `most` bytes.
std::string read_text(const Path& path, Index most);
inline constexpr Index kMaxConfigBytes = Index{1} << 20;

inline Json read_json(const Path& path) {
  return parse_json(read_text(path, Index{256} << 20), path.string());
}

}  // namespace deepnet::tools
