#pragma once

// safetensors: a u64 header length, a JSON header padded with spaces, then row-major data with no gaps.
//
// Its own reader refuses a header over 100 MB, which is about 800,000 tensors. Past that, the layers' tensors
// of one kind are written as one, `decoder.layers.0:25000.ffn.fc1.weight`, with the layer as its first axis.
// The TensorReader gives them under their own names again.

#include <functional>
#include <map>
#include <vector>

#include "engine/threads.hpp"
#include "models/files/atomic_file.hpp"
#include "models/files/weight_files.hpp"

namespace deepnet {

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
  explicit TensorReader(File file);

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
  void refuse_other_formats(std::string_view start) const;
  void unstack_layers();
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
  /// Hands the file's bytes to `put`, and returns the checksum, if it has one.
  std::uint32_t write_to(Callback<std::string_view> put, Metadata metadata,
                         Checksum checksum = Checksum::none) const;

  /// The longest header that may be written without stacking. Tests lower it.
  Index most_header_bytes = 100'000'000;

 private:
  template <Real T>
  static std::string_view bytes_of(View<const T> tensor) {
    return {reinterpret_cast<const char*>(tensor.data()),
            static_cast<std::size_t>(tensor.size()) * sizeof(T)};
  }
  struct Tensor {
    std::string name;
    const char* dtype;
    Shape shape;
    std::vector<std::string_view> pieces;
  };
  void add(const std::string& name, const char* dtype, const Shape& shape,
           std::vector<std::string_view> pieces) {
    tensors_.push_back({name, dtype, shape, std::move(pieces)});
  }
  std::vector<Tensor> stacked() const;
  static std::string header_of(const std::vector<Tensor>& tensors, const Metadata& metadata,
                               Checksum checksum);

  std::vector<Tensor> tensors_;
};

}  // namespace deepnet
