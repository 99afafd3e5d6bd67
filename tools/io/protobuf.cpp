#include "tools/io/protobuf.hpp"

#include "engine/error.hpp"

namespace deepnet::tools::protobuf {
namespace {

enum WireType { kVarint = 0, kEightBytes = 1, kCounted = 2, kFourBytes = 5 };

std::string_view take(std::string_view& rest, std::uint64_t count) {
  require(count <= rest.size(), "a protocol buffer is damaged");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take(rest, 1)[0]);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

}  // namespace

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string number_field(int number, std::int64_t value) {
  return varint(number << 3 | kVarint) + varint(value);
}

std::string float_field(int number, float value) {
  return varint(number << 3 | kFourBytes).append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string field(int number, std::string_view content) {
  return (varint(number << 3 | kCounted) + varint(content.size())).append(content);
}

Message::Message(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view before = bytes;
    const std::uint64_t key = take_varint(bytes);
    Field& field = fields_.emplace_back(Field{key >> 3});
    if ((key & 7) == kVarint) {
      field.value = take_varint(bytes);
    } else if ((key & 7) == kCounted) {
      field.content = take(bytes, take_varint(bytes));
    } else {
      field.content = take(bytes, (key & 7) == kEightBytes ? 8 : 4);
    }
    field.whole = before.substr(0, before.size() - bytes.size());
  }
}

std::uint64_t Message::number(int field, std::uint64_t usual) const {
  for (const Field& one : fields_) {
    if (one.number == static_cast<std::uint64_t>(field)) usual = one.value;
  }
  return usual;
}

std::vector<std::string_view> Message::all(int field) const {
  std::vector<std::string_view> contents;
  for (const Field& one : fields_) {
    if (one.number == static_cast<std::uint64_t>(field)) contents.push_back(one.content);
  }
  return contents;
}

std::string_view Message::bytes(int field) const {
  const std::vector<std::string_view> contents = all(field);
  return contents.empty() ? "" : contents.back();
}

}  // namespace deepnet::tools::protobuf
