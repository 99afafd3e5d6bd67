// Each format's own library, and not libarchive, which does not check gzip's CRC and reads ahead on a pipe.

#include "tools/io/decompressor.hpp"

#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <limits>

namespace deepnet::tools {

/// One compressed stream, from its header to its checksum.
class Decompressor::Stream {
 public:
  struct Step {
    std::size_t input_left, room_left;
    bool ended, damaged;
  };

  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;
  virtual Step step(std::span<char> input, std::span<char> room) = 0;
};

struct Decompressor::Format {
  const char* name;
  std::string_view magic;  // '?' stands for any digit
  std::unique_ptr<Stream> (*open)();
};

namespace {

using namespace std::string_view_literals;
constexpr std::size_t kChunkBytes = 1 << 16;

/// zlib, liblzma and libbz2 name their buffers alike.
template <typename State>
void point_at(State& state, std::span<char> input, std::span<char> room) {
  state.next_in = reinterpret_cast<decltype(state.next_in)>(input.data());
  state.avail_in = static_cast<unsigned>(input.size());
  state.next_out = reinterpret_cast<decltype(state.next_out)>(room.data());
  state.avail_out = static_cast<unsigned>(room.size());
}

struct Gzip final : Decompressor::Stream {
  Gzip() { require(inflateInit2(&state, MAX_WBITS + 16) == Z_OK, "out of memory"); }
  ~Gzip() override { inflateEnd(&state); }
  Step step(std::span<char> input, std::span<char> room) override {
    point_at(state, input, room);
    const int status = inflate(&state, Z_SYNC_FLUSH);
    const bool going = status == Z_OK || status == Z_BUF_ERROR;
    return {state.avail_in, state.avail_out, status == Z_STREAM_END, !going && status != Z_STREAM_END};
  }
  z_stream state{};
};

struct Xz final : Decompressor::Stream {
  Xz() {
    require(lzma_stream_decoder(&state, std::numeric_limits<std::uint64_t>::max(), 0) == LZMA_OK,
            "out of memory");
  }
  ~Xz() override { lzma_end(&state); }
  Step step(std::span<char> input, std::span<char> room) override {
    point_at(state, input, room);
    const lzma_ret status = lzma_code(&state, LZMA_RUN);
    const bool going = status == LZMA_OK || status == LZMA_BUF_ERROR;
    return {state.avail_in, state.avail_out, status == LZMA_STREAM_END, !going && status != LZMA_STREAM_END};
  }
  lzma_stream state{};
};

struct Bzip2 final : Decompressor::Stream {
  Bzip2() { require(BZ2_bzDecompressInit(&state, 0, 0) == BZ_OK, "out of memory"); }
  ~Bzip2() override { BZ2_bzDecompressEnd(&state); }
  Step step(std::span<char> input, std::span<char> room) override {
    point_at(state, input, room);
    const int status = BZ2_bzDecompress(&state);
    return {state.avail_in, state.avail_out, status == BZ_STREAM_END, status < 0};
  }
  bz_stream state{};
};

struct Zstd final : Decompressor::Stream {
  Zstd() {
    require(state != nullptr, "out of memory");
    ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax, 31);  // as `zstd --long=31` needs
  }
  ~Zstd() override { ZSTD_freeDCtx(state); }
  Step step(std::span<char> input, std::span<char> room) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(state, &to, &from);
    return {from.size - from.pos, to.size - to.pos, status == 0, ZSTD_isError(status) != 0};
  }
  ZSTD_DCtx* state = ZSTD_createDCtx();
};

template <typename Kind>
std::unique_ptr<Decompressor::Stream> open_stream() {
  return std::make_unique<Kind>();
}

constexpr std::array<Decompressor::Format, 6> kFormats{{
    {"gzip", "\x1f\x8b"sv, open_stream<Gzip>},
    {"xz", "\xfd\x37zXZ\0"sv, open_stream<Xz>},
    {"bzip2", "BZh?1AY&SY"sv, open_stream<Bzip2>},
    {"bzip2", "BZh?\x17rE8P\x90"sv, open_stream<Bzip2>},  // empty
    {"zstd", "\x28\xb5\x2f\xfd"sv, open_stream<Zstd>},
    {"zstd", "\x50\x2a\x4d\x18"sv, open_stream<Zstd>},  // as pzstd starts
}};

/// Whether they agree as far as both go.
bool fits(std::string_view bytes, std::string_view magic) {
  const auto same = [](char byte, char wanted) {
    return wanted == '?' ? byte >= '0' && byte <= '9' : byte == wanted;
  };
  return std::equal(bytes.begin(), bytes.begin() + std::min(bytes.size(), magic.size()), magic.begin(), same);
}

}  // namespace

Decompressor::Decompressor(File file) : file_(std::move(file)), buffer_(kChunkBytes, '\0') {}
Decompressor::~Decompressor() = default;

/// Reads more, behind an input_ that is empty or starts the buffer.
bool Decompressor::refill() {
  const Index count = file_.read_some(buffer_.data() + input_.size(), length(buffer_) - length(input_));
  input_ = std::string_view(buffer_).substr(0, input_.size() + count);
  return count > 0;
}

void Decompressor::choose_format() {
  const auto undecided = [&](const Format& f) {
    return input_.size() < f.magic.size() && fits(input_, f.magic);
  };
  while (std::ranges::any_of(kFormats, undecided)) {
    if (!refill()) break;
  }
  for (const Format& format : kFormats) {
    if (input_.size() >= format.magic.size() && fits(input_, format.magic)) format_ = &format;
  }
}

bool Decompressor::read(std::string& out) {
  if (!std::exchange(started_, true)) {
    choose_format();
    if (input_.empty()) return false;
  }
  if (input_.empty() && !output_waiting_ && !refill()) {
    if (stream_) fail("{} is cut short: its {} stream does not end", file_.path().string(), format_->name);
    return false;
  }
  if (format_ == nullptr) {
    out += std::exchange(input_, {});
    return true;
  }
  if (!stream_) {
    input_.remove_prefix(std::min(input_.find_first_not_of('\0'), input_.size()));
    if (input_.empty()) return true;
    stream_ = format_->open();
  }

  const std::size_t before = out.size();
  out.resize(before + kChunkBytes);
  const Stream::Step step =
      stream_->step(std::span(buffer_).subspan(input_.data() - buffer_.data(), input_.size()),
                    std::span(out).subspan(before));
  require(!step.damaged, "{} is a damaged {} file", file_.path().string(), format_->name);
  input_.remove_prefix(input_.size() - step.input_left);
  out.resize(out.size() - step.room_left);
  if (step.ended) stream_.reset();
  output_waiting_ = !step.ended && step.room_left == 0;
  return true;
}

}  // namespace deepnet::tools
