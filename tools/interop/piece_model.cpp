#include "tools/interop/piece_model.hpp"

#include <cstring>

#include "tools/io/protobuf.hpp"

namespace deepnet::tools {

// The fields go by their numbers in sentencepiece_model.proto.
using protobuf::Message;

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
