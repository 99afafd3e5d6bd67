#include "tools/data/texts.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

class TextLines {
 public:
  TextLines(LineReader lines, std::string column, Index vocab_size)
      : lines_(std::move(lines)), column_(std::move(column)), vocab_size_(vocab_size) {}

  bool next(Text& text) {
    for (std::string_view line; waiting_.empty() && lines_.next(line);) read(line);
    if (waiting_.empty()) return false;
    text = std::move(waiting_.front());
    waiting_.pop_front();
    return true;
  }

 private:
  enum class Form { unknown, plain, lists, objects };

  void read(std::string_view line) {
    if (form_ == Form::unknown && !is_blank(line)) choose_form(line);
    if (form_ == Form::plain || form_ == Form::unknown) return waiting_.push_back(std::string(line));
    if (fields_) return waiting_.push_back(fields_->whole_texts_in(line, lines_.place()).front());
    if (is_blank(line)) return waiting_.push_back(std::vector<Token>());
    const Json json = parse_json(line, lines_.place());
    require(form_ == Form::lists || json.contains(column_), "{} has no field {}", lines_.place(), column_);
    const Json& ids = form_ == Form::lists ? json : json[column_];
    const bool has_several = ids.is_array() && !ids.empty() && ids.front().is_array();  // as a batch file has
    for (const Json& one : has_several ? ids : Json::array({ids}))
      waiting_.push_back(ids_from(one, vocab_size_, lines_.place()));
  }

  void choose_form(std::string_view first) {
    form_ = is_list_of_ids(first)                          ? Form::lists
            : JsonLines::starts_with(first, lines_.name()) ? Form::objects
                                                           : Form::plain;
    require(form_ == Form::objects || column_.empty(), "columns names a field, but the lines of {} have none",
            lines_.name());
    if (form_ != Form::objects) return;
    const Json object = parse_json(first, lines_.place());
    const auto has_ids = [&](const std::string& field) {
      const Json value = object.value(field, Json());
      return value.is_array() && (value.empty() || !value.front().is_string());
    };
    for (const char* usual : {"input_ids", "tokens"}) {
      if (column_.empty() && has_ids(usual)) column_ = usual;
    }
    if (!has_ids(column_))
      fields_.emplace(first, lines_.place(),
                      column_.empty() ? std::vector<std::string>() : std::vector{column_}, 1);
  }

  LineReader lines_;
  std::string column_;
  Index vocab_size_;
  Form form_ = Form::unknown;
  std::optional<JsonLines> fields_;  // if the objects hold words
  std::deque<Text> waiting_;
};

}  // namespace

std::vector<Token> ids_from(const Json& ids, Index vocab_size, const std::string& place) {
  require(ids.is_array(), "{} is not a list of token ids", place);
  std::vector<Token> tokens;
  for (const Json& id : ids) {
    const double value = id.is_number() ? id.get<double>() : -1;
    require(value >= 0 && value < static_cast<double>(vocab_size) && value == std::floor(value),
            "{} holds {:.20}, but the token ids are 0 to {}", place, to_text(id), vocab_size - 1);
    tokens.push_back(static_cast<Token>(value));
  }
  return tokens;
}

bool is_list_of_ids(std::string_view line) {
  return line.find_first_not_of("[], -0123456789") == std::string_view::npos &&
         Json::parse(line, nullptr, false).is_array();
}

Texts texts_in_lines(LineReader lines, std::string column, Index vocab_size) {
  return std::bind_front(&TextLines::next,
                         std::make_shared<TextLines>(std::move(lines), std::move(column), vocab_size));
}

Texts texts_in_list(Json list, Index vocab_size) {
  return [list = std::move(list), vocab_size, done = Index{0}](Text& text) mutable {
    if (done == length(list)) return false;
    const Json& item = list[done];
    text = item.is_string() ? Text(item.get<std::string>())
                            : ids_from(item, vocab_size, fmt::format("text {}", done));
    ++done;
    return true;
  };
}

std::vector<Text> next_chunk(const Texts& texts, Index most) {
  constexpr Index kMostLetters = 1 << 20;
  std::vector<Text> chunk;
  Index letters = 0;
  for (Text text; length(chunk) < most && letters < kMostLetters && texts(text);) {
    letters += std::visit([](const auto& some) { return length(some); }, text);
    chunk.push_back(std::move(text));
  }
  return chunk;
}

}  // namespace deepnet::tools
