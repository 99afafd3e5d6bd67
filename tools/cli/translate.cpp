#include <unistd.h>

#include "tools/cli/command.hpp"
#include "tools/io/json.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"
#include "tools/train/evaluation.hpp"
#include "tools/train/profile.hpp"
#include "tools/train/translator.hpp"

namespace deepnet::tools {
namespace {

class TranslateCommand final : public Command {
  About about() const override {
    return {"translate", "Translate standard input line for line, or let a language model continue each line",
            "echo '3 0 17 5 9 1 12' | deepnet translate runs/deep --beam 5"};
  }
  Settings settings() override {
    return with_group(
        {{"RUN", &run_, "A run folder, a snapshot or an export"},
         {"snapshot", &snapshot_, "last, best or average; by default the one that validated best"},
         {"beam", &beam_, "The beam's width; 1 is greedy"},
         {"lenpen", &length_penalty_, "A hypothesis scores log p / length^this"},
         {"nbest", &nbest_, "Print this many outputs a line, as: line number, score, text, between tabs"},
         {"to", &language_, "The target language of a multilingual model"},
         {"temperature", &temperature_, "Above 0, sample instead of searching"},
         {"max-output", &max_output_, "The most tokens in an output; by default it follows from the input"},
         {"interactive", &interactive_, "Answer each line at once; the default on a terminal"},
         json_switch(json_)},
        "", without(engine_.settings(), {"recompute"}));
  }

  void print(Index line, const Translator::Result& result) {
    if (result.cropped)
      fmt::print(stderr, "warning: line {} is over the model's limit of tokens, and was cropped\n", line);
    unknown_tokens_ += result.unknown_tokens;
    const auto shown = std::span(result.outputs).first(std::min(nbest_, length(result.outputs)));
    if (json_) {
      Json& outputs = translations_.emplace_back(Json::array());
      for (const Translation& output : shown)
        outputs.push_back({{"text", output.text}, {"score", output.score}});
    } else if (nbest_ == 1) {
      fmt::print("{}\n", shown.front().text);
    } else {
      for (const Translation& output : shown) fmt::print("{}\t{:.4f}\t{}\n", line, output.score, output.text);
    }
  }

  void translate_input(const Snapshot& snapshot) {
    const Translator translator(snapshot, language_);
    SearchOptions options = default_search(snapshot.config);
    options.beam = beam_;
    options.outputs = nbest_;
    options.products = engine_.chosen_products();
    options.length_penalty = length_penalty_;
    options.temperature = temperature_;
    if (max_output_) {
      options.max_length_ratio = 0;
      options.max_length_extra = *max_output_;
    }

    const Index chunk = interactive_ || isatty(STDIN_FILENO) != 0 ? 1 : 4096;
    const Stopwatch watch;
    LineReader input(File::standard_input());
    Index done = 0;
    for (bool more = true; more;) {
      std::vector<std::string> lines;
      for (std::string_view line; length(lines) < chunk && (more = input.next(line));)
        lines.emplace_back(line);
      options.key = Key(engine_.seed).fold(done);
      for (const Translator::Result& result : translator.translate(lines, options)) print(++done, result);
      std::fflush(stdout);
    }

    const double rate = static_cast<double>(done) / watch.seconds();
    if (unknown_tokens_ > 0)
      fmt::print(stderr, "warning: {} input tokens are not in the vocabulary\n", unknown_tokens_);
    if (json_) fmt::print("{}\n", to_text({{"translations", translations_}, {"sentences_per_second", rate}}));
    if (done >= 100)
      fmt::print(stderr, "{} lines, {} sentences/s\n", with_commas(done), with_commas(std::llround(rate)));
  }

  int run(const Flags& flags) override {
    require<UsageError>(!run_.empty(), "translate needs a RUN: a run folder or a snapshot");
    engine_.validate();
    if (!flags.has("beam")) beam_ = nbest_;
    require_within("nbest", nbest_, 1, flags.has("beam") ? std::max<Index>(beam_, 1) : 1000);
    require_within("beam", beam_, 1, 1000);
    require_within("lenpen", length_penalty_, -10.0, 10.0);
    require_within("temperature", temperature_, 0.0, 1000.0);
    require_within("max-output", max_output_.value_or(1), 1, kMaxPositions);
    with_threads(static_cast<int>(engine_.threads),
                 [&] { translate_input(Snapshot(find_snapshot(run_, snapshot_))); });
    return kDone;
  }

  std::string run_, snapshot_, language_;
  Index beam_ = 1, nbest_ = 1;
  double length_penalty_ = 1, temperature_ = 0;
  std::optional<Index> max_output_;
  bool interactive_ = false, json_ = false;
  EngineConfig engine_;
  Json translations_ = Json::array();
  Index unknown_tokens_ = 0;
};

}  // namespace

std::unique_ptr<Command> translate_command() { return std::make_unique<TranslateCommand>(); }

}  // namespace deepnet::tools
