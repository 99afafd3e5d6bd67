#include "tools/io/lines.hpp"

#include <utility>

#include "tools/io/text.hpp"

namespace deepnet::tools {

LineReader::LineReader(std::string name, ByteSource bytes, Index most_bytes)
    : name_(std::move(name)), most_bytes_(most_bytes), decode_(decoded(std::move(bytes))) {}

LineReader LineReader::interactive(File file) {
  std::string name = file.path().string();
  return {std::move(name), plain_bytes(std::move(file)), kMaxLineBytes};
}

bool LineReader::next(std::string_view& line) {
  std::size_t end = text_.find(ending_, start_);
  while (end == std::string::npos) {
    text_.erase(0, std::exchange(start_, 0));
    const std::size_t searched = text_.size();
    if (length(text_) <= most_bytes_ && decode_(text_)) {
      end = text_.find(ending_, searched);
      continue;
    }
    if (count_ > 0 || text_.find('\r') == std::string::npos) break;
    ending_ = '\r';  // no LF anywhere, or none in more than a line may hold
    end = text_.find(ending_);
  }
  ended_ = end != std::string::npos;
  line = std::string_view(text_).substr(start_, ended_ ? end - start_ : end);
  start_ = ended_ ? end + 1 : text_.size();
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);  // on any line: files get concatenated
  if (!ended_ && line.empty()) return false;
  ++count_;
  check(line);
  while (line.ends_with('\r')) line.remove_suffix(1);
  return true;
}

void LineReader::check(std::string_view line) const {
  require(length(line) <= most_bytes_, "{}, line {}: longer than the limit of {}", name_, count_,
          in_bytes(static_cast<double>(most_bytes_)));
  constexpr const char* kIfBinary =
      "Unpack a zip or tar archive first; save a spreadsheet as TSV or CSV, and Parquet as JSON Lines";
  require(line.find('\0') == std::string_view::npos,
          "{}, line {}: holds a NUL byte, so it is binary, or UTF-16 without a byte-order mark. {}", name_,
          count_, kIfBinary);
  require(!line.ends_with(kBadByte),
          "{}, line {}: not valid UTF-8 at byte {}; convert text, as with iconv -f WINDOWS-1252 -t UTF-8. {}",
          name_, count_, line.size(), kIfBinary);
}

std::vector<std::string> read_lines(LineReader&& reader) {
  std::vector<std::string> lines;
  for (std::string_view line; reader.next(line);) lines.emplace_back(line);
  return lines;
}

std::string read_text(const Path& path, Index most) {
  LineReader reader(path, most);
  std::string text;
  for (std::string_view line; reader.next(line);) {
    text.append(line) += '\n';
    require(length(text) <= most, "{} is larger than the limit of {}", path.string(),
            in_bytes(static_cast<double>(most)));
  }
  return text;
}

}  // namespace deepnet::tools
