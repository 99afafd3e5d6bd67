#include "tools/data/foreign_origin.hpp"

#include "tools/io/python_helper.hpp"

namespace deepnet::tools {
namespace {

Json ask_tokenizer(const ForeignOrigin& origin, const Json& request) {
  require(!origin.bytes("tokenizer.json").empty(),
          "this model's folder has no tokenizer.json, so give token ids in place of text");
  require(has_python_helper(),
          "text for a model from transformers needs the deepnet command of the Python package; this program "
          "takes token ids, a list such as [464, 3797] on each line");
  return ask_python(request, {origin.bytes("tokenizer.json"), origin.bytes("tokenizer_config.json")});
}

bool is_id(const Json& id, Index vocab_size) { return id.is_number_integer() && id >= 0 && id < vocab_size; }

}  // namespace

std::string_view ForeignOrigin::bytes(const std::string& file) const {
  return files.contains(file) ? files.at(file) : std::string_view();
}

Json ForeignOrigin::json(const std::string& file) const {
  Json content = files.contains(file) ? parse_json(files.at(file), "the model's " + file) : Json::object();
  require(content.is_object(), "the model's {} is not a JSON object", file);
  return content;
}

Json ForeignOrigin::generation_setting(const char* key) const {
  const Json own = json("generation_config.json").value(key, Json());
  return own.is_null() ? json("config.json").value(key, Json()) : own;
}

std::vector<Token> ForeignOrigin::generation_ids(const char* key, Index vocab_size) const {
  std::vector<Token> ids;
  for (const Json& id : generation_setting(key)) {  // a number is a list of one
    require(id.is_number_integer(), "the model's {} holds {:.40}, which is no token id", key, to_text(id));
    if (is_id(id, vocab_size)) ids.push_back(id);
  }
  return ids;
}

std::vector<ForeignOrigin::Encoded> ForeignOrigin::encode(const std::vector<std::string>& texts,
                                                          Index vocab_size) const {
  std::vector<Encoded> all;
  if (texts.empty()) return all;
  for (const Json& one : ask_tokenizer(*this, {{"encode", texts}})) {
    for (const Token token : all.emplace_back(Encoded{one.at(0), one.at(1)}).tokens)
      require(token < vocab_size, "the tokenizer gives id {}, but the model's ids are 0 to {}", token,
              vocab_size - 1);
  }
  return all;
}

std::vector<std::string> ForeignOrigin::decode(const std::vector<std::vector<Token>>& tokens) const {
  if (tokens.empty()) return {};
  return ask_tokenizer(*this, {{"decode", tokens}});
}

MaskingIds::MaskingIds(const ForeignOrigin& origin, Index vocab_size) {
  Json id = origin.json("config.json").value("mask_token_id", Json());
  reading_fields("the model's tokenizer", [&] {
    const Json settings = origin.json("tokenizer_config.json");
    const auto spelling = [&](const char* key, const char* usual) {
      const Json token = settings.value(key, Json(usual));
      return token.is_object() ? token.at("content") : token;
    };
    for (const Json& token : origin.json("tokenizer.json").value("added_tokens", Json::array())) {
      if (token.at("content") == spelling("mask_token", "[MASK]")) id = token.at("id");
      if (token.value("special", false) && token.at("content") != spelling("unk_token", "[UNK]"))
        special.push_back(token.at("id"));
    }
  });
  require(is_id(id, vocab_size),
          "this model predicts masked tokens, but its tokenizer.json has no mask token, and its config.json "
          "no mask_token_id");
  mask = id;
}

}  // namespace deepnet::tools
