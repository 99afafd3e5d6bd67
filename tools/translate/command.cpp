#include <unistd.h>

#include "models/training/memory_plan.hpp"
#include "tools/config/command.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/progress.hpp"
#include "tools/store/snapshot.hpp"
#include "tools/translate/search_config.hpp"

namespace deepnet::tools {
namespace {

class TranslateCommand final : public Command {
  About about() const override {
    return {"translate", "Translate standard input line for line, or let a language model continue each line",
            "echo '3 0 17 5 9 1 12' | deepnet translate runs/deep --beam 5",
            "RUN beam nbest to temperature snapshot json",
            "; it reads standard input, as in: deepnet translate RUN < FILE"};
  }
  Settings settings() override {
    return concat({{{"RUN", &run_, "A run folder, a snapshot or an export"},
                    snapshot_setting(snapshot_),
                    {"interactive", &interactive_, "Answer each line at once; the default on a terminal"},
                    json_switch()},
                   search_.settings()});
  }

  /// The text to print for a line; with --json, nothing yet.
  std::string take_outputs(Index line, const std::vector<Translation>& outputs) {
    if (wants_json()) {
      Json& list = translations_.emplace_back(Json::array());
      for (const Translation& output : outputs)
        list.push_back({{"text", output.text}, {"score", output.score}});
      return "";
    }
    if (search_.nbest == 1) return outputs.front().text + "\n";
    std::string text;
    for (const Translation& output : outputs)
      text += fmt::format("{}\t{:.4f}\t{}\n", line, output.score, output.text);
    return text;
  }

  void translate_input(TextTranslator& translator) {
    const Index chunk = interactive_ || isatty(STDIN_FILENO) != 0 ? 1 : Translator::kChunkLines;
    const Stopwatch watch;
    LineReader input =
        chunk == 1 ? LineReader::interactive(File::standard_input()) : LineReader(File::standard_input());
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
      std::string text;
      for (const std::vector<Translation>& outputs : translator.translate(lines))
        text += take_outputs(++done, outputs);
      print_data(text);
    }

    const double rate = static_cast<double>(done) / watch.seconds();
    translator.warn_of_unknown_tokens();
    if (wants_json())
      print(to_text({{"translations", translations_}, {"sentences_per_second", rate}}) + "\n");
    if (bad_input) std::rethrow_exception(bad_input);
    if (done >= 100)
      note(fmt::format("{} lines, {} sentences/s", with_commas(done), with_commas(std::llround(rate))));
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    require<UsageError>(!run_.empty(), "translate needs a RUN: a run folder or a snapshot");
    search_.resolve(flags);
    const Path path = find_snapshot(run_, snapshot_);
    Progress progress(caller);
    progress.stage("loading the model");
    const Snapshot snapshot(path);
    const Transformer model = snapshot.config.transformer();
    require_room_for_weights(model);
    with_threads(static_cast<int>(search_.engine.threads), [&] {
      const Weights<float> weights = weights_in<float>(snapshot.file, model);
      TextTranslator translator({snapshot.config, snapshot.vocabulary, model, weights}, search_);
      progress.stage("");
      translate_input(translator);
    });
    return {};
  }

  std::string run_;
  std::optional<SnapshotKind> snapshot_;
  SearchConfig search_;
  bool interactive_ = false;
  Json translations_ = Json::array();
};

}  // namespace

std::unique_ptr<Command> translate_command() { return std::make_unique<TranslateCommand>(); }

}  // namespace deepnet::tools
