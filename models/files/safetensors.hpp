#pragma once

// safetensors: a u64 header length, a JSON header padded with spaces, then row-major data with no gaps.

#include <functional>
#include <map>
#include <vector>

#include "models/files/file.hpp"
#include "models/files/weight_files.hpp"

namespace deepnet::detail {

class TensorReader {
 public:
  static constexpr Index kMaxHeaderBytes = Index{256} << 20;

  struct Entry {
    std::string dtype;
    Shape shape;
    Index offset = 0;  ///< in the file
    Index bytes = 0;

    bool is_floating() const { return dtype.starts_with('F') || dtype == "BF16"; }
  };

  /// Reads and checks the header, and the checksum if the file has one.
  explicit TensorReader(const Path& path);

  std::string name() const { return file_.path().string(); }
  const Metadata& metadata() const { return metadata_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  bool has(const std::string& tensor) const { return entries_.contains(tensor); }
  const Entry& entry(const std::string& tensor) const;

  /// Fills `out` from the tensor's element `first` on, converting from F64, F32, F16 or BF16.
  template <Real T>
  void read(const std::string& tensor, View<T> out, Index first = 0) const;
  std::string bytes(const std::string& tensor) const;
  /// Whether `copy`, in this file or another, is `tensor` to the bit.
  bool has_copy(const std::string& tensor, const TensorReader& other, const std::string& copy) const;

 private:
  std::string header_text(Index bytes) const;
  void read_header(const std::string& header, Index data_start);
  void verify_checksum() const;

  File file_;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

/// Collects views of tensors, and writes them as one file, atomically.
class TensorWriter {
 public:
  /// The U8 tensor that ends a checksummed file: the CRC-32 of every byte before it, little-endian.
  static constexpr const char* kChecksum = "state.checksum";

  template <Real T>
  void add(const std::string& name, View<const T> tensor) {
    add(name, std::is_same_v<T, float> ? "F32" : "F64", tensor.shape(), {bytes_of(tensor)});
  }
  /// One flat tensor from several pieces.
  void add_joined(const std::string& name, const std::vector<View<const float>>& pieces);

  enum class Checksum { none, append };
  void write(const Path& path, const Metadata& metadata, Checksum checksum = Checksum::none) const;

 private:
  template <Real T>
  static std::string_view bytes_of(View<const T> tensor) {
    return {reinterpret_cast<const char*>(tensor.data()),
            static_cast<std::size_t>(tensor.size()) * sizeof(T)};
  }
  void add(const std::string& name, const char* dtype, const Shape& shape,
           const std::vector<std::string_view>& pieces);

  std::string entries_;  // the header's JSON, without its braces
  std::vector<std::string_view> pieces_;
  Index bytes_ = 0;
};

}  // namespace deepnet::detail
