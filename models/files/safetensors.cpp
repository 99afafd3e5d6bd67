#include "models/files/safetensors.hpp"

#include <zlib.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "models/files/amounts.hpp"
#include "models/files/json.hpp"

namespace deepnet::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors data is read and written in place");

constexpr Index kChunkBytes = 1 << 20;

Index element_bytes(const std::string& dtype) {
  if (dtype == "BOOL" || dtype.ends_with('8') || dtype.starts_with("F8_")) return 1;
  if (dtype.ends_with("16")) return 2;
  if (dtype.ends_with("32")) return 4;
  require(dtype.ends_with("64"), "'{:.20}' is no dtype", dtype);
  return 8;
}

double from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const int fraction = bits & 0x3ff;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 0x400, exponent - 25);
  if (exponent == 0x1f) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits & 0x8000) != 0 ? -size : size;
}

std::uint32_t extend_crc(std::uint32_t crc, std::string_view bytes) {
  if (bytes.empty()) return crc;  // zlib takes a null pointer as a request to start again
  return static_cast<std::uint32_t>(crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string entry_text(const std::string& name, const char* dtype, const Shape& shape, Index begin,
                       Index end) {
  return fmt::format(R"(,{}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", to_text(name), dtype, shape,
                     begin, end);
}

}  // namespace

TensorReader::TensorReader(const Path& path) : file_(path, File::Mode::read) {
  std::uint64_t header_bytes = 0;
  file_.read_at(0, &header_bytes, sizeof header_bytes);
  require(header_bytes <= kMaxHeaderBytes,
          "{} is not a safetensors file, or is damaged: its header would be larger than the limit of {}",
          name(), in_bytes(kMaxHeaderBytes));
  const Index data_start = 8 + static_cast<Index>(header_bytes);
  require(data_start <= file_.size(), "{} is cut short, or damaged: it ends within its header", name());
  try {
    reading_fields("its header", [&] { read_header(header_text(data_start - 8), data_start); });
  } catch (const Error& error) {
    fail("{} is damaged: {}", name(), error.what());
  }
  if (has(TensorWriter::kChecksum)) verify_checksum();
  // safetensors' save_model stores a tied matrix once, and writes {dropped name: kept name} in the metadata.
  for (const auto& [dropped, kept] : metadata_) {
    if (has(kept)) entries_.emplace(dropped, entry(kept));
  }
}

/// A chunk at a time, so that a damaged length, which takes in the tensors, is found before it is all read.
std::string TensorReader::header_text(Index bytes) const {
  std::string header;
  for (Index at = 0; at < bytes; at += kChunkBytes) {
    header.resize(std::min(bytes, at + kChunkBytes));
    file_.read_at(8 + at, header.data() + at, length(header) - at);
    require(header.find('\0', at) == std::string::npos, "its header is not valid JSON: it holds a NUL byte");
  }
  return header;
}

void TensorReader::read_header(const std::string& header, Index data_start) {
  const Json json = parse_json(header, "its header");
  require(json.is_object(), "its header is not an object");
  const Index data_bytes = file_.size() - data_start;
  const auto count = [](const Json& number) {
    require(number.is_number_unsigned() && number.get<std::uint64_t>() < std::uint64_t{1} << 56,
            "a size in its header is out of range");
    return number.get<Index>();
  };
  std::vector<std::pair<Index, Index>> spans;
  for (const auto& [tensor, fields] : json.items()) {
    if (tensor == "__metadata__") {
      if (!fields.is_null()) metadata_ = fields.get<Metadata>();
      continue;
    }
    Entry entry{fields.at("dtype").get<std::string>(), {}};
    for (const Json& extent : fields.at("shape")) entry.shape.append(count(extent));
    const auto [begin, end] =
        spans.emplace_back(count(fields.at("data_offsets").at(0)), count(fields.at("data_offsets").at(1)));
    require(end <= data_bytes, "it is cut short within {}", tensor);
    require(end - begin == entry.shape.size() * element_bytes(entry.dtype),
            "the shape and offsets of {} disagree", tensor);
    entry.offset = data_start + begin;
    entry.bytes = end - begin;
    entries_.emplace(tensor, std::move(entry));
  }
  std::sort(spans.begin(), spans.end());
  Index covered = 0;
  for (const auto& [begin, end] : spans) {
    require(begin == covered, "its tensors overlap or leave a gap");
    covered = end;
  }
  require(covered == data_bytes, "{} bytes follow its last tensor", data_bytes - covered);
}

void TensorReader::verify_checksum() const {
  const Entry& stored = entry(TensorWriter::kChecksum);
  std::uint32_t expected = 0;
  require(stored.bytes == sizeof expected && stored.offset + stored.bytes == file_.size(),
          "{} is damaged: its checksum is misplaced", name());
  file_.read_at(stored.offset, &expected, sizeof expected);
  std::uint32_t crc = 0;
  std::string chunk;
  for (Index at = 0; at < stored.offset; at += length(chunk)) {
    chunk.resize(std::min(kChunkBytes, stored.offset - at));
    file_.read_at(at, chunk.data(), length(chunk));
    crc = extend_crc(crc, chunk);
  }
  require(crc == expected, "{} is damaged: its checksum does not match", name());
}

const TensorReader::Entry& TensorReader::entry(const std::string& tensor) const {
  const auto found = entries_.find(tensor);
  require(found != entries_.end(), "{} has no tensor called {}", name(), tensor);
  return found->second;
}

template <Real T>
void TensorReader::read(const std::string& tensor, View<T> out, Index first) const {
  const Entry& from = entry(tensor);
  require(first + out.size() <= from.shape.size(), "{}: {} is {}, which is too small", name(), tensor,
          from.shape);
  const auto convert = [&](auto sample, auto to_real) {
    std::vector<decltype(sample)> stored(out.size());
    file_.read_at(from.offset + first * Index{sizeof sample}, stored.data(),
                  out.size() * Index{sizeof sample});
    std::transform(stored.begin(), stored.end(), out.begin(),
                   [&](auto value) { return static_cast<T>(to_real(value)); });
  };
  if (from.dtype == "F32") return convert(float{}, std::identity());
  if (from.dtype == "F64") return convert(double{}, std::identity());
  if (from.dtype == "F16") return convert(std::uint16_t{}, from_half);
  require(from.dtype == "BF16", "{}: {} is {}, not F64, F32, F16 or BF16", name(), tensor, from.dtype);
  convert(std::uint16_t{}, [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
}
template void TensorReader::read(const std::string&, View<float>, Index) const;
template void TensorReader::read(const std::string&, View<double>, Index) const;

std::string TensorReader::bytes(const std::string& tensor) const {
  std::string content(entry(tensor).bytes, '\0');
  file_.read_at(entry(tensor).offset, content.data(), length(content));
  return content;
}

bool TensorReader::has_copy(const std::string& tensor, const TensorReader& other,
                            const std::string& copy) const {
  const Entry& mine = entry(tensor);
  const Entry& theirs = other.entry(copy);
  if (mine.dtype != theirs.dtype || mine.shape != theirs.shape) return false;
  for (Index at = 0; at < mine.bytes; at += kChunkBytes) {
    std::string chunk(std::min(kChunkBytes, mine.bytes - at), ' ');
    std::string other_chunk = chunk;
    file_.read_at(mine.offset + at, chunk.data(), length(chunk));
    other.file_.read_at(theirs.offset + at, other_chunk.data(), length(chunk));
    if (chunk != other_chunk) return false;
  }
  return true;
}

void TensorWriter::add(const std::string& name, const char* dtype, const Shape& shape,
                       const std::vector<std::string_view>& pieces) {
  const Index begin = bytes_;
  for (const std::string_view piece : pieces) bytes_ += length(pieces_.emplace_back(piece));
  entries_ += entry_text(name, dtype, shape, begin, bytes_);
}

void TensorWriter::add_joined(const std::string& name, const std::vector<View<const float>>& pieces) {
  std::vector<std::string_view> parts;
  Index size = 0;
  for (const View<const float>& piece : pieces) {
    parts.push_back(bytes_of(piece));
    size += piece.size();
  }
  add(name, "F32", {size}, parts);
}

void TensorWriter::write(const Path& path, const Metadata& metadata, Checksum checksum) const {
  const bool checksummed = checksum == Checksum::append;
  std::string header = R"({"__metadata__":)" + to_text(metadata) + entries_;
  if (checksummed) header += entry_text(kChecksum, "U8", {4}, bytes_, bytes_ + 4);
  header += '}';
  header.resize((header.size() + 7) / 8 * 8, ' ');

  AtomicFile file(path);
  std::uint32_t crc = 0;
  const auto put = [&](std::string_view bytes) {
    if (checksummed) crc = extend_crc(crc, bytes);
    file.write(bytes);
  };
  const std::uint64_t header_bytes = header.size();
  put({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
  put(header);
  for (const std::string_view piece : pieces_) put(piece);
  if (checksummed) file.write({reinterpret_cast<const char*>(&crc), sizeof crc});
  file.commit();
}

}  // namespace deepnet::detail
