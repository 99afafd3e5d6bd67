#pragma once

#include <deque>
#include <variant>

#include "models/batch.hpp"
#include "tools/data/json_lines.hpp"
#include "tools/io/lines.hpp"

namespace deepnet::tools {

/// Words, or token ids as they are.
using Text = std::variant<std::string, std::vector<Token>>;

/// Gives the next text, or false at the end.
using Texts = std::function<bool(Text&)>;

/// A list of ids in JSON. Messages give its `place`.
std::vector<Token> ids_from(const Json& ids, Index vocab_size, const std::string& place);
/// Whether a line starts as a list of ids does, and is one list.
bool is_list_of_ids(std::string_view line);

/// One text for each line: plain, or in JSON Lines a list of ids or an object's field. `column` may name that
/// field.
Texts texts_in_lines(LineReader lines, std::string column, Index vocab_size);
/// The strings and the lists of ids in a JSON list.
Texts texts_in_list(Json list, Index vocab_size);

/// The next texts: a few thousand, or fewer long ones. None at the end.
std::vector<Text> next_chunk(const Texts& texts, Index most = 4096);

}  // namespace deepnet::tools
