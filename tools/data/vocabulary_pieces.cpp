// The vocabularies that SentencePiece learns and applies. The toy tasks link without this file.

#include "tools/data/vocabulary.hpp"

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <map>

#include "tools/io/protobuf.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// SentencePiece ends the process when it meets a very long word, so it learns from shorter ones only.
constexpr std::size_t kLongestLearnedWord = 1000;
constexpr Index kMaxModelBytes = Index{256} << 20;

using SentenceStatus =
    decltype(std::declval<sentencepiece::SentenceIterator>().status());  // differs by release

class Rows final : public sentencepiece::SentenceIterator {
 public:
  explicit Rows(std::vector<std::string> rows) : rows_(std::move(rows)) {}
  bool done() const override { return at_ == rows_.size(); }
  void Next() override { ++at_; }
  const std::string& value() const override { return rows_[at_]; }
  SentenceStatus status() const override { return {}; }

 private:
  std::vector<std::string> rows_;
  std::size_t at_ = 0;
};

/// What SentencePiece learns from in a word. It blanks its own markers, and exits if no text is left at all.
std::string learnable_part(std::string word) {
  if (word.size() > kLongestLearnedWord || word.find("▅") != std::string::npos) return "";
  for (const std::string_view marker : {"▁", "<s>", "</s>", "<unk>", "<pad>"}) {
    for (std::size_t at = 0; (at = word.find(marker)) != std::string::npos;) word.erase(at, marker.size());
  }
  return word;
}

/// Parts of `text` of up to `most` bytes, cut before a space where there is one.
std::vector<std::string_view> in_parts(std::string_view text, Index most) {
  std::vector<std::string_view> parts;
  while (length(text) > most) {
    std::string_view part = first_bytes(text, most);
    if (const std::size_t space = part.rfind(' '); space != std::string_view::npos && space > 0)
      part = part.substr(0, space);
    parts.push_back(part);
    text.remove_prefix(part.size());
  }
  parts.push_back(text);
  return parts;
}

/// A SentencePiece model, and the way between its ids and ours.
struct Pieces {
  void encode(std::string_view text, std::vector<Token>& out) const {
    constexpr Index kMostBytesAtOnce = 1 << 16;  // SentencePiece takes a hundred times a text's bytes
    const std::string squeezed = squeeze_spaces(text);
    for (const std::string_view part : in_parts(squeezed, kMostBytesAtOnce)) {
      for (const int piece : processor.EncodeAsIds(std::string(part))) out.push_back(tokens[piece]);
    }
  }
  std::string decode(std::span<const Token> text) const {
    std::vector<int> ids;
    for (const Token token : text) ids.push_back(of_token[token]);
    return processor.DecodeIds(ids);
  }

  sentencepiece::SentencePieceProcessor processor;
  std::vector<Token> tokens;  // by piece
  std::vector<int> of_token;
};

WordCounts with_long_words_cut(const WordCounts& counts) {
  WordCounts cut;
  for (const auto& [word, count] : counts) {
    for (const std::string_view part : in_parts(word, kLongestLearnedWord)) cut.emplace_back(part, count);
  }
  return cut;
}

std::string without_fields(std::string_view message, std::initializer_list<std::uint64_t> numbers) {
  std::string kept;
  const protobuf::Message fields(message);
  for (const protobuf::Message::Field& field : fields.fields()) {
    if (std::ranges::count(numbers, field.number) == 0) kept += field.whole;
  }
  return kept;
}

/// The trainer's input: rows of a word and its count. `letters` receives how many letters will get a piece.
std::vector<std::string> training_rows(const WordCounts& counts, bool every_letter, Index& letters) {
  std::vector<std::string> rows;
  std::map<std::string, Index> seen;  // how often the trainer will see each letter
  Index total = 0;
  for (const auto& [word, count] : counts) {
    const std::string part = learnable_part(std::string(word));
    if (!part.empty()) rows.push_back(fmt::format("{}\t{}", word, count));
    for (std::string_view rest = part; !rest.empty(); total += count)
      seen[std::string(take_letter(rest).bytes)] += count;
    if (!every_letter || part.size() == word.size()) continue;
    for (std::string_view rest = word; !rest.empty();)
      seen.try_emplace(std::string(take_letter(rest).bytes), 0);
  }
  seen.erase("▁");
  seen.erase("▅");
  letters = length(seen);

  // The trainer adds up its coverage in float, and so drops a letter with a share under about 2⁻²⁴. Such
  // letters, and those that it never sees, are given to it as words of their own.
  const Index enough = 1 + (total >> 23);
  for (const auto& [letter, count] : seen) {
    if (every_letter && count < enough) rows.push_back(fmt::format("{}\t{}", letter, enough));
  }
  return rows;
}

}  // namespace

