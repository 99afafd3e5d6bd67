#include "tools/io/lines.hpp"

#include <unicode/ucnv.h>
#include <utility>

#include "tools/io/text.hpp"

namespace deepnet::tools {
/// A file's text as UTF-8, from the encoding that ICU sees in its first bytes. It ends in kBadByte if it is
/// not valid.
class LineReader::Decoder {
 public:
  static constexpr char kBadByte = '\xff';

  explicit Decoder(ByteSource bytes) : bytes_(std::move(bytes)) {}

  bool read(std::string& out) {
    if (ended_) return false;
    const std::string_view raw = bytes_();
    UErrorCode status = U_ZERO_ERROR;
    const char* from = raw.empty() ? "" : raw.data();
    if (from_.isNull()) {
      const char* marked =
          ucnv_detectUnicodeSignature(from, static_cast<int32_t>(raw.size()), nullptr, &status);
      from_.adoptInstead(ucnv_open(marked != nullptr ? marked : "UTF-8", &status));
      to_.adoptInstead(ucnv_open("UTF-8", &status));
      ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    }
    const std::size_t before = out.size();
    out.resize(before + 4 * raw.size() + 16);
    char* to = &out[before];
    ucnv_convertEx(to_.getAlias(), from_.getAlias(), &to, out.data() + out.size(), &from, from + raw.size(),
                   pivot_.begin(), &pivot_read_, &pivot_written_, pivot_.end(), 0,
                   static_cast<UBool>(raw.empty()), &status);
    out.resize(to - out.data());
    if (status > U_ZERO_ERROR) out += kBadByte;
    ended_ = raw.empty() || status > U_ZERO_ERROR;
    return true;
  }

 private:
  ByteSource bytes_;
  icu::LocalUConverterPointer from_, to_;
  std::array<UChar, 1024> pivot_{};
  UChar *pivot_read_ = pivot_.data(), *pivot_written_ = pivot_.data();
  bool ended_ = false;
};

LineReader::LineReader(std::string name, ByteSource bytes, Index most_bytes)
    : name_(std::move(name)),
      most_bytes_(most_bytes),
      decoder_(std::make_unique<Decoder>(std::move(bytes))) {}

LineReader LineReader::interactive(File file) {
  const auto source = std::make_shared<File>(std::move(file));
  auto read = [source, bytes = std::string(1 << 16, '\0')]() mutable {
    return std::string_view(bytes).substr(0, source->read_some(bytes.data(), length(bytes)));
  };
  return {source->path().string(), read, kMaxLineBytes};
}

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
  require(length(line) <= most_bytes_, "{}, line {}: longer than the limit of {}", name_, count_,
          in_bytes(static_cast<double>(most_bytes_)));
  constexpr const char* kIfBinary =
      "Unpack a zip or tar archive first; save a spreadsheet as TSV or CSV, and Parquet as JSON Lines";
  require(line.find('\0') == std::string_view::npos,
          "{}, line {}: holds a NUL byte, so it is binary, or UTF-16 without a byte-order mark. {}", name_,
          count_, kIfBinary);
  require(!line.ends_with(Decoder::kBadByte),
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
