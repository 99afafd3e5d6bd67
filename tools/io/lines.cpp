#include "tools/io/lines.hpp"

#include <iconv.h>

#include <cerrno>
#include <utility>

#include "tools/io/decompressor.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

using namespace std::string_view_literals;

/// Byte-order marks, with iconv's names for what they announce.
constexpr std::array kMarks{std::pair("\xff\xfe\0\0"sv, "UTF-32LE"), std::pair("\0\0\xfe\xff"sv, "UTF-32BE"),
                            std::pair("\xff\xfe"sv, "UTF-16LE"), std::pair("\xfe\xff"sv, "UTF-16BE")};

/// What a file that starts so is, and what to give in its place. Null if it may be text.
const char* binary_format(std::string_view start) {
  if (start.size() > 263 && start.substr(257, 5) == "ustar" &&
      start.substr(0, 257).find('\0') != std::string_view::npos)
    return "a tar archive; unpack it, and give the files of text that it holds";
  if (start.starts_with("PK\x03\x04"))
    return "a zip archive, as a spreadsheet's file is; give plain text, or a table saved as TSV or CSV";
  if (start.starts_with("PAR1\x15") || start.starts_with("ARROW1\0"sv))
    return "a Parquet or Arrow file; save it as JSON Lines, as with pandas' to_json(orient=\"records\", "
           "lines=True)";
  return nullptr;
}

}  // namespace

/// A file's text as UTF-8. What cannot be decoded comes out as invalid UTF-8, for the line's check to report.
class LineReader::Decoder {
 public:
  explicit Decoder(File file) : bytes_(std::move(file)) {}

  bool read(std::string& out) {
    if (!std::exchange(started_, true)) {
      choose_encoding();
      if (raw_.empty()) return false;
    } else if (!bytes_.read(raw_)) {
      if (raw_.empty()) return false;
      give_up(out);  // the file ends within a character
    }
    if (converter_) {
      convert(out);
    } else {
      out += raw_;
      raw_.clear();
    }
    return true;
  }

 private:
  void choose_encoding() {
    const auto undecided = [&](const auto& row) {
      return row.first.size() > raw_.size() && row.first.starts_with(raw_);
    };
    while (std::ranges::any_of(kMarks, undecided)) {
      if (!bytes_.read(raw_)) break;
    }
    const auto* row =
        std::ranges::find_if(kMarks, [&](const auto& other) { return raw_.starts_with(other.first); });
    if (row == kMarks.end()) return;
    iconv_t opened = iconv_open("UTF-8", row->second);
    require(reinterpret_cast<std::intptr_t>(opened) != -1, "this system's iconv cannot read {}", row->second);
    converter_.reset(opened);
  }

  /// Leaves in raw_ the start of a character that is not whole yet.
  void convert(std::string& out) {
    std::size_t left = raw_.size();
    std::size_t room = 2 * left;
    out.resize(out.size() + room);
    char* from = raw_.data();
    char* to = out.data() + out.size() - room;
    const bool invalid =
        iconv(converter_.get(), &from, &left, &to, &room) == std::size_t(-1) && errno == EILSEQ;
    out.resize(out.size() - room);
    raw_.erase(0, raw_.size() - left);
    if (invalid) give_up(out);
  }

  void give_up(std::string& out) {
    raw_.clear();
    out += '\xff';
  }

  Decompressor bytes_;
  std::string raw_;
  bool started_ = false;
  std::unique_ptr<void, int (*)(iconv_t)> converter_{nullptr, iconv_close};  // null for UTF-8
};

LineReader::LineReader(File file, Index most_bytes)
    : name_(file.path().string()),
      most_bytes_(most_bytes),
      decoder_(std::make_unique<Decoder>(std::move(file))) {}
LineReader::~LineReader() = default;

bool LineReader::next(std::string_view& line) {
  std::size_t end = text_.find(ending_, start_);
  while (end == std::string::npos) {
    text_.erase(0, std::exchange(start_, 0));
    const std::size_t searched = text_.size();
    if (length(text_) <= most_bytes_ && decoder_->read(text_)) {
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
  if (const char* format = count_ == 1 ? binary_format(text_) : nullptr) fail("{} is {}", name_, format);
  require(length(line) <= most_bytes_, "{}, line {}: longer than the limit of {}", name_, count_,
          in_bytes(static_cast<double>(most_bytes_)));
  require(line.find('\0') == std::string_view::npos,
          "{}, line {}: holds a NUL byte, so it is binary, or UTF-16 without a byte-order mark", name_,
          count_);
  if (std::ranges::none_of(line, [](char byte) { return (byte & 0x80) != 0; })) return;
  for (std::string_view rest = line; !rest.empty();) {
    const bool valid = take_code_point(rest).has_value();
    require(
        valid,
        "{}, line {}: not valid UTF-8 at byte {}; convert the file, as with iconv -f WINDOWS-1252 -t UTF-8",
        name_, count_, line.size() - rest.size() + 1);
  }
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
