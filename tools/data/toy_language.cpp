#include "tools/data/toy_language.hpp"

namespace deepnet::tools {
namespace {

using Word = std::string_view;
template <std::size_t Forms, std::size_t Count>
using Lexicon = std::array<std::array<Word, Forms>, Count>;

constexpr Lexicon<2, 20> kSmall{
    {{"zero", "null"},         {"one", "ein"},           {"two", "zwei"},
     {"three", "drei"},        {"four", "vier"},         {"five", "fünf"},
     {"six", "sechs"},         {"seven", "sieben"},      {"eight", "acht"},
     {"nine", "neun"},         {"ten", "zehn"},          {"eleven", "elf"},
     {"twelve", "zwölf"},      {"thirteen", "dreizehn"}, {"fourteen", "vierzehn"},
     {"fifteen", "fünfzehn"},  {"sixteen", "sechzehn"},  {"seventeen", "siebzehn"},
     {"eighteen", "achtzehn"}, {"nineteen", "neunzehn"}}};
constexpr Lexicon<2, 8> kTens{{{"twenty", "zwanzig"},
                               {"thirty", "dreißig"},
                               {"forty", "vierzig"},
                               {"fifty", "fünfzig"},
                               {"sixty", "sechzig"},
                               {"seventy", "siebzig"},
                               {"eighty", "achtzig"},
                               {"ninety", "neunzig"}}};

// English singular and plural, then German's. Four nouns of each gender: masculine, feminine, neuter.
constexpr Lexicon<4, 12> kNouns{{{"dog", "dogs", "Hund", "Hunde"},
                                 {"man", "men", "Mann", "Männer"},
                                 {"bird", "birds", "Vogel", "Vögel"},
                                 {"king", "kings", "König", "Könige"},
                                 {"cat", "cats", "Katze", "Katzen"},
                                 {"woman", "women", "Frau", "Frauen"},
                                 {"mouse", "mice", "Maus", "Mäuse"},
                                 {"cow", "cows", "Kuh", "Kühe"},
                                 {"child", "children", "Kind", "Kinder"},
                                 {"horse", "horses", "Pferd", "Pferde"},
                                 {"chicken", "chickens", "Huhn", "Hühner"},
                                 {"pig", "pigs", "Schwein", "Schweine"}}};
// The same four forms, for a singular and a plural subject.
constexpr Lexicon<4, 6> kVerbs{{{"sees", "see", "sieht", "sehen"},
                                {"hears", "hear", "hört", "hören"},
                                {"loves", "love", "liebt", "lieben"},
                                {"finds", "find", "findet", "finden"},
                                {"knows", "know", "kennt", "kennen"},
                                {"calls", "call", "ruft", "rufen"}}};
// English, then German in -e, -en, -er and -es.
constexpr Lexicon<5, 4> kAdjectives{{{"small", "kleine", "kleinen", "kleiner", "kleines"},
                                     {"big", "große", "großen", "großer", "großes"},
                                     {"young", "junge", "jungen", "junger", "junges"},
                                     {"quiet", "ruhige", "ruhigen", "ruhiger", "ruhiges"}}};
constexpr Lexicon<2, 3> kConjunctions{{{"because", "weil"}, {"although", "obwohl"}, {"while", "während"}}};

// By class of noun: masculine subject, masculine object, feminine, neuter, plural.
constexpr Lexicon<5, 2> kArticles{{{"der", "den", "die", "das", "die"}, {"ein", "einen", "eine", "ein", ""}}};
constexpr std::array<std::array<int, 5>, 2> kAdjectiveForm{{{1, 2, 1, 1, 2}, {3, 2, 1, 4, 0}}};

template <typename... Lexicons>
std::vector<std::string> words_of(std::vector<std::string> words, const Lexicons&... lexicons) {
  const auto add = [&](const auto& lexicon) {
    for (const auto& entry : lexicon) {
      for (const Word word : entry) {
        if (!word.empty()) words.emplace_back(word);
      }
    }
  };
  (add(lexicons), ...);
  return words;
}

void say(WordPair& pair, const std::array<Word, 2>& both) {
  pair.english.push_back(both[0]);
  pair.german.push_back(both[1]);
}

void spell_below_thousand(Index number, WordPair& pair) {
  if (number >= 100) {
    say(pair, kSmall[number / 100]);
    say(pair, {"hundred", "hundert"});
  }
  const Index rest = number % 100;
  if (rest < 20) {
    if (rest > 0) say(pair, kSmall[rest]);
  } else if (rest % 10 == 0) {
    say(pair, kTens[rest / 10 - 2]);
  } else {
    pair.english.insert(pair.english.end(), {kTens[rest / 10 - 2][0], kSmall[rest % 10][0]});
    pair.german.insert(pair.german.end(), {kSmall[rest % 10][1], "und", kTens[rest / 10 - 2][1]});
  }
}

/// Returns 1 if the phrase is plural.
Index draw_noun_phrase(Draws& draws, bool object, WordPair& pair) {
  const Index noun = draws.below(length(kNouns));
  const Index plural = draws.below(3) == 0 ? 1 : 0;
  const Index indefinite = plural == 1 ? 0 : draws.below(2);
  const Index gender = noun / 4;
  const Index singular_class = gender == 0 && !object ? 0 : gender + 1;
  const Index noun_class = plural == 1 ? 4 : singular_class;
  say(pair, {indefinite == 1 ? "a" : "the", kArticles[indefinite][noun_class]});
  if (draws.below(3) == 0) {
    const auto& adjective = kAdjectives[draws.below(length(kAdjectives))];
    say(pair, {adjective[0], adjective[kAdjectiveForm[indefinite][noun_class]]});
  }
  say(pair, {kNouns[noun][plural], kNouns[noun][2 + plural]});
  return plural;
}

void draw_clause(Draws& draws, bool verb_last, WordPair& pair) {
  const Index plural = draw_noun_phrase(draws, false, pair);
  const auto& verb = kVerbs[draws.below(length(kVerbs))];
  pair.english.push_back(verb[plural]);
  if (!verb_last) pair.german.push_back(verb[2 + plural]);
  draw_noun_phrase(draws, true, pair);
  if (verb_last) pair.german.push_back(verb[2 + plural]);
}

}  // namespace

void spell_number(Index number, WordPair& pair) {
  if (number == 0) say(pair, kSmall[0]);
  if (number >= 1000) {
    spell_below_thousand(number / 1000, pair);
    say(pair, {"thousand", "tausend"});
  }
  spell_below_thousand(number % 1000, pair);
  if (pair.german.back() == "ein") pair.german.back() = "eins";
}

std::vector<std::string> number_words() {
  return words_of({"hundred", "hundert", "thousand", "tausend", "und", "eins"}, kSmall, kTens);
}

void draw_sentence(Draws& draws, WordPair& pair) {
  draw_clause(draws, false, pair);
  if (draws.below(2) == 0) return;
  pair.german.emplace_back(",");
  say(pair, kConjunctions[draws.below(length(kConjunctions))]);
  draw_clause(draws, true, pair);
}

std::vector<std::string> grammar_words() {
  return words_of({"the", "a", ","}, kArticles, kNouns, kVerbs, kAdjectives, kConjunctions);
}

}  // namespace deepnet::tools
