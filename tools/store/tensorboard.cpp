#include "tools/store/tensorboard.hpp"

#include <bit>
#include <chrono>

#include "tools/io/protobuf.hpp"
#include "tools/store/file_kind.hpp"

namespace deepnet::tools {
namespace {

template <typename Number>
std::string raw(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

using protobuf::field;
using protobuf::varint;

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

constexpr std::string_view kFilePrefix = "events.out.tfevents.deepnet";

std::string record_of(Index step, const std::string& content) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string event = '\x09' + raw(now.count()) + '\x10' + varint(step) + content;
  return with_checksum(raw<std::uint64_t>(event.size())) + with_checksum(event);
}

/// Ours that hold events, oldest first.
std::vector<Path> event_files(const Path& folder) {
  std::vector<Path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const Path& path = entry.path();
    const bool named_so = path.filename().string().starts_with(kFilePrefix);
    if (named_so && kind_of(path) == FileKind::events) files.push_back(path);
  }
  std::sort(files.begin(), files.end());
  return files;
}

/// A running TensorBoard would wait for ever on a file that was removed, but moves on from an empty one.
void empty_out(const std::vector<Path>& files) {
  for (const Path& file : files) std::filesystem::resize_file(file, 0);
}

Path start_file(const Path& folder, Index last_step) {
  const std::vector<Path> earlier = event_files(folder);
  // TensorBoard reads files in the order of their names.
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
  Path path = folder / fmt::format("{}.{:017}", kFilePrefix, now.count());
  AtomicFile file(path);
  file.write(record_of(0, field(3, "brain.Event:2")));
  // SessionLog.START: a reader drops what it has from this step on.
  file.write(record_of(0, field(7, "\x08\x01" + field(3, "deepnet"))));
  if (!earlier.empty()) {
    File old(earlier.back(), File::Mode::read);
    for (Index left = bytes_until(old, last_step); left > 0; left -= 1 << 20)
      file.write(old.read_up_to(std::min<Index>(left, 1 << 20)));
  }
  file.commit();
  empty_out(earlier);
  return path;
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
    : file_(start_file(folder, last_step), File::Mode::append) {}

void EventWriter::clear(const Path& folder) { empty_out(event_files(folder)); }

void EventWriter::write(Index step, const Scalars& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars)
    summary += field(1, field(1, tag) + protobuf::float_field(2, static_cast<float>(value)));
  file_.write(record_of(step, field(5, summary)));
}

}  // namespace deepnet::tools
