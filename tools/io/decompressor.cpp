#include "tools/io/decompressor.hpp"

#include <archive.h>
#include <zlib.h>

#include <array>
#include <memory>

namespace deepnet::tools {
namespace {

/// libarchive does the work. But it does not check gzip's CRC, and it ignores whatever follows the last
/// stream. Either would lose text without a word, so this class watches the bytes on their way in.
class Decompressor {
 public:
  explicit Decompressor(File file) : file_(std::move(file)) {
    require(archive_ && inflateInit2(&gzip_, MAX_WBITS + 16) == Z_OK, "out of memory");
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_xz,
                               archive_read_support_filter_bzip2, archive_read_support_filter_zstd,
                               archive_read_support_format_empty, archive_read_support_format_raw})
      support(archive_.get());
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { inflateEnd(&gzip_); }

  std::string_view read() {
    int status = ARCHIVE_OK;
    if (!std::exchange(opened_, true)) {
      archive_entry* entry = nullptr;
      status = archive_read_open(archive_.get(), this, nullptr, supply, nullptr);
      if (status == ARCHIVE_OK) status = archive_read_next_header(archive_.get(), &entry);
    }
    const void* bytes = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    if (status == ARCHIVE_OK) status = archive_read_data_block(archive_.get(), &bytes, &size, &offset);
    if (failure_) std::rethrow_exception(failure_);
    if (status == ARCHIVE_OK) return {static_cast<const char*>(bytes), size};
    const char* reason = archive_error_string(archive_.get());
    require(status == ARCHIVE_EOF, "{} is damaged or cut short, or cannot be decompressed here: {}",
            file_.path().string(), reason != nullptr ? reason : "bad data");
    check_end();
    return {};
  }

 private:
  static la_ssize_t supply(archive* /*reader*/, void* self, const void** bytes) {
    auto& source = *static_cast<Decompressor*>(self);
    *bytes = source.input_.data();
    try {
      return source.refill();
    } catch (const Error&) {
      source.failure_ = std::current_exception();  // it must not pass through C
      return ARCHIVE_FATAL;
    }
  }

  Index refill() {
    const Index count = file_.read_some(input_.data(), length(input_));
    const std::size_t last = std::string_view(input_.data(), count).find_last_not_of('\0');
    if (last != std::string_view::npos) content_end_ = supplied_ + static_cast<Index>(last) + 1;
    supplied_ += count;
    gzip_.next_in = reinterpret_cast<Bytef*>(input_.data());
    gzip_.avail_in = static_cast<uInt>(count);
    for (std::array<Bytef, 1 << 14> ignored{}; gzip_status_ == Z_OK && gzip_.avail_in > 0;) {
      gzip_.next_out = ignored.data();
      gzip_.avail_out = ignored.size();
      gzip_status_ = inflate(&gzip_, Z_NO_FLUSH);
      if (gzip_status_ != Z_STREAM_END) continue;
      sound_gzip_end_ = supplied_ - gzip_.avail_in;
      gzip_status_ = inflateReset(&gzip_);
    }
    return count;
  }

  /// Only padding may follow what was decompressed.
  void check_end() {
    const int filter = archive_filter_code(archive_.get(), 0);
    if (filter == ARCHIVE_FILTER_NONE) return;
    while (refill() > 0) continue;
    const Index sound =
        filter == ARCHIVE_FILTER_GZIP ? sound_gzip_end_ : archive_filter_bytes(archive_.get(), -1);
    require(content_end_ <= sound, "{} is a damaged {} file", file_.path().string(),
            archive_filter_name(archive_.get(), 0));
  }

  File file_;
  std::array<char, 1 << 16> input_{};
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
  bool opened_ = false;
  std::exception_ptr failure_;
  Index supplied_ = 0, content_end_ = 0, sound_gzip_end_ = 0;
  z_stream gzip_{};
  int gzip_status_ = Z_OK;
};

}  // namespace

ByteSource decompressed(File file) {
  return [source = std::make_shared<Decompressor>(std::move(file))] { return source->read(); };
}

}  // namespace deepnet::tools
