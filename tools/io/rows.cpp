#include "tools/io/rows.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

std::string unquoted_if_certain(std::string_view field) {
  if (!is_in_quotes(field)) return std::string(field);
  const std::string_view inside = field.substr(1, field.size() - 2);
  const std::string rest = replace_all(inside, "\"\"", "");
  const bool all_doubled = rest.size() < inside.size() && rest.find('"') == std::string::npos;
  return all_doubled ? replace_all(inside, "\"\"", "\"") : std::string(field);
}

bool has_tab_outside_quotes(std::string_view line) {
  return line.find('\t') != std::string_view::npos &&
         std::ranges::count(line.substr(0, line.find('\t')), '"') % 2 == 0;
}

}  // namespace

bool is_in_quotes(std::string_view field) {
  return field.size() >= 2 && field.starts_with('"') && field.ends_with('"');
}

bool RowReader::next() {
  if (!next_line()) return false;
  split_line();
  return true;
}

bool RowReader::next_line() {
  std::string_view line;
  if (!lines_.next(line)) return false;
  text_ = line;
  first_line_ = lines_.count();
  return true;
}

void RowReader::split_line() {
  const std::string_view line = text_;
  if (!separator_ && !is_blank(line)) separator_ = has_tab_outside_quotes(line) ? '\t' : ',';

  fields_.clear();
  if (quoting() == Quoting::rfc4180) return split_quoted(line);
  for (const std::string_view field : split(line, separator()))
    fields_.push_back(quoting() == Quoting::none ? std::string(field) : unquoted_if_certain(field));
}

void RowReader::split_quoted(std::string_view rest) {
  while (true) {
    const std::size_t start = rest.find_first_not_of(' ');  // people type a space after a comma
    const bool quoted = start != std::string_view::npos && rest[start] == '"';
    if (quoted) {
      rest.remove_prefix(start);
      fields_.push_back(take_quoted(rest));
    }
    const std::string_view plain = rest.substr(0, rest.find(separator()));
    if (!quoted) fields_.emplace_back(plain);
    if (quoted && !is_blank(plain))
      fail<BadQuotes>("{}: text follows a field's closing quote; within quotes, a quote is written twice",
                      place());
    if (plain.size() == rest.size()) return;
    rest.remove_prefix(plain.size() + 1);
  }
}

/// Reads from an opening quote, and leaves `rest` behind the closing one, which may be on a later line.
std::string RowReader::take_quoted(std::string_view& rest) {
  std::string field;
  rest.remove_prefix(1);
  while (true) {
    const std::size_t quote = rest.find('"');
    field += rest.substr(0, quote);
    if (quote == std::string_view::npos) {
      if (length(field) > LineReader::kMaxLineBytes || !lines_.next(rest))
        fail<BadQuotes>("{}: a field opens a quote that is never closed", place());
      field += ' ';
      continue;
    }
    rest.remove_prefix(quote + 1);
    if (!rest.starts_with('"')) return field;
    field += '"';
    rest.remove_prefix(1);
  }
}

}  // namespace deepnet::tools
