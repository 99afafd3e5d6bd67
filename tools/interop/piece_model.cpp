#include "tools/interop/piece_model.hpp"

#include <cstring>
#include <map>

#include "engine/error.hpp"

namespace deepnet::tools {
namespace {

/// The fields of a protocol buffer, by their numbers in sentencepiece_model.proto.
class Message {
 public:
  explicit Message(std::string_view bytes) : rest_(bytes) {
    while (!rest_.empty()) {
      const std::uint64_t key = varint();
      switch (key & 7) {
        case 0:
          numbers_[key >> 3] = varint();
          break;
        case 1:
          take(8);
          break;
        case 2:
          strings_[key >> 3].push_back(take(varint()));
          break;
        default:
          strings_[key >> 3].push_back(take(4));
      }
    }
  }

  std::uint64_t number(int field, std::uint64_t usual) const {
    return numbers_.contains(field) ? numbers_.at(field) : usual;
  }
  std::vector<std::string_view> all(int field) const {
    return strings_.contains(field) ? strings_.at(field) : std::vector<std::string_view>();
  }
  std::string_view bytes(int field) const {
    return strings_.contains(field) ? strings_.at(field).back() : "";
  }

 private:
  std::string_view take(std::uint64_t count) {
    require(count <= rest_.size(), "the SentencePiece model is damaged");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1)[0]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  std::string_view rest_;
  std::map<std::uint64_t, std::uint64_t> numbers_;
  std::map<std::uint64_t, std::vector<std::string_view>> strings_;
};

}  // namespace

PieceModel::PieceModel(std::string_view file) {
  const Message model(file);
  for (const std::string_view bytes : model.all(1)) {
    const Message fields(bytes);
    Piece& piece = pieces.emplace_back(
        Piece{.text = std::string(fields.bytes(1)), .type = static_cast<Type>(fields.number(3, 1))});
    if (fields.bytes(2).size() == sizeof piece.score)
      std::memcpy(&piece.score, fields.bytes(2).data(), sizeof piece.score);
  }
  const Message trainer(model.bytes(2));
  const Message normaliser(model.bytes(3));
  algorithm = static_cast<Algorithm>(trainer.number(3, 1));
  byte_fallback = trainer.number(35, 0) != 0;
  adds_first_space = normaliser.number(3, 1) != 0;
  marks_spaces_before_words = trainer.number(24, 0) == 0 && normaliser.number(5, 1) != 0;
  normalisation = normaliser.bytes(2);
  has_denormalisation = !Message(model.bytes(5)).bytes(2).empty();
}

}  // namespace deepnet::tools
