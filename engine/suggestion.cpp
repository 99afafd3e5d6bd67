#include "engine/suggestion.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "engine/tensor.hpp"

namespace deepnet {
namespace {

/// Names that are meant alike, as plain() spells them.
constexpr std::array<std::string_view, 20> kSynonyms{
    " maxupdate steps maxsteps numsteps trainsteps updates iterations iters maxiters epochs maxepoch ",
    " lr lrs learningrate rate ",
    " warmupupdates warmups warmup warmupsteps ",
    " layers depth depths numlayers nlayers nlayer ",
    " dim width dmodel hiddensize hiddendim embeddim nembd ",
    " ffndim dff intermediatesize ",
    " heads numheads nheads nhead ",
    " savedir output out outdir outputdir dir ",
    " beam beamsize numbeams ",
    " trainsrc src source ",
    " traintgt tgt target ",
    " postnorm postln post postlayernorm ",
    " prenorm preln pre prelayernorm ",
    " deepnorm deepnet ",
    " translate generate decode ",
    " score bleu ",
    " eval evaluate perplexity ",
    " report plot draw ",
    " adam adamw ",
    " f32 fp32 float32 "};

/// In lower case, without dashes and underscores.
std::string plain(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (letter != '-' && letter != '_') letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

Index edit_distance(std::string_view a, std::string_view b) {
  std::vector<Index> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    Index diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      diagonal = std::exchange(
          row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

/// Twice the edits between them, or less for the same meaning.
Index distance_between(const std::string& wrong, const std::string& candidate) {
  const auto has_both = [&](std::string_view names) {
    return names.find(" " + wrong + " ") != std::string_view::npos &&
           names.find(" " + candidate + " ") != std::string_view::npos;
  };
  if (wrong != candidate && std::ranges::any_of(kSynonyms, has_both)) return 1;
  const Index edits = edit_distance(wrong, candidate);
  return wrong.size() >= 4 && candidate.starts_with(wrong) ? std::min<Index>(2 * edits, 4) : 2 * edits;
}

}  // namespace

std::string suggestion(std::string_view wrong, const std::vector<std::string>& candidates,
                       std::string_view prefix) {
  const std::string meant = plain(wrong.substr(0, 60));
  Index nearest = 2 * std::max<Index>(meant.size() > 3 ? 2 : 1, length(meant) / 3) + 1;
  std::string advice;
  for (const std::string& candidate : candidates) {
    const Index distance = distance_between(meant, plain(candidate));
    if (distance >= nearest) continue;
    nearest = distance;
    advice = fmt::format("; did you mean {}{}?", prefix, candidate);
  }
  return advice;
}

}  // namespace deepnet
