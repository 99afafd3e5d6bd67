#pragma once

// The wire format of protocol buffers, which TensorBoard's events and SentencePiece's models are in.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace deepnet::tools::protobuf {

std::string varint(std::uint64_t value);
std::string number_field(int number, std::int64_t value);
std::string float_field(int number, float value);
/// A string or a message.
std::string field(int number, std::string_view content);

/// The fields of a message, whose bytes must outlast this.
class Message {
 public:
  explicit Message(std::string_view bytes);

  std::uint64_t number(int field, std::uint64_t usual) const;
  /// Each value of a string, a message or a float; and the last of them, or nothing.
  std::vector<std::string_view> all(int field) const;
  std::string_view bytes(int field) const;

  struct Field {
    std::uint64_t number = 0;
    std::uint64_t value = 0;
    std::string_view content{};
    std::string_view whole{};  ///< as it is written
  };
  const std::vector<Field>& fields() const { return fields_; }

 private:
  std::vector<Field> fields_;
};

}  // namespace deepnet::tools::protobuf
