#include "tools/data/pair_table.hpp"

#include "tools/data/json_lines.hpp"
#include "tools/io/console.hpp"
#include "tools/io/rows.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

using Fields = std::vector<std::string>;

bool is_named_csv(Path path) {
  const auto extension = [&] { return lower_case(path.extension().string()); };
  for (const char* compressed : {".gz", ".xz", ".bz2", ".zst"}) {
    if (extension() == compressed) path = path.stem();
  }
  return extension() == ".csv";
}

RowReader open_rows(const Path& path, const TextConfig& config) {
  if (!config.rules.quoted_fields) return {path, '\t', Quoting::none};
  const Quoting quoting = config.unquote ? Quoting::rfc4180 : Quoting::where_certain;
  if (config.separator == Separator::comma) return {path, ',', quoting};
  if (config.separator == Separator::semicolon) return {path, ';', quoting};
  if (!config.separator && is_named_csv(path)) return {path, std::nullopt, quoting};
  return {path, '\t', quoting};
}

std::string shown(std::string_view row) {
  constexpr Index kMostBytes = 160;
  return replace_all(first_bytes(row, kMostBytes), "\t", "⇥") + (length(row) > kMostBytes ? "…" : "");
}

/// Picks the source and the target out of each row.
class PairTable {
 public:
  PairTable(const Path& path, const TextConfig& config)
      : rows_(open_rows(path, config)), name_(path.string()), rules_(config.rules) {
    if (!config.columns.empty()) wanted_ = split_list("columns", config.columns);
  }

  void read(const PairVisitor& visit) {
    while (rows_.next_line()) {
      if (first_row_.empty() && rules_.json_lines && JsonLines::starts_with(rows_.text(), name_))
        return read_json_lines(visit);
      split_row();
      const Fields& fields = rows_.fields();
      const bool blank = rules_.invisible_is_blank && std::ranges::all_of(fields, is_blank);
      if (!blank && rules_.refuses_cut_fields) refuse_cut_field();
      if (!blank && first_row_.empty()) start_with(fields);
      if (!blank) watch_quotes();
      if (fields == header_) continue;  // on any line: files get concatenated
      if (blank) {
        visit("", "");
      } else if (wanted_.empty()) {
        visit_only_pair(visit);
      } else {
        visit_columns(visit);
      }
    }
    if (watched_rows_ > 0 && all_quoted_) {
      warn(
          fmt::format("every field in the first rows of {} is in quotes, which are kept as text; --unquote "
                      "takes them off",
                      name_));
    }
  }

 private:
  void read_json_lines(const PairVisitor& visit) {
    const JsonLines json(rows_.text(), rows_.place(), wanted_, 2);
    do {
      const std::vector<std::string> pair = json.texts_in(rows_.text(), rows_.place());
      visit(pair[0], pair[1]);
    } while (rows_.next_line());
  }

  /// Quotes in a TSV are mostly text. But a field that opens one and does not close it may go on past a tab
  /// or a line end, unless its row has the usual number of fields.
  void refuse_cut_field() const {
    const Fields& fields = rows_.fields();
    if (rows_.quoting() != Quoting::where_certain || length(fields) == first_width_ || wanted_.empty())
      return;
    const std::vector<std::string_view> written = split(rows_.text(), '\t');
    const auto has_odd_quotes = [](std::string_view field) {
      return std::ranges::count(field, '"') % 2 == 1;
    };
    const auto opening = std::ranges::find_if(
        written, [&](std::string_view field) { return field.starts_with('"') && has_odd_quotes(field); });
    if (opening == written.end()) return;
    const bool closed = std::any_of(opening + 1, written.end(), [&](std::string_view field) {
      return field.ends_with('"') && has_odd_quotes(field);
    });
    require(closed ? written.size() == 2 : first_width_ == 0 || opening + 1 != written.end(),
            "{}: a field in quotes seems to hold a tab or a line end; if so, add --unquote; the row is: {}",
            rows_.place(), shown(rows_.text()));
  }

  void split_row() {
    try {
      rows_.split_line();
    } catch (const BadQuotes& error) {
      if (first_row_.empty()) first_row_ = rows_.text();
      fail("{}; the row is: {}{}", error.what(), shown(rows_.text()), other_format());
    }
  }

