#include "tools/interop/tokenizer.hpp"

#include <set>

#include "tools/interop/piece_model.hpp"
#include "tools/io/protobuf.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

using Piece = PieceModel::Piece;

void expressible(bool holds, const std::string& reason) {
  require<UsageError>(holds, "this vocabulary cannot be written as a tokenizer of transformers: {}", reason);
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view three = bytes.substr(first, 3);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < three.size(); ++i)
      bits |= std::uint32_t{static_cast<unsigned char>(three[i])} << (16 - 8 * i);
    for (std::size_t i = 0; i < 4; ++i) text += i <= three.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

Json replacing(const char* pattern, const char* content) {
  return {{"type", "Replace"}, {"pattern", {{"Regex", pattern}}}, {"content", content}};
}

/// Adds the steps that leave one space between words, and none at the ends.
void add_squeezing(Json& steps) {
  steps.push_back(replacing(R"(\s+)", " "));
  steps.push_back(replacing(R"(\A | \z)", ""));
}

/// Every token, at its id.
std::vector<Piece> all_tokens(const std::vector<Piece>& words, const Vocabulary& vocabulary) {
  std::vector<Piece> tokens;
  // A score so low that a unigram model never finds these in a text.
  const auto add_marker = [&](std::string text) {
    tokens.push_back({std::move(text), -1e6, PieceModel::Type::control});
  };
  for (const char* name : kSpecialTokens) add_marker(name);
  std::ranges::copy_if(words, std::back_inserter(tokens), [](const Piece& piece) {
    return piece.type != PieceModel::Type::control && piece.type != PieceModel::Type::unknown;
  });
  for (Index tag = length(tokens); tag < vocabulary.size(); ++tag)
    add_marker(vocabulary.piece(static_cast<Token>(tag)));
  std::set<std::string_view> seen;
  for (const Piece& token : tokens) {
    expressible(seen.insert(token.text).second,
                fmt::format("it has a piece called {:.40}, as a special token is", token.text));
    expressible(token.type != PieceModel::Type::user_defined && token.type != PieceModel::Type::unused,
                fmt::format("{:.40} is a user-defined or unused piece", token.text));
  }
  return tokens;
}

std::vector<Piece> words_as_pieces(const Vocabulary& vocabulary, const std::string& before) {
  std::vector<Piece> words;
  for (const std::string_view word : split(vocabulary.stored(), '\n'))
    words.push_back({before + std::string(word)});
  return words;
}

Json ids_of(const std::vector<Piece>& tokens) {
  Json ids;
  for (Index id = 0; id < length(tokens); ++id) ids[tokens[id].text] = id;
  return ids;
}

/// SentencePiece joins the two neighbours that make the piece with the highest score, in whatever way.
Json merges_of(std::vector<Piece> pieces) {
  std::erase_if(pieces, [](const Piece& piece) { return piece.type != PieceModel::Type::normal; });
  std::ranges::stable_sort(pieces, std::greater(), &Piece::score);
  std::set<std::string> known;
  for (const Piece& piece : pieces) known.insert(piece.text);
  Json merges = Json::array();
  for (const Piece& piece : pieces) {
    for (std::size_t cut = 1; cut < piece.text.size(); ++cut) {
      const std::string left = piece.text.substr(0, cut);
      const std::string right = piece.text.substr(cut);
      if (known.contains(left) && known.contains(right)) merges.push_back(Json::array({left, right}));
    }
  }
  return merges;
}

Json piece_cutter(const PieceModel& model, const std::vector<Piece>& tokens) {
  if (model.algorithm == PieceModel::Algorithm::bpe) {
    return {{"type", "BPE"},
            {"vocab", ids_of(tokens)},
            {"merges", merges_of(tokens)},
            {"unk_token", kSpecialTokens[kUnk]},
            {"fuse_unk", true},
            {"byte_fallback", model.byte_fallback}};
  }
  expressible(model.algorithm == PieceModel::Algorithm::unigram,
              "its SentencePiece model is neither bpe nor unigram");
  Json scores;
  for (const Piece& token : tokens) scores.push_back(Json::array({token.text, token.score}));
  return {{"type", "Unigram"}, {"vocab", scores}, {"unk_id", kUnk}, {"byte_fallback", model.byte_fallback}};
}

