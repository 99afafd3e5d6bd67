#include "tools/io/decoder.hpp"

#include <unicode/ucnv.h>

#include <array>
#include <memory>

namespace deepnet::tools {
namespace {

class Decoder {
 public:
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

}  // namespace

TextSource decoded(ByteSource bytes) {
  return std::bind_front(&Decoder::read, std::make_shared<Decoder>(std::move(bytes)));
}

}  // namespace deepnet::tools