Vocabulary Vocabulary::of_pieces(std::string model, const std::string& origin) {
  Vocabulary v;
  v.stored_ = std::move(model);
  const auto pieces = std::make_shared<Pieces>();
  sentencepiece::SentencePieceProcessor& processor = pieces->processor;
  require(!v.stored_.empty() && processor.LoadFromSerializedProto(v.stored_).ok(),
          "{} is not a SentencePiece model", origin);
  pieces->of_token.assign(kFirstWord, processor.unk_id());
  for (int piece = 0; piece < processor.GetPieceSize(); ++piece) {
    const bool special = processor.IsControl(piece) || processor.IsUnknown(piece);
    pieces->tokens.push_back(special ? kUnk : static_cast<Token>(v.size()));
    if (special) continue;
    if (processor.IsByte(piece)) {  // such as <0x1B>
      const int byte = std::stoi(processor.IdToPiece(piece).substr(3), nullptr, 16);
      if (byte < ' ' || byte == 0x7f) v.control_bytes_.push_back(pieces->tokens.back());
    }
    pieces->of_token.push_back(piece);
    v.words_.push_back(processor.IdToPiece(piece));
    if (v.words_.back().find("▁", 1) != std::string::npos) v.splits_at_spaces_ = false;
  }
  v.encode_pieces_ = std::bind_front(&Pieces::encode, pieces);
  v.decode_pieces_ = std::bind_front(&Pieces::decode, pieces);
  std::vector<Token> together;
  std::vector<Token> apart;
  v.encode("a a", together);
  v.encode("a", apart);
  v.encode("a", apart);
  v.splits_at_spaces_ = v.splits_at_spaces_ && together == apart;
  return v;
}

Vocabulary Vocabulary::of_pieces(const Path& model_file) {
  File file(model_file, File::Mode::read);
  const std::string model = file.read_up_to(kMaxModelBytes + 1);
  require(length(model) <= kMaxModelBytes, "{} is larger than the limit of {} for a SentencePiece model",
          model_file.string(), in_bytes(kMaxModelBytes));
  return of_pieces(model, model_file.string());
}

Vocabulary Vocabulary::learn(const WordCounts& counts, const Learning& learning) {
  Index letters = 0;
  std::vector<std::string> rows = training_rows(
      learning.long_words_too ? with_long_words_cut(counts) : counts, learning.every_letter, letters);
  const Index size = learning.size + (learning.letters_are_extra ? letters : 0);
  require(!rows.empty(), "the training text has no words of up to {} bytes to learn a vocabulary from",
          kLongestLearnedWord);
  const Index needed = letters + kFirstWord + 1;
  require<UsageError>(size >= needed, "vocab-size {} is too small: the text's {} characters need at least {}",
                      size, letters, needed);

  // The text is kept as it is written, every letter gets a piece, and none decodes to a newline.
  const std::unordered_map<std::string, std::string> options{{"model_type", "bpe"},
                                                             {"input_format", "tsv"},
                                                             {"vocab_size", std::to_string(size)},
                                                             {"hard_vocab_limit", "false"},
                                                             {"normalization_rule_name", "identity"},
                                                             {"character_coverage", "1.0"},
                                                             {"byte_fallback", "false"},
                                                             {"pad_id", "0"},
                                                             {"bos_id", "1"},
                                                             {"eos_id", "2"},
                                                             {"unk_id", "3"},
                                                             {"num_threads", "1"},
                                                             {"minloglevel", "2"}};
  Rows input(std::move(rows));
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(options, &input, &model);
  require(status.ok(), "cannot learn a vocabulary: {}", status.ToString());
  return of_pieces(std::move(model), "the learned vocabulary");
}

std::string Vocabulary::to_share() const {
  if (!has_pieces()) return stored_;
  // By their numbers in sentencepiece_model.proto. The samples for a self-test are lines of the corpus.
  constexpr int kTrainer = 2, kNormaliser = 3, kSelfTest = 4, kDenormaliser = 5;
  std::string model;
  const protobuf::Message fields(stored_);
  for (const protobuf::Message::Field& field : fields.fields()) {
    if (field.number == kTrainer) {
      model +=
          protobuf::field(kTrainer, without_fields(field.content, {1, 2, 54}));  // input, model_prefix, seeds
    } else if (field.number == kNormaliser || field.number == kDenormaliser) {
      model += protobuf::field(static_cast<int>(field.number),
                               without_fields(field.content, {6}));  // the rules' file
    } else if (field.number != kSelfTest) {
      model += field.whole;
    }
  }
  return model;
}

}  // namespace deepnet::tools