  void start_with(const Fields& first) {
    first_row_ = rows_.text();
    first_width_ = length(first);
    for (const std::string& column : wanted_) {
      if (const std::optional<Index> number = parse_integer(column)) {
        columns_.push_back(*number - 1);
        continue;
      }
      header_ = first;
      const auto spelled = [](const std::string& name) { return composed(squeeze_spaces(name)); };
      const bool exactly = std::ranges::count(first, composed(column), spelled) > 0;
      const auto is_it = [&](const std::string& name) {
        return exactly ? spelled(name) == composed(column)
                       : lower_case(spelled(name)) == lower_case(composed(column));
      };
      const Index count = std::ranges::count_if(first, is_it);
      if (count != 1) {
        fail("{}: the header has {} columns called '{}'; it is: {}{}", rows_.place(),
             count == 0 ? "no" : std::to_string(count), column, shown(first_row_), other_format());
      }
      columns_.push_back(std::ranges::find_if(first, is_it) - first.begin());
    }
  }

  void visit_columns(const PairVisitor& visit) const {
    const Fields& fields = rows_.fields();
    if (length(fields) <= std::max(columns_[0], columns_[1])) refuse_row("too few for --columns");
    // A separator within the text would shift the columns. Only a TSV with no header may be ragged.
    const auto surplus = std::span(fields).subspan(std::min(first_width_, length(fields)));
    if ((!header_.empty() || rows_.separator() != '\t') && !std::ranges::all_of(surplus, is_blank))
      refuse_row("more than the first row has");
    visit(fields[columns_[0]], fields[columns_[1]]);
  }

  /// With no columns chosen, blank fields past two are taken for tabs that line the text up.
  void visit_only_pair(const PairVisitor& visit) const {
    const Fields& fields = rows_.fields();
    if (fields.size() == 2) return visit(fields[0], fields[1]);
    std::vector<std::string_view> filled(fields.begin(), fields.end());
    std::erase_if(filled, [](std::string_view field) { return split_words(field).empty(); });
    if (filled.size() == 2) return visit(filled[0], filled[1]);
    if (filled.empty() || (filled.size() == 1 && fields.size() > 2)) return visit("", "");
    refuse_row(fields.size() > 2 ? "not a source and a target; choose two with --columns, as in --columns 1,2"
                                 : "not a source and a target");
  }

  [[noreturn]] void refuse_row(const char* why) const {
    const std::size_t count = rows_.fields().size();
    const std::string first = rows_.text() == first_row_ ? "" : "; the first row is: " + shown(first_row_);
    fail("{}: found {} field{}, {}; the row is: {}{}{}", rows_.place(), count, count == 1 ? "" : "s", why,
         shown(rows_.text()), first, other_format());
  }

  /// Advice, if the first row looks like another kind of file.
  std::string other_format() const {
    const auto opens_a_quote = [](std::string_view field) {
      return field.starts_with('"') && !is_in_quotes(field);
    };
    if (first_row_.find('\t') != std::string::npos) {
      if (rows_.quoting() == Quoting::where_certain &&
          std::ranges::all_of(split(first_row_, '\t'), is_in_quotes))
        return "; if every field is in quotes, add --unquote";
      const bool cut = rows_.quoting() == Quoting::where_certain &&
                       std::ranges::any_of(split(rows_.text(), '\t'), opens_a_quote);
      return cut ? "; if quoted fields hold tabs or line ends, add --unquote" : "";
    }
    if (rows_.separator() != ';' && first_row_.find(';') != std::string::npos)
      return "; for semicolons, add --separator semicolon";
    if (rows_.separator() != ',' && first_row_.find(',') != std::string::npos)
      return "; for commas, add --separator comma";
    return "";
  }

  void watch_quotes() {
    constexpr Index kFirstRows = 5;
    if (rows_.quoting() != Quoting::where_certain || watched_rows_ == kFirstRows) return;
    ++watched_rows_;
    const std::vector<std::string_view> written = split(rows_.text(), '\t');
    // R and pandas leave numbers bare, even when they quote all text.
    const auto is_quoted_text = [](std::string_view field) {
      return is_in_quotes(field) || parse_real(field).has_value();
    };
    all_quoted_ = all_quoted_ && std::ranges::all_of(written, is_quoted_text) &&
                  std::ranges::any_of(written, is_in_quotes);
  }

  RowReader rows_;
  std::string name_;
  TextRules rules_;
  Fields wanted_;  // as --columns gives them
  std::vector<Index> columns_;
  Fields header_;
  std::string first_row_;
  Index first_width_ = 0;
  Index watched_rows_ = 0;
  bool all_quoted_ = true;
};

}  // namespace

void read_pair_table(const Path& path, const TextConfig& config, const PairVisitor& visit) {
  PairTable(path, config).read(visit);
}

}  // namespace deepnet::tools
