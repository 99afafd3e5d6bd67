#include <sentencepiece_trainer.h>

#include <set>

#include "tests/scratch.hpp"
#include "tools/data/corpus.hpp"
#include "tools/data/toy_tasks.hpp"
#include "tools/io/text.hpp"
#include "tools/translate/long_source.hpp"

namespace deepnet::test {
namespace {

using namespace tools;
using Pairs = std::multiset<std::pair<std::string, std::string>>;

std::unique_ptr<Dataset> load(DataConfig config) {
  config.resolve();
  return load_dataset(config, Key(1).fold("data"));
}

DataConfig from_files(const Scratch& scratch, const std::string& sources, const std::string& targets) {
  DataConfig config;
  config.text.train_src = {scratch.write("src", sources)};
  config.text.train_tgt = {scratch.write("tgt", targets)};
  return config;
}

Pairs first_epoch(Dataset& data) {
  Batch batch;
  for (DataPosition position; position.epoch == 0;) data.next(position, batch);
  Pairs pairs;
  for (Index i = 0; i < batch.size(); ++i)
    pairs.emplace(data.vocabulary.decode(batch.source[i]), data.vocabulary.decode(batch.target[i]));
  return pairs;
}

}  // namespace

TEST_CASE("numbers are spelled as in English and German") {
  const auto spelled = [](Index number) {
    WordPair pair;
    spell_number(number, pair);
    return join(pair.english, " ") + " = " + join(pair.german, " ");
  };
  CHECK(spelled(0) == "zero = null");
  CHECK(spelled(21) == "twenty one = ein und zwanzig");
  CHECK(spelled(101) == "one hundred one = ein hundert eins");
  CHECK(spelled(1000) == "one thousand = ein tausend");
  CHECK(spelled(342'017) ==
        "three hundred forty two thousand seventeen = drei hundert zwei und vierzig tausend siebzehn");
}

TEST_CASE("the grammar agrees, and ends a subordinate clause with its verb") {
  std::map<std::string, std::string> german;
  Draws draws{Key(1)};
  for (int i = 0; i < 60'000; ++i) {
    WordPair pair;
    draw_sentence(draws, pair);
    const auto comma = std::find(pair.german.begin(), pair.german.end(), ",");
    const auto clause = pair.english.begin() + (comma - pair.german.begin());
    german[join(std::span(pair.english.begin(), clause), " ")] =
        join(std::span(pair.german.begin(), comma), " ");
    german[join(std::span(clause, pair.english.end()), " ")] = join(std::span(comma, pair.german.end()), " ");
  }
  CHECK(german["the dogs see the kings"] == "die Hunde sehen die Könige");
  CHECK(german["a man loves the cats"] == "ein Mann liebt die Katzen");
  CHECK(german["the birds call a king"] == "die Vögel rufen einen König");
  const auto subordinate = german.lower_bound("because a big dog sees ");
  CHECK(subordinate->second.starts_with(", weil ein großer Hund "));
  CHECK(subordinate->second.ends_with(" sieht"));
}

TEST_CASE("toy tasks have the right targets, and never train on a validation source") {
  for (const std::string task : {"copy", "reverse", "sort", "numbers", "grammar"}) {
    CAPTURE(task);
    DataConfig config;
    config.toy = {kTasks.parse("task", task), 3, 1, 5};
    config.batch_size = 2000;
    const auto data = load(config);
    std::set<std::vector<Token>> held_out;
    for (Index i = 0; i < data->validation[0].pairs.size(); ++i)
      held_out.insert(copy_of(data->validation[0].pairs.source[i]));
    Batch batch;
    DataPosition position;
    data->next(position, batch);
    Index faults = 0;
    for (Index i = 0; i < batch.size(); ++i) {
      std::vector<Token> expected = copy_of(batch.source[i]);
      faults += held_out.contains(expected) ? 1 : 0;
      if (task == "reverse") std::reverse(expected.begin(), expected.end() - 1);
      if (task == "sort") std::sort(expected.begin(), expected.end() - 1);
      if (task != "numbers" && task != "grammar") faults += expected != copy_of(batch.target[i]) ? 1 : 0;
    }
    CHECK((batch.size() == 2000 && faults == 0));
  }
}

TEST_CASE("a corpus keeps its text, and drops and counts blank and long pairs") {
  const Scratch scratch;
  const std::string huge_word(70'000, 'x');
  DataConfig config = from_files(
      scratch, "x² ﬁn\t\u00a0ok\n\nblank target\n▁\n" + huge_word + "\na b c d e f g h i\nrare Ж\n",
      "eins\nzwei\n \ndrei\nvier\nfünf\nsechs");
  config.max_positions = 9;
  const auto data = load(config);
  CHECK(first_epoch(*data) == Pairs{{"x² ﬁn ok", "eins"}, {"rare Ж", "sechs"}});
  CHECK(data->blank_pairs == 3);
  CHECK(data->long_pairs == 2);
}

TEST_CASE("decomposed accents and blank lines at the end of one file change nothing") {
  const Scratch scratch;
  const auto clean = load(from_files(scratch, "café für 한\ncafé\n", "eins\nzwei\n"));
  const std::string decomposed = "cafe\u0301 fu\u0308r \u1112\u1161\u11ab";
  CHECK(load(from_files(scratch, decomposed + "\ncafé\n\n \n", "eins\nzwei"))->fingerprint ==
        clean->fingerprint);
  CHECK(load(from_files(scratch, "café für 한\ncafe\u0301", "eins\nzwei\n\n"))->fingerprint ==
        clean->fingerprint);
  std::vector<Token> tokens;
  clean->vocabulary.encode(decomposed, tokens);
  CHECK(clean->vocabulary.decode(tokens) == "café für 한");
  CHECK_REFUSED("src has 3 lines but", load(from_files(scratch, "a\n\nb\n", "a\n")));
}

TEST_CASE("every letter gets a piece, within SentencePiece's own markers and however rare") {
  const Scratch scratch;
  CHECK(first_epoch(*load(from_files(scratch, "the <unk> sat\n\u200b\n", "<s>a</s>\nx\n"))) ==
        Pairs{{"the <unk> sat", "<s>a</s>"}});
  const Vocabulary vocabulary = Vocabulary::learn({{"the", 100'000'000}, {"ø", 1}}, {.size = 20});
  std::vector<Token> tokens;
  vocabulary.encode("ø", tokens);
  CHECK(vocabulary.decode(tokens) == "ø");
}

TEST_CASE("a corpus that cannot be trained on is an error, not an exit") {
  const Scratch scratch;
  CHECK_REFUSED("src has 3 lines but", load(from_files(scratch, "a\nb\nc\n", "a\n")));
  CHECK_REFUSED("tgt has 4", load(from_files(scratch, "a\n", "a\nb\nc\nd\n")));
  CHECK_REFUSED("nothing but blank lines", load(from_files(scratch, "\n \n", "\n\t\n")));
  CHECK_REFUSED("no words", load(from_files(scratch, "▅", "▁")));
  DataConfig config = from_files(scratch, "abcdefgh", "ijk");
  config.text.vocab_size = 10;
  CHECK_REFUSED("need at least 16", load(config));
  config.text = {};
  config.text.train_tsv = {scratch.write("tsv", "a\tb\n\nc\t\td\ne f\n")};
  CHECK_REFUSED("tsv, line 4", load(config));
}

TEST_CASE("batches by tokens hold similar lengths, and an epoch holds every pair once") {
  const Scratch scratch;
  std::string text;
  Pairs expected;
  for (int i = 0; i < 200; ++i) {
    const std::string line = join(std::vector<std::string>(1 + i % 20, "w"), " ");
    text.append(line).append("\t").append(line) += '\n';
    expected.emplace(line, line);
  }
  DataConfig config;
  config.text.train_tsv = {scratch.write("tsv", text)};
  config.text.valid_tsv = config.text.train_tsv;
  config.max_tokens = 50;
  const auto data = load(config);
  CHECK(first_epoch(*data) == expected);
  for (DataPosition position; position.epoch < 2;) {
    Batch batch;
    data->next(position, batch);
    CHECK((batch.target.tokens().size() <= 50 &&
           batch.target[batch.size() - 1].size() - batch.target[0].size() <= 2));
  }
}

TEST_CASE("directions are tagged, and drawn by temperature") {
  CHECK(sample_sizes({900, 100}, 1) == std::vector<Index>{900, 100});
  CHECK(sample_sizes({900, 100}, 2) == std::vector<Index>{750, 250});
  const Scratch scratch;
  DataConfig config;
  config.text.train_tsv = {scratch.write("de", "a\tb\na\tb\na\tb\n"), scratch.write("fr", "a\tc\n")};
  config.text.directions = "en-de,en-fr";
  config.text.sampling_temperature = 100;
  const auto data = load(config);
  CHECK(first_epoch(*data) == Pairs{{"a", "b"}, {"a", "b"}, {"a", "c"}, {"a", "c"}});
  CHECK(data->validation[1].pairs.source[0].front() == data->vocabulary.tag("fr").at(0));
  CHECK_REFUSED("it knows de, fr", data->vocabulary.tag("cs"));
}

TEST_CASE("a user's SentencePiece model is used, whatever its ids and even if its pieces span words") {
  for (const std::string split : {"true", "false"}) {
    const Scratch scratch;
    DataConfig config = from_files(scratch, "the red cat\nthe red dog\n", "the red hat\nthe red log\n");
    const std::unordered_map<std::string, std::string> options{
        {"input", scratch / "src"},     {"model_prefix", scratch / "own"},
        {"vocab_size", "300"},          {"model_type", "bpe"},
        {"hard_vocab_limit", "false"},  {"byte_fallback", "true"},
        {"split_by_whitespace", split}, {"minloglevel", "2"}};
    REQUIRE(sentencepiece::SentencePieceTrainer::Train(options).ok());
    config.text.sentencepiece_model = scratch / "own.model";
    const auto data = load(config);
    CHECK(has(data->vocabulary.stored(), scratch / "src"));
    CHECK_FALSE(has(data->vocabulary.to_share(), scratch / ""));
    CHECK(Vocabulary::of_pieces(data->vocabulary.to_share(), "").size() == data->vocabulary.size());
    CHECK(data->vocabulary.splits_at_spaces() == (split == "true"));
    CHECK(first_epoch(*data) == Pairs{{"the red cat", "the red hat"}, {"the red dog", "the red log"}});
    CHECK(data->vocabulary.decode(
              std::vector<Token>{kFirstWord + 'a', kFirstWord + '\n', kFirstWord + 'b'}) == "a b");
    CHECK(
        (data->vocabulary.control_bytes().size() == 33 && data->vocabulary.control_bytes()[0] == kFirstWord));
  }
}

TEST_CASE("a language model trains on, or is scored on, every token of any text") {
  const Scratch scratch;
  Draws draws{Key(3)};
  for (int turn = 0; turn < 12; ++turn) {
    std::vector<std::string> lines(1 + draws.below(30));
    for (std::string& line : lines) {
      for (Index words = 1 + draws.below(draws.below(2) == 0 ? 5 : 400); words > 0; --words)
        line += fmt::format("w{}{}", draws.below(50), turn % 4 == 0 ? "猫" : " ");
    }
    DataConfig config;
    config.text.train_text = {scratch.write("text", join(lines, "\n\n"))};
    if (turn % 2 == 0) config.text.valid_text = config.text.train_text;
    config.max_positions = 3 + draws.below(300);
    const auto data = load(config);
    CAPTURE(turn, config.max_positions);

    std::vector<Token> all;
    for (const std::string& line : lines) {
      data->vocabulary.encode(line, all);
      all.push_back(kEos);
    }
    Batch epoch;
    for (DataPosition position; position.epoch == 0;) data->next(position, epoch);
    for (Index i = 0; i < epoch.size(); ++i) REQUIRE(length(epoch.target[i]) <= config.max_positions);
    std::vector<Token> seen = copy_of(epoch.target.tokens());
    const std::vector<Token> scored = copy_of(data->validation[0].pairs.target.tokens());
    if (turn % 2 == 0) CHECK(scored == all);
    if (turn % 2 == 1 && data->held_out) seen.insert(seen.end(), scored.begin(), scored.end());
    std::ranges::sort(seen);
    std::ranges::sort(all);
    CHECK(seen == all);
  }
}

TEST_CASE("with no validation files, sources are held out with all their copies") {
  const Scratch scratch;
  std::string sources;
  std::string targets;
  for (int i = 0; i < 300; ++i) {
    sources += fmt::format("source {}\n", i % 150);
    targets += fmt::format("target {}\n", i);
  }
  const auto data = load(from_files(scratch, sources, targets));
  const std::vector<std::string>& held = data->validation[0].sources;
  const Pairs trained = first_epoch(*data);
  CHECK(data->held_out);
  CHECK(held.size() == 30);
  CHECK(trained.size() == 270);
  for (const auto& pair : trained) REQUIRE(std::ranges::count(held, pair.first) == 0);
  CHECK_FALSE(load(from_files(scratch, "a\nb\n", "c\nd\n"))->held_out);
}

TEST_CASE("JSON Lines is read as text or as pairs") {
  const Scratch scratch;
  const auto text = [&](const std::string& lines, const std::string& columns = "") {
    DataConfig config;
    config.text.train_text = {scratch.write("f", lines)};
    config.text.columns = columns;
    return first_epoch(*load(config));
  };
  CHECK(text("\n{\"id\": \"7\", \"text\": \"The caf\\u00e9\\nis open.\"}\r\n{\"text\": null}\n") ==
        Pairs{{"", "The café is open."}});
  CHECK(text(R"({"title": "a", "body": "b"})", "body") == Pairs{{"", "b"}});
  CHECK(text("{not JSON}") == Pairs{{"", "{not JSON}"}});
  CHECK_REFUSED(R"(["body","title"]; name the one)", text(R"({"title": "a", "body": "b"})"));
  CHECK_REFUSED("line 2 is not valid JSON", text("{\"text\": \"a\"}\n{\"text\": \"b"));
  CHECK_REFUSED("line 2: text is 3, and not text", text("{\"text\": \"a\"}\n{\"text\": 3}"));
  CHECK_REFUSED("one JSON value", text("[\n{\"text\": \"a\"}\n]"));

  const auto pairs = [&](const std::string& lines, const std::string& columns) {
    DataConfig config;
    config.text.train_tsv = {scratch.write("f", lines)};
    config.text.columns = columns;
    return first_epoch(*load(config));
  };
  const Pairs apples{{"Ich mag Äpfel.", "I like apples."}};
  const std::string flat = R"({"en": "I like apples.", "de": "Ich mag Äpfel."})";
  CHECK(pairs(flat, "de,en") == apples);
  CHECK(pairs(R"({"id": 1, "translation": )" + flat + "}", "de,en") == apples);
  CHECK(pairs(R"({"src": "Ich mag Äpfel.", "tgt": "I like apples."})", "") == apples);
  CHECK_REFUSED("name the source's and the target's with --columns", pairs(flat, ""));
  CHECK_REFUSED("no field of text called 'fr'", pairs(flat, "de,fr"));

  CHECK(pairs("DE\tEN\nIch mag Äpfel.\tI like apples.\n", "de,en") == apples);  // and a header, in any case
}

TEST_CASE("a table that may be misread, and a file of another format, are refused with what to give") {
  const Scratch scratch;
  const auto read = [&](const std::string& bytes) {
    DataConfig config;
    config.text.train_tsv = {scratch.write("f", bytes)};
    config.text.columns = "1,2";
    return first_epoch(*load(config));
  };
  CHECK_REFUSED("add --unquote", read("\"Ein\tHund\"\tA dog\tCC\n"));
  CHECK_REFUSED("line 2: a field in quotes", read("a\tb\tCC\nEin Hund\t\"A\ndog\"\tCC\n"));
  CHECK(read("a\tb\tCC\n\"Ja\tYes\"\tCC\n") == Pairs{{"a", "b"}, {"\"Ja", "Yes\""}});
  CHECK_REFUSED("such as TMX", read("<?xml version=\"1.0\"?>\n<tmx>\n"));
  CHECK_REFUSED("Parquet", read("PAR1\x15\x04\x15\xa0\x01\x15\x8c\x01L"));
  CHECK_REFUSED("tar archive", read("corpus" + std::string(251, '\0') + "ustar" + std::string(250, '\0')));
}

TEST_CASE("a long source is cut into sentences and between words, and loses no token") {
  using Texts = std::vector<std::string_view>;
  CHECK(sentences_of("Dr. Ott kam am 3. Mai. „Gut!“ Es kostet 2.50 Euro . ja") ==
        Texts{"Dr. Ott kam am 3. Mai.", " „Gut!“", " Es kostet 2.50 Euro .", " ja"});
  CHECK(sentences_of("猫来了。「好！」狗") == Texts{"猫来了。", "「好！」", "狗"});

  const Vocabulary vocabulary =
      Vocabulary::learn({{"one", 9}, {"three.", 9}, {"seventeen", 1}}, {.size = 24});
  Draws draws{Key(4)};
  for (int turn = 0; turn < 50; ++turn) {
    std::vector<std::string> words(1 + draws.below(60));
    for (std::string& word : words) word = std::array{"one", "one", "three.", "seventeen"}.at(draws.below(4));
    std::vector<Token> whole;
    vocabulary.encode(join(words, " "), whole);
    const PieceLengths lengths{1 + draws.below(20), 20 + draws.below(20)};
    std::vector<Token> joined;
    for (const std::vector<Token>& piece : pieces_of(join(words, " "), vocabulary, lengths)) {
      REQUIRE(length(piece) <= lengths.most);
      joined.insert(joined.end(), piece.begin(), piece.end());
    }
    REQUIRE(joined == whole);
  }
}

}  // namespace deepnet::test
