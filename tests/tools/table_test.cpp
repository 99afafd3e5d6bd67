#include "tests/scratch.hpp"
#include "tools/data/pair_table.hpp"
#include "tools/io/text.hpp"

namespace deepnet::test {
namespace {

using namespace tools;
using Rows = std::vector<std::pair<std::string, std::string>>;

Rows rows_of(const std::string& name, const std::string& content, const TextConfig& config = {}) {
  const Scratch scratch;
  Rows rows;
  read_pair_table(
      scratch.write(name, content), config,
      [&](std::string_view source, std::string_view target) { rows.emplace_back(source, target); });
  return rows;
}

TextConfig with_columns(const std::string& columns) {
  TextConfig config;
  config.columns = columns;
  return config;
}

}  // namespace

TEST_CASE("columns are chosen by number, or by the names in a header") {
  const Rows expected{{"Geh.", "Go."}, {"", "Hi."}};
  CHECK(rows_of("a", "Go.\tGeh.\tlicence\nHi.\t\tlicence\n", with_columns("2,1")) == expected);
  CHECK(rows_of("a", "\ten\tde\n0\tGo.\tGeh.\n\ten\tde\n1\tHi.\t\n", with_columns("de,en")) == expected);
  CHECK(rows_of("a.CSV.gz", "\"en\",de\r\nGo.,Geh.\r\nHi.,\r\n", with_columns("2,en")) == expected);
  CHECK_REFUSED("no columns called 'fr'; it is: en⇥de", rows_of("a", "en\tde\n", with_columns("en,fr")));
  CHECK_REFUSED("2 columns called 'en'", rows_of("a", "en\tde\ten\n", with_columns("en,de")));
  CHECK(rows_of("a.csv", "a, \"b, c\"\n", with_columns("1,2")) == Rows{{"a", "b, c"}});
  CHECK_REFUSED("more than the first row", rows_of("a.csv", "a,b\nc, d,e\n", with_columns("1,2")));
  CHECK_REFUSED("more than the first row", rows_of("a", "en\tde\n1\tGo.\tGeh.\n", with_columns("en,de")));
  CHECK_REFUSED("add --unquote", rows_of("a", "a\tb\n\"two\nlines\"\tc\n"));
  CHECK_REFUSED("line 2: found 2 fields, too few", rows_of("a", "a\tb\tc\nd\te\n", with_columns("1,3")));
}

TEST_CASE("a row that is no pair is shown, with the flag that would read it") {
  CHECK_REFUSED("--columns 1,2; the row is: 0⇥Go.⇥Geh.; the first row is: ⇥en⇥de",
                rows_of("a", "\ten\tde\n0\tGo.\tGeh.\n"));
  CHECK_REFUSED(R"(has the fields of text ["de"]; name the source's)", rows_of("a", R"({"de": "Geh."})"));
  CHECK_REFUSED("add --unquote", rows_of("a", "\"1\"\t\"Go.\"\t\"Geh.\"\n"));
  CHECK_REFUSED("--separator semicolon", rows_of("a.csv", "Go.;Geh.\n"));
  CHECK_REFUSED("--separator semicolon", rows_of("a.csv", "\"Go.\";\"Geh.\"\n"));
  CHECK_REFUSED("--separator comma", rows_of("a.txt", "Go.,Geh.\n"));
  CHECK_REFUSED("line 2: a field opens a quote", rows_of("a.csv", "a,b\n\"c,d\ne,f\n"));
  CHECK_REFUSED("line 1: text follows", rows_of("a.csv", "\"Stop\" he said,b\n"));
}

TEST_CASE("a TSV is unquoted only where it cannot be plain text") {
  CHECK(rows_of("a", "\"A sign saying \"\"Stop\"\".\"\t\"Halt\"\n\"a\" or \"b\"\t\"open\n") ==
        Rows{{"A sign saying \"Stop\".", "\"Halt\""}, {"\"a\" or \"b\"", "\"open"}});
  CHECK(rows_of("tabs.csv", "a, b\tc\n") == Rows{{"a, b", "c"}});
}

TEST_CASE("any text comes back from a table quoted by RFC 4180") {
  const std::array<std::string, 8> pieces{"a", "ü", " ", "\"", ",", ";", "\t", "\n"};
  Draws draws{Key(1)};
  for (const auto& [name, separator] : {std::pair("tab", '\t'), {"comma", ','}, {"semicolon", ';'}}) {
    std::string table;
    const auto add_field = [&](char after) {
      std::string text = "x";
      for (Index i = draws.below(5); i > 0; --i)
        text.insert(draws.below(2) * text.size(), pieces[draws.below(length(pieces))]);
      const bool needs_quotes = text.find_first_of("\",;\t\n") != std::string::npos;
      table +=
          needs_quotes || draws.below(2) == 0 ? fmt::format("\"{}\"", replace_all(text, "\"", "\"\"")) : text;
      table += after;
      return replace_all(text, "\n", " ");
    };
    Rows expected;
    for (int row = 0; row < 300; ++row) expected.push_back({add_field(separator), add_field('\n')});
    TextConfig config;
    config.separator = kSeparators.parse("separator", name);
    config.unquote = true;
    CHECK((rows_of("a", table, config) == expected));
  }
}

}  // namespace deepnet::test
