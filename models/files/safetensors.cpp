#include "models/files/safetensors.hpp"

#include <zlib.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "models/files/amounts.hpp"
#include "models/files/json.hpp"

namespace deepnet {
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

constexpr const char* kStackedKey = "deepnet_stacked";

/// A name such as "decoder.layers.3.ffn.fc1.weight", or with "0:6" for a stack of layers.
struct LayerName {
  std::string_view before, after;
  Range layers;
  bool is_stack = false;

  static std::optional<LayerName> of(std::string_view name) {
    constexpr std::string_view kMark = ".layers.";
    const std::size_t mark = name.find(kMark);
    if (mark == std::string_view::npos) return std::nullopt;
    LayerName parsed{.before = name.substr(0, mark + kMark.size()),
                     .after = name.substr(mark + kMark.size()),
                     .layers = {}};
    const auto take_number = [&] {
      std::int32_t number = -1;
      std::string_view& rest = parsed.after;
      rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr - rest.data());
      return Index{number};
    };
    parsed.layers.first = take_number();
    parsed.is_stack = parsed.after.starts_with(':');
    if (parsed.is_stack) parsed.after.remove_prefix(1);
    parsed.layers.last = parsed.is_stack ? take_number() : parsed.layers.first + 1;
    if (parsed.layers.first < 0 || parsed.layers.size() < 1 || !parsed.after.starts_with('.'))
      return std::nullopt;
    return parsed;
  }
  std::string of_layer(Index layer) const { return fmt::format("{}{}{}", before, layer, after); }
  std::string of_stack() const { return fmt::format("{}{}:{}{}", before, layers.first, layers.last, after); }
};

File open_tensors(const Path& path) {
  require(!std::filesystem::is_directory(path),
          "{} is a folder, and weights are one safetensors file: give such a file, as best.safetensors of a "
          "run is",
          path.string());
  return {path, File::Mode::read};
}

}  // namespace

TensorReader::TensorReader(const Path& path) : TensorReader(open_tensors(path)) {}

