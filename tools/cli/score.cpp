#include "tools/cli/command.hpp"
#include "tools/io/json.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"
#include "tools/train/scores.hpp"

namespace deepnet::tools {
namespace {

class ScoreCommand final : public Command {
  About about() const override {
    return {"score", "Score the translations on standard input: BLEU, chrF and exact match",
            "deepnet translate runs/de-en < test.de | deepnet score --ref test.en"};
  }
  Settings settings() override {
    return {{"ref", &reference_, "The reference translations, line for line"},
            {"tokenize", &tokenize_, "For BLEU: 13a, or none for text that is already tokenised"},
            json_switch(json_)};
  }

  int run(const Flags& /*flags*/) override {
    require<UsageError>(!reference_.empty(), "score needs --ref FILE");
    require_one_of("tokenize", tokenize_, {"13a", "none"});
    std::vector<std::string> references = read_lines(LineReader(Path(reference_)));
    std::vector<std::string> hypotheses = read_lines(LineReader(File::standard_input()));
    const std::size_t shared = std::min(references.size(), hypotheses.size());
    std::vector<std::string>& longer = references.size() > shared ? references : hypotheses;
    require(std::ranges::all_of(std::span(longer).subspan(shared), is_blank),
            "standard input has {} lines but {} has {}; they must align line for line", hypotheses.size(),
            reference_, references.size());
    longer.resize(shared);
    require(!references.empty(), "{} is empty", reference_);
    const Scores s = score(hypotheses, references, tokenize_);
    if (json_) {
      fmt::print("{}\n", to_text({{"bleu", s.bleu},
                                  {"chrf", s.chrf},
                                  {"exact_match", s.exact_match},
                                  {"lines", references.size()},
                                  {"precisions", s.precisions},
                                  {"brevity_penalty", s.brevity_penalty},
                                  {"signature", bleu_signature(tokenize_)},
                                  {"chrf_signature", kChrfSignature}}));
      return kDone;
    }
    fmt::print("BLEU|{} = {:.2f} {:.1f}/{:.1f}/{:.1f}/{:.1f} (BP = {:.3f} hyp_len = {} ref_len = {})\n",
               bleu_signature(tokenize_), s.bleu, s.precisions[0], s.precisions[1], s.precisions[2],
               s.precisions[3], s.brevity_penalty, s.hypothesis_words, s.reference_words);
    fmt::print("chrF2|{} = {:.2f}\nexact match = {:.4f}\n", kChrfSignature, s.chrf, s.exact_match);
    return kDone;
  }

  std::string reference_, tokenize_ = "13a";
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> score_command() { return std::make_unique<ScoreCommand>(); }

}  // namespace deepnet::tools
