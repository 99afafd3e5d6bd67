#include "tools/io/tensorboard.hpp"

#include <bit>
#include <chrono>

namespace deepnet::tools {
namespace {

template <typename Number>
std::string raw(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

/// A protocol buffer's string or message field.
std::string field(int number, const std::string& content) {
  return varint(number << 3 | 2) + varint(content.size()) + content;
}

std::string with_checksum(const std::string& bytes) {
  return bytes + raw(std::rotr(crc32c(bytes), 15) + 0xa282ead8U);
}

/// The bytes of the whole records up to `last_step`. In ours, the step follows the 9 bytes of the time.
Index bytes_until(const File& file, Index last_step) {
  constexpr Index kFraming = 16;
  constexpr Index kStepAt = 12 + 10;
  Index kept = 0;
  for (std::array<unsigned char, 32> head{}; kept + length(head) <= file.size();) {
    file.read_at(kept, head.data(), length(head));
    const Index end = kept + kFraming + (head[0] | head[1] << 8 | head[2] << 16);
    Index step = 0;
    for (Index i = 0; i < 8; ++i) {
      step |= Index{head[kStepAt + i] & 0x7f} << (7 * i);
      if (head[kStepAt + i] < 0x80) break;
    }
    if (end > file.size() || step > last_step) break;
    kept = end;
  }
  return kept;
}

}  // namespace

std::uint32_t crc32c(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (0x82f63b78U * (crc & 1));
  }
  return ~crc;
}

EventWriter::EventWriter(const Path& folder, Index last_step)
    : file_(folder / kFileName, File::Mode::append) {
  std::filesystem::resize_file(file_.path(), bytes_until(File(file_.path(), File::Mode::read), last_step));
  if (file_.size() == 0) write_event(0, field(3, "brain.Event:2"));
}

void EventWriter::write(Index step, const Scalars& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars)
    summary += field(1, field(1, tag) + '\x15' + raw(static_cast<float>(value)));
  write_event(step, field(5, summary));
}

void EventWriter::write_event(Index step, const std::string& content) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string event = '\x09' + raw(now.count()) + '\x10' + varint(step) + content;
  file_.write(with_checksum(raw<std::uint64_t>(event.size())) + with_checksum(event));
}

}  // namespace deepnet::tools
