#include "tools/io/lines.hpp"

#include <zlib.h>

#include <utility>

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

using namespace std::string_view_literals;
constexpr Index kChunk = 1 << 16;

/// A file's bytes, inflated if it is gzip.
class Inflater {
 public:
  explicit Inflater(File file) : file_(std::move(file)) {}
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() {
    if (gzip_) inflateEnd(&stream_);
  }

  /// Appends some bytes; false at the end.
  bool read(std::string& out) {
    if (!started_) start();
    if (stream_.avail_in == 0 && !output_waiting_ && !refill(0)) {
      require(!in_member_, "{} is cut short: its gzip stream does not end", file_.path().string());
      return false;
    }
    if (!gzip_) {
      out.append(input_.data(), std::exchange(stream_.avail_in, 0));
      return true;
    }
    if (!in_member_) inflateReset(&stream_);  // a gzip file may hold several members
    const std::size_t before = out.size();
    out.resize(before + kChunk);
    stream_.next_out = reinterpret_cast<Bytef*>(&out[before]);
    stream_.avail_out = kChunk;
    const int status = inflate(&stream_, Z_SYNC_FLUSH);
    require(status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR,
            "{} is a damaged gzip file: {}", file_.path().string(),
            stream_.msg != nullptr ? stream_.msg : "unreadable");
    in_member_ = status != Z_STREAM_END;
    output_waiting_ = in_member_ && stream_.avail_out == 0;
    out.resize(out.size() - stream_.avail_out);
    return true;
  }

 private:
  bool refill(Index kept) {
    const Index count = file_.read_some(input_.data() + kept, kChunk - kept);
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in = static_cast<uInt>(kept + count);
    return count > 0;
  }
  void start() {
    started_ = true;
    if (refill(0) && stream_.avail_in == 1 && input_[0] == '\x1f') refill(1);
    gzip_ = std::string_view(input_.data(), stream_.avail_in).starts_with("\x1f\x8b");
    if (gzip_) require(inflateInit2(&stream_, MAX_WBITS + 16) == Z_OK, "out of memory");
  }

  File file_;
  std::string input_ = std::string(kChunk, '\0');
  z_stream stream_{};
  bool started_ = false, gzip_ = false, in_member_ = false, output_waiting_ = false;
};

struct Encoding {
  std::string_view mark;
  int unit;  // bytes
  bool big_endian;
};
constexpr std::array kEncodings{Encoding{"\xff\xfe\0\0"sv, 4, false}, Encoding{"\0\0\xfe\xff"sv, 4, true},
                                Encoding{"\xff\xfe"sv, 2, false}, Encoding{"\xfe\xff"sv, 2, true},
                                Encoding{""sv, 1, false}};

}  // namespace

/// A file's text as UTF-8. What cannot be decoded comes out as invalid UTF-8, for the line's check to report.
class LineReader::Decoder {
 public:
  explicit Decoder(File file) : bytes_(std::move(file)) {}

  bool read(std::string& out) {
    if (encoding_ == nullptr) {
      const auto undecided = [&](const Encoding& e) {
        return e.mark.size() > raw_.size() && e.mark.starts_with(raw_);
      };
      while (std::ranges::any_of(kEncodings, undecided) && bytes_.read(raw_)) {
      }
      encoding_ =
          &*std::ranges::find_if(kEncodings, [&](const Encoding& e) { return raw_.starts_with(e.mark); });
    } else if (!bytes_.read(raw_)) {
      if (raw_.empty()) return false;
      raw_.clear();
      out += '\xff';  // the file ends within a character
      return true;
    }
    raw_.erase(0, encoding_->unit == 1 ? (out += raw_, raw_.size()) : transcode(out));
    return true;
  }

 private:
  char32_t unit_at(std::size_t at) const {
    char32_t value = 0;
    for (int i = 0; i < encoding_->unit; ++i) {
      value = value << 8 |
              static_cast<unsigned char>(raw_[at + (encoding_->big_endian ? i : encoding_->unit - 1 - i)]);
    }
    return value;
  }
  std::size_t transcode(std::string& out) const {
    const std::size_t unit = encoding_->unit;
    std::size_t at = 0;
    for (; at + unit <= raw_.size(); at += unit) {
      char32_t letter = unit_at(at);
      if (unit == 2 && (letter & 0xfc00) == 0xd800) {
        if (at + 4 > raw_.size()) break;
        if ((unit_at(at + 2) & 0xfc00) == 0xdc00) {
          at += 2;
          letter = 0x10000 + ((letter & 0x3ff) << 10 | (unit_at(at) & 0x3ff));
        }
      }
      append_utf8(out, std::min<char32_t>(letter, 0x110000));
    }
    return at;
  }

  Inflater bytes_;
  std::string raw_;
  const Encoding* encoding_ = nullptr;
};

LineReader::LineReader(File file)
    : name_(file.path().string()), decoder_(std::make_unique<Decoder>(std::move(file))) {}
LineReader::~LineReader() = default;

bool LineReader::next(std::string_view& line) {
  std::size_t end = text_.find(ending_, start_);
  while (end == std::string::npos) {
    text_.erase(0, std::exchange(start_, 0));
    const std::size_t searched = text_.size();
    if (length(text_) <= kMaxLineBytes && decoder_->read(text_)) {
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
  require(length(line) <= kMaxLineBytes, "{}, line {}: longer than the limit of {}", name_, count_,
          in_bytes(kMaxLineBytes));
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
  LineReader reader(path);
  std::string text;
  for (std::string_view line; reader.next(line);) {
    text.append(line) += '\n';
    require(length(text) <= most, "{} is larger than the limit of {}", path.string(),
            in_bytes(static_cast<double>(most)));
  }
  return text;
}

}  // namespace deepnet::tools
