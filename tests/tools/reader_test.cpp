#include <unistd.h>

#include "tests/scratch.hpp"
#include "tools/io/console.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"

namespace deepnet::test {
namespace {

using namespace tools;
using Lines = std::vector<std::string>;

Lines lines_of(const std::string& bytes) {
  const Scratch scratch;
  return read_lines(LineReader(Path(scratch.write("input", bytes))));
}

std::string compressed(const std::string& program, const std::string& text) {
  const Scratch scratch;
  const std::string command =
      fmt::format("{} <'{}' >'{}'", program, scratch.write("text", text), scratch / "packed");
  REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor): our own text
  return scratch.read("packed");
}

std::string gzipped(const std::string& text) { return compressed("gzip", text); }

template <typename Unit>
std::string bytes_of(std::basic_string<Unit> text, bool big_endian) {
  std::string bytes(reinterpret_cast<const char*>(text.data()), text.size() * sizeof(Unit));
  for (auto unit = bytes.begin(); big_endian && unit != bytes.end(); unit += sizeof(Unit))
    std::reverse(unit, unit + sizeof(Unit));
  return bytes;
}

}  // namespace

TEST_CASE("every ordinary way to save a file gives the same lines") {
  const Lines expected{"Größe 😀", "", "b"};
  const std::u16string utf16 = u"\ufeffGröße 😀\r\n\r\nb\r\n";
  const std::u32string utf32 = U"\ufeffGröße 😀\n\nb";
  for (const std::string& bytes :
       Lines{"Größe 😀\n\nb\n", "Größe 😀\r\n\r\nb\r\n", "\ufeffGröße 😀\n\nb", "Größe 😀\r\rb\r",
             gzipped("Größe 😀\n\nb\n"), gzipped("Größe 😀\n") + gzipped("\nb\n"), bytes_of(utf16, false),
             bytes_of(utf16, true), gzipped(bytes_of(utf16, false)), bytes_of(utf32, false),
             bytes_of(utf32, true)}) {
    CHECK(lines_of(bytes) == expected);
  }
  CHECK(lines_of("").empty());
  CHECK(lines_of("\ufeff").empty());
}

TEST_CASE("each compression is read whole, in several streams or padded, and is refused if damaged") {
  std::string text;
  for (int i = 0; i < 30'000; ++i) text += fmt::format("line {}\n", Key(i).bits());
  const Lines expected = lines_of(text);
  const std::string zeros(70'000, '\0');
  for (const std::string program : {"gzip", "xz", "bzip2", "zstd"}) {
    CAPTURE(program);
    const std::string whole = compressed(program, text);
    const std::string small = compressed(program, "a\n");
    CHECK((lines_of(whole) == expected));
    CHECK(lines_of(join(Lines{small, small, small, program == "zstd" ? "" : zeros}, "")) == Lines(3, "a"));
    // Padding between streams is read or refused, and never taken for the end.
    const std::string padded = join(Lines{small, zeros, small}, "");
    if (program == "xz") {
      CHECK(lines_of(padded) == Lines(2, "a"));
    } else {
      CHECK_REFUSED("damaged", lines_of(padded));
    }
    CHECK(lines_of(compressed(program, "")).empty());
    CHECK_REFUSED("cut short", lines_of(whole.substr(0, whole.size() - 1)));
    CHECK_REFUSED("input is", lines_of(small + "and some more text"));
    for (const std::size_t at : {whole.size() / 2, whole.size() - 3}) {
      std::string bad = whole;
      bad[at] ^= 4;
      CHECK_REFUSED("input", lines_of(bad));
    }
  }
  CHECK(lines_of("BZh9 is text\n") == Lines{"BZh9 is text"});
}

TEST_CASE("a line comes from a pipe while the pipe is still open") {
  for (const std::string& bytes : Lines{"B\n", bytes_of<char16_t>(u"\ufeffB\n", false)}) {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    REQUIRE(write(ends[1], bytes.data(), bytes.size()) == length(bytes));
    LineReader reader = LineReader::interactive(File(fmt::format("/dev/fd/{}", ends[0]), File::Mode::read));
    std::string_view line;
    CHECK((reader.next(line) && line == "B"));
    for (const int end : ends) close(end);
  }
}

TEST_CASE("controls are shown escaped, and a quoted word is one word to a shell") {
  CHECK(printable("a\x1b[2J\x7f\u009b\xe9 é\n") == "a\\x1b[2J\\x7f\\xc2\\x9b\\xe9 é\n");
  CHECK(shell_quoted("runs/a-1+1") == "runs/a-1+1");
  CHECK(shell_quoted("it's $x") == R"('it'\''s $x')");
  CHECK(shell_quoted("caf\xe9") == R"($'caf\xe9')");
}

TEST_CASE("lines and characters may straddle the reader's chunks") {
  std::u16string text = u"\ufeff";
  for (int i = 0; i < 40'000; ++i) text += u"😀😀\n";
  CHECK((lines_of(bytes_of(text, false)) == Lines(40'000, "😀😀")));
  CHECK((lines_of(gzipped(bytes_of(text, true))) == Lines(40'000, "😀😀")));
}

TEST_CASE("only LF ends a line, and any run of spaces separates words") {
  CHECK(lines_of("a\rb\u2028c\nd\n") == Lines{"a\rb\u2028c", "d"});
  CHECK(squeeze_spaces("\u00a0a\t\t b\u00a0\u202fc\rd ") == "a b c d");
}

TEST_CASE("bad text is refused with its file and line") {
  for (const char* bad : {"\xe4 latin", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}) {
    CHECK_REFUSED("input, line 2: not valid UTF-8", lines_of(std::string("fine\n") + bad));
  }
  CHECK_REFUSED("line 1: not valid", lines_of(bytes_of<char16_t>({0xfeff, 0xd800, 'a', 'b'}, false)));
  CHECK_REFUSED("without a byte-order mark", lines_of(bytes_of<char16_t>(u"plain\n", false)));
  CHECK_REFUSED("cut short", lines_of(gzipped("some text\n").substr(0, 20)));
  CHECK_REFUSED("line 1: longer than the limit", read_lines(LineReader(Path("/dev/zero"))));
  CHECK_REFUSED("cannot read nowhere: No such file", LineReader(Path("nowhere")));
}

TEST_CASE("fuzzed bytes give valid lines or an error") {
  Draws draws{Key(1)};
  const Lines seeds{"a ü\r\n猫\n", gzipped("a ü\n猫\n"), bytes_of<char16_t>(u"\ufeffa😀\n", true),
                    bytes_of<char32_t>(U"\ufeffa😀\n", false)};
  Index refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    Lines lines;
    refused += error_of([&] { lines = lines_of(mutated(seeds[trial % 4], draws)); }).empty() ? 0 : 1;
    for (std::string_view rest : lines) {
      while (!rest.empty()) REQUIRE(take_code_point(rest).value_or('\n') != '\n');
    }
  }
  CHECK((refused > 100 && refused < 990));
}

}  // namespace deepnet::test
