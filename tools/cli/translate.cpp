#include <unistd.h>

#include "models/training/memory_plan.hpp"
#include "models/training/profile.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/evaluate/translator.hpp"
#include "tools/io/json.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {
namespace {

class TranslateCommand final : public Command {
  About about() const override {
    return {"translate", "Translate standard input line for line, or let a language model continue each line",
            "echo '3 0 17 5 9 1 12' | deepnet translate runs/deep --beam 5",
            "; it reads standard input, as in: deepnet translate RUN < FILE"};
  }
  Settings settings() override {
    return with_group(
        {{"RUN", &run_, "A run folder, a snapshot or an export"},
         {"snapshot", choice(snapshot_, kKept),
          "last, best or average; by default the one that validated best"},
         {"beam", &beam_, "The beam's width; 1 is greedy"},
         {"lenpen", &length_penalty_, "A hypothesis scores log p / length^this"},
         {"nbest", &nbest_, "Print this many outputs a line, as: line number, score, text, between tabs"},
         {"to", &language_, "The target language of a multilingual model"},
         {"temperature", &temperature_, "Above 0, sample instead of searching"},
         {"max-output", &max_output_, "The most tokens in an output; by default it follows from the input"},
         {"interactive", &interactive_, "Answer each line at once; the default on a terminal"},
         json_switch(json_)},
        "", with_group(without(engine_.settings(), {"recompute"}), "", {precision_setting(precision_)}));
  }

  /// The text to print for a line; with --json, nothing yet.
  std::string take_result(Index line, const Translator::Result& result) {
    if (result.cropped)
      warn(fmt::format("line {} is over the model's limit of tokens, and was cropped", line));
    unknown_tokens_ += result.unknown_tokens;
    if (json_) {
      Json& outputs = translations_.emplace_back(Json::array());
      for (const Translation& output : result.outputs)
        outputs.push_back({{"text", output.text}, {"score", output.score}});
      return "";
    }
    if (nbest_ == 1) return result.outputs.front().text + "\n";
    std::string text;
    for (const Translation& output : result.outputs)
      text += fmt::format("{}\t{:.4f}\t{}\n", line, output.score, output.text);
    return text;
  }

  SearchOptions search_options(const Translator& translator, const Flags& flags) const {
    SearchOptions options = translator.default_options();
    options.beam = beam_;
    options.outputs = nbest_;
    options.length_penalty = length_penalty_;
    options.temperature = temperature_;
    if (flags.has("products")) options.products = engine_.products;
    options.precision = precision_;
    warn_of_slow_precision(precision_, options.products);
    if (max_output_) {
      options.max_length_ratio = 0;
      options.max_length_extra = *max_output_;
    }
    return options;
  }

  void translate_input(const Translator& translator, SearchOptions options) {
    const Index chunk = interactive_ || isatty(STDIN_FILENO) != 0 ? 1 : Translator::kChunkLines;
    const detail::Stopwatch watch;
    LineReader input(File::standard_input());
    std::exception_ptr bad_input;  // thrown once the lines before it have been answered
    Index done = 0;
    for (bool more = true; more && !bad_input;) {
      std::vector<std::string> lines;
      try {
        std::string_view line;
        while (more && length(lines) < chunk) {
          more = input.next(line);
          if (more) lines.emplace_back(line);
        }
      } catch (const Error&) {
        bad_input = std::current_exception();
      }
      options.key = Key(engine_.seed).fold(done);
      std::string text;
      for (const Translator::Result& result : translator.translate(lines, options))
        text += take_result(++done, result);
      print_data(text);
    }

    const double rate = static_cast<double>(done) / watch.seconds();
    if (unknown_tokens_ > 0) warn(fmt::format("{} input tokens are not in the vocabulary", unknown_tokens_));
    if (json_) print(to_text({{"translations", translations_}, {"sentences_per_second", rate}}) + "\n");
    if (bad_input) std::rethrow_exception(bad_input);
    if (done >= 100)
      note(fmt::format("{} lines, {} sentences/s", with_commas(done), with_commas(std::llround(rate))));
  }

  int run(const Flags& flags) override {
    require<UsageError>(!run_.empty(), "translate needs a RUN: a run folder or a snapshot");
    engine_.validate();
    if (flags.has("seed") && temperature_ == 0)
      warn("seed has no effect: only --temperature draws at random");
    if (!flags.has("beam")) beam_ = nbest_;
    require_within("nbest", nbest_, 1, flags.has("beam") ? std::max<Index>(beam_, 1) : 1000);
    require_within("beam", beam_, 1, 1000);
    require_within("lenpen", length_penalty_, -10.0, 10.0);
    require_within("temperature", temperature_, 0.0, 1000.0);
    require_within("max-output", max_output_.value_or(1), 1, kMaxPositions);
    const Path path = find_snapshot(run_, snapshot_);
    Progress progress;
    progress.stage("loading the model");
    const Snapshot snapshot(path);
    require<UsageError>(!max_output_ || snapshot.config.model.decoder_layers > 0,
                        "an encoder-only model writes one token a position, so max-output does not apply");
    const Transformer model(snapshot.config.model);
    detail::require_room_for_weights(model);
    with_threads(static_cast<int>(engine_.threads), [&] {
      const Weights<float> weights = weights_in<float>(snapshot.file, model);
      const Translator translator({snapshot.config, snapshot.vocabulary, model, weights}, language_);
      progress.stage("");
      translate_input(translator, search_options(translator, flags));
    });
    return kDone;
  }

  std::string run_, language_;
  std::optional<Kept> snapshot_;
  Index beam_ = 1, nbest_ = 1;
  double length_penalty_ = 1, temperature_ = 0;
  std::optional<Index> max_output_;
  bool interactive_ = false, json_ = false;
  EngineConfig engine_;
  ProductPrecision precision_ = ProductPrecision::f32;
  Json translations_ = Json::array();
  Index unknown_tokens_ = 0;
};

}  // namespace

std::unique_ptr<Command> translate_command() { return std::make_unique<TranslateCommand>(); }

}  // namespace deepnet::tools
