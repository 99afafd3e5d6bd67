#include "tools/config/command.hpp"
#include "tools/config/run_config.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"
#include "tools/score/scores.hpp"
#include "tools/score/tokenizers.hpp"

namespace deepnet::tools {
namespace {

class ScoreCommand final : public Command {
  About about() const override {
    return {"score", "Score the translations on standard input: BLEU, chrF and exact match",
            "deepnet translate runs/de-en < test.de | deepnet score --ref test.en", "",
            "; it reads the translations from standard input, as in: deepnet score --ref REF < FILE"};
  }
  Settings settings() override {
    return {{"ref", &reference_files_, "The reference translations, line for line; repeat it for several"},
            {"tokenize", choice(tokenize_, kTokenizers), kTokenizeHelp},
            json_switch()};
  }

  /// Drops the lines that some of the files lack, which must be blank.
  void align(std::vector<std::string>& hypotheses, References& references) const {
    std::size_t shared = hypotheses.size();
    for (std::size_t i = 0; i < references.size(); ++i) {
      const std::vector<std::string>& longer =
          references[i].size() > hypotheses.size() ? references[i] : hypotheses;
      const std::size_t both = std::min(references[i].size(), hypotheses.size());
      require(std::ranges::all_of(std::span(longer).subspan(both), is_blank),
              "standard input has {} lines but {} has {}; they must align line for line", hypotheses.size(),
              reference_files_[i], references[i].size());
      require(both > 0, "{} is empty", references[i].empty() ? reference_files_[i] : "standard input");
      shared = std::min(shared, both);
    }
    for (std::size_t i = 0; i < references.size(); ++i) {
      require(std::ranges::all_of(std::span(references[i]).subspan(shared), is_blank),
              "{} has {} lines but another reference has {}; they must align line for line",
              reference_files_[i], references[i].size(), shared);
      references[i].resize(shared);
    }
    hypotheses.resize(shared);
  }

  Outcome run(const Flags& /*flags*/, Caller& /*caller*/) override {
    require<UsageError>(!reference_files_.empty(), "score needs --ref FILE");
    References references;
    for (const std::string& file : reference_files_) references.push_back(read_lines(LineReader(Path(file))));
    std::vector<std::string> hypotheses = read_lines(LineReader(File::standard_input()));
    align(hypotheses, references);
    warn_if_unspaced(references.front(), tokenize_, "--tokenize");

    const Scores s = score(hypotheses, references, tokenize_);
    const std::string bleu = bleu_signature(length(references), tokenize_);
    const std::string chrf = chrf_signature(length(references));
    return {
        {{"bleu", s.bleu},
         {"chrf", s.chrf},
         {"exact_match", s.exact_match},
         {"lines", hypotheses.size()},
         {"precisions", s.precisions},
         {"brevity_penalty", s.brevity_penalty},
         {"signature", bleu},
         {"chrf_signature", chrf}},
        fmt::format("BLEU|{} = {:.2f} {:.1f}/{:.1f}/{:.1f}/{:.1f} (BP = {:.3f} hyp_len = {} ref_len = {})\n",
                    bleu, s.bleu, s.precisions[0], s.precisions[1], s.precisions[2], s.precisions[3],
                    s.brevity_penalty, s.hypothesis_words, s.reference_words) +
            fmt::format("chrF2|{} = {:.2f}\nexact match = {:.4f}\n", chrf, s.chrf, s.exact_match)};
  }

  std::vector<std::string> reference_files_;
  Tokenizer tokenize_ = Tokenizer::mteval_13a;
};

}  // namespace

std::unique_ptr<Command> score_command() { return std::make_unique<ScoreCommand>(); }

}  // namespace deepnet::tools
