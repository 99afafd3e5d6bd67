#pragma once

#include <optional>

#include "tools/io/lines.hpp"

namespace deepnet::tools {

/// How a table's fields are quoted.
enum class Quoting {
  none,
  /// Only a field that cannot be plain text: it is in quotes, and has quotes inside, all of them doubled.
  where_certain,
  /// A field that starts with a quote goes on to its closing one, over separators and line ends.
  rfc4180,
};

/// A row that breaks RFC 4180.
class BadQuotes : public Error {
 public:
  using Error::Error;
};

/// Splits the lines of a TSV or CSV file into fields. A line end within a field becomes a space.
class RowReader {
 public:
  /// With no `separator`, it is a CSV file, unless its first row has a tab outside quotes.
  RowReader(const Path& path, std::optional<char> separator, Quoting quoting)
      : lines_(path), separator_(separator), quoting_(quoting) {}

  /// False at the end.
  bool next();
  /// The same in two steps, for a caller that looks at text() before it is split.
  bool next_line();
  void split_line();
  const std::vector<std::string>& fields() const { return fields_; }
  /// The row's first line, as written.
  const std::string& text() const { return text_; }
  /// Such as "pairs.tsv, line 7".
  std::string place() const { return fmt::format("{}, line {}", lines_.name(), first_line_); }
  char separator() const { return separator_.value_or(','); }
  Quoting quoting() const { return separator() == '\t' ? quoting_ : Quoting::rfc4180; }

 private:
  void split_quoted(std::string_view rest);
  std::string take_quoted(std::string_view& rest);

  LineReader lines_;
  std::optional<char> separator_;
  Quoting quoting_;  // of tab-separated rows
  std::string text_;
  Index first_line_ = 0;
  std::vector<std::string> fields_;
};

bool is_in_quotes(std::string_view field);

}  // namespace deepnet::tools