void set_pieces(Json& tokenizer, const PieceModel& model, const std::vector<Piece>& tokens) {
  expressible(model.marks_spaces_before_words,
              "its SentencePiece model does not mark the spaces before words");
  expressible(!model.has_denormalisation, "its SentencePiece model has rules for denormalisation");
  if (!model.normalisation.empty()) {
    Json& steps = tokenizer["normalizer"]["normalizers"];
    steps.push_back({{"type", "Precompiled"}, {"precompiled_charsmap", base64(model.normalisation)}});
    add_squeezing(steps);
  }
  tokenizer["pre_tokenizer"] = {{"type", "Metaspace"},
                                {"replacement", "▁"},
                                {"prepend_scheme", model.adds_first_space ? "always" : "never"},
                                {"split", false}};
  tokenizer["model"] = piece_cutter(model, tokens);
  Json decoders = Json::array({replacing("▁", " "), {{"type", "ByteFallback"}}, {{"type", "Fuse"}}});
  add_squeezing(decoders);
  tokenizer["decoder"] = {{"type", "Sequence"}, {"decoders", decoders}};
}

/// A second text is a target, so it ends in eos.
Json framer(const Framing& framing, const std::vector<Piece>& tokens) {
  Json json{{"type", "TemplateProcessing"}};
  Json parts;
  const auto add_text = [&](const char* name) {
    parts.push_back({{"Sequence", {{"id", name}, {"type_id", 0}}}});
  };
  const auto add_token = [&](Token id) {
    const std::string& name = tokens[id].text;
    parts.push_back({{"SpecialToken", {{"id", name}, {"type_id", 0}}}});
    json["special_tokens"][name] = {
        {"id", name}, {"ids", Json::array({id})}, {"tokens", Json::array({name})}};
  };
  std::ranges::for_each(framing.before, add_token);
  add_text("A");
  std::ranges::for_each(framing.after, add_token);
  json["single"] = parts;
  add_text("B");
  add_token(kEos);
  json["pair"] = parts;
  return json;
}

}  // namespace

Json tokenizer_json(const Vocabulary& vocabulary, const Framing& framing) {
  Json tokenizer{{"version", "1.0"},
                 {"normalizer", {{"type", "Sequence"}, {"normalizers", Json::array({{{"type", "NFC"}}})}}}};
  add_squeezing(tokenizer["normalizer"]["normalizers"]);
  std::vector<Piece> tokens;
  if (vocabulary.has_pieces()) {
    const PieceModel model(vocabulary.stored());
    tokens = all_tokens(model.pieces, vocabulary);
    set_pieces(tokenizer, model, tokens);
  } else {
    tokens = all_tokens(words_as_pieces(vocabulary, ""), vocabulary);
    tokenizer["pre_tokenizer"] = {{"type", "WhitespaceSplit"}};
    tokenizer["model"] = {
        {"type", "WordLevel"}, {"vocab", ids_of(tokens)}, {"unk_token", kSpecialTokens[kUnk]}};
  }
  tokenizer["post_processor"] = framer(framing, tokens);
  for (Index id = 0; id < length(tokens); ++id) {
    if (tokens[id].type != PieceModel::Type::control) continue;
    tokenizer["added_tokens"].push_back({{"content", tokens[id].text},
                                         {"id", id},
                                         {"special", id < kFirstWord},
                                         {"normalized", false},
                                         {"single_word", false},
                                         {"lstrip", false},
                                         {"rstrip", false}});
  }
  return tokenizer;
}

std::string sentencepiece_model(const Vocabulary& vocabulary) {
  using protobuf::field;
  using protobuf::number_field;
  std::vector<Piece> tokens = all_tokens(
      vocabulary.has_pieces() ? PieceModel(vocabulary.stored()).pieces : words_as_pieces(vocabulary, "▁"),
      vocabulary);
  tokens[kUnk].type = PieceModel::Type::unknown;
  std::string model;
  for (const Piece& token : tokens)
    model += field(1, field(1, token.text) + protobuf::float_field(2, token.score) +
                          number_field(3, static_cast<int>(token.type)));

  const std::string trainer = number_field(4, length(tokens)) + number_field(40, kUnk) +
                              number_field(41, kBos) + number_field(42, kEos) + number_field(43, kPad);
  if (!vocabulary.has_pieces())
    return model + field(2, trainer + number_field(3, static_cast<int>(PieceModel::Algorithm::word))) +
           field(3, field(1, "identity"));
  const std::string shared = vocabulary.to_share();
  const protobuf::Message own(shared);
  // Of a field that comes twice, the last counts.
  return model + field(2, std::string(own.bytes(2)) + trainer) + field(3, own.bytes(3));
}

}  // namespace deepnet::tools