TensorReader::TensorReader(File file) : file_(std::move(file)) {
  std::uint64_t header_bytes = 0;
  file_.read_at(0, &header_bytes, sizeof header_bytes);
  refuse_other_formats({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
  require(header_bytes <= kMaxHeaderBytes,
          "{} is not a safetensors file, or is damaged: its header would be larger than the limit of {}",
          name(), in_bytes(kMaxHeaderBytes));
  const Index data_start = 8 + static_cast<Index>(header_bytes);

  require(data_start <= file_.size(), "{} is cut short, or damaged: it ends within its header", name());
  try {
    reading_fields("its header", [&] { read_header(header_text(data_start - 8), data_start); });
    if (metadata_.erase(kStackedKey) > 0) unstack_layers();
  } catch (const Error& error) {
    fail("{} is damaged: {}", name(), error.what());
  }
  if (has(TensorWriter::kChecksum)) verify_checksum();
  // safetensors' save_model stores a tied matrix once, and writes {dropped name: kept name} in the metadata.
  for (const auto& [dropped, kept] : metadata_) {
    if (has(kept)) entries_.emplace(dropped, entry(kept));
  }
}

void TensorReader::refuse_other_formats(std::string_view start) const {
  char brace = 0;
  if (file_.size() > 8) file_.read_at(8, &brace, 1);
  if (brace == '{') return;
  require(!start.starts_with("PK\x03\x04") && !start.starts_with("\x80\x02\x8a"),
          "{} is a zip archive or a file of torch.save, and deepnet reads safetensors; "
          "safetensors.torch.save_file writes a state dict as that",
          name());
  require(!start.starts_with("GGUF"), "{} is a GGUF file, and deepnet reads safetensors", name());
  require(start != "version ", "{} is a pointer of Git LFS, and not the safetensors file; run git lfs pull",
          name());
}

void TensorReader::unstack_layers() {
  constexpr Index kMostTensors = 1 << 23;
  std::map<std::string, Entry> single;
  for (const auto& [tensor, entry] : entries_) {
    const std::optional<LayerName> stack = LayerName::of(tensor);
    if (!stack || !stack->is_stack) {
      single.emplace(tensor, entry);
      continue;
    }
    const Index count = stack->layers.size();
    require(entry.shape.rank() > 0 && entry.shape[0] == count && entry.bytes > 0 &&
                length(single) + count <= kMostTensors,
            "the name and the shape of {} disagree", tensor);
    Entry layer{entry.dtype, {}, entry.offset, entry.bytes / count};
    for (int axis = 1; axis < entry.shape.rank(); ++axis) layer.shape.append(entry.shape[axis]);
    for (Index i = 0; i < count; ++i, layer.offset += layer.bytes)
      single.emplace(stack->of_layer(stack->layers.first + i), layer);
  }
  entries_ = std::move(single);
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

void TensorWriter::add_joined(const std::string& name, const std::vector<View<const float>>& pieces) {
  std::vector<std::string_view> parts;
  Index size = 0;
  for (const View<const float>& piece : pieces) {
    parts.push_back(bytes_of(piece));
    size += piece.size();
  }
  add(name, "F32", {size}, std::move(parts));
}

std::vector<TensorWriter::Tensor> TensorWriter::stacked() const {
  std::vector<Tensor> result;
  struct Growing {
    Index position;  // in `result`
    LayerName name;
    Shape one_layer;
  };
  std::map<std::pair<std::string_view, std::string_view>, Growing> stacks;
  for (const Tensor& tensor : tensors_) {
    const std::optional<LayerName> name = LayerName::of(tensor.name);
    if (!name || name->of_layer(name->layers.first) != tensor.name ||
        tensor.shape.rank() == Shape::kMaxRank) {
      result.push_back(tensor);
      continue;
    }
    const auto [found, is_new] = stacks.try_emplace({name->before, name->after});
    Growing& stack = found->second;
    if (is_new || stack.name.layers.last != name->layers.first || stack.one_layer != tensor.shape) {
      stack = {length(result), *name, tensor.shape};
      result.push_back(tensor);
      continue;
    }
    Tensor& whole = result[stack.position];
    ++stack.name.layers.last;
    whole.name = stack.name.of_stack();
    whole.shape = {stack.name.layers.size()};
    for (int axis = 0; axis < tensor.shape.rank(); ++axis) whole.shape.append(tensor.shape[axis]);
    whole.pieces.insert(whole.pieces.end(), tensor.pieces.begin(), tensor.pieces.end());
  }
  return result;
}

std::string TensorWriter::header_of(const std::vector<Tensor>& tensors, const Metadata& metadata,
                                    Checksum checksum) {
  std::string header = R"({"__metadata__":)" + to_text(metadata);
  Index end = 0;
  for (const Tensor& tensor : tensors) {
    const Index begin = end;
    for (const std::string_view piece : tensor.pieces) end += length(piece);
    header += entry_text(tensor.name, tensor.dtype, tensor.shape, begin, end);
  }
  if (checksum == Checksum::append) header += entry_text(kChecksum, "U8", {4}, end, end + 4);
  header += '}';
  header.resize((header.size() + 7) / 8 * 8, ' ');
  return header;
}

std::uint32_t TensorWriter::write_to(Callback<std::string_view> put, Metadata metadata,
                                     Checksum checksum) const {
  std::string header = header_of(tensors_, metadata, checksum);
  std::optional<std::vector<Tensor>> stacks;
  if (length(header) > most_header_bytes) {
    metadata[kStackedKey] = "layers";
    header = header_of(stacks.emplace(stacked()), metadata, checksum);
  }
  std::uint32_t crc = 0;
  const auto put_summed = [&](std::string_view bytes) {
    if (checksum == Checksum::append) crc = extend_crc(crc, bytes);
    put(bytes);
  };
  const std::uint64_t header_bytes = header.size();
  put_summed({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
  put_summed(header);
  for (const Tensor& tensor : stacks ? *stacks : tensors_) std::ranges::for_each(tensor.pieces, put_summed);
  if (checksum == Checksum::append) put({reinterpret_cast<const char*>(&crc), sizeof crc});
  return crc;
}

void TensorWriter::write(const Path& path, const Metadata& metadata, Checksum checksum) const {
  AtomicFile file(path);
  write_to([&](std::string_view bytes) { file.write(bytes); }, metadata, checksum);
  file.commit();
}

}  // namespace deepnet
