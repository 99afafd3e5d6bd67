#include <unistd.h>

#include "tools/config/command.hpp"
#include "tools/generate/generator.hpp"
#include "tools/interop/model_source.hpp"
#include "tools/io/progress.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

Json json_of(const Text& text) {
  return std::visit([](const auto& some) { return Json(some); }, text);
}

class GenerateCommand final : public Command {
  About about() const override {
    return {"generate", "Let a language model write what follows a prompt",
            "deepnet generate HuggingFaceTB/SmolLM2-135M 'Gradients vanish because' --top-p 0.9",
            "RUN PROMPT max-output temperature top-k top-p seed precision json",
            "; put the prompt in quotes"};
  }
  Settings settings() override {
    return concat(
        {source_.stored_settings(),
         {{"PROMPT", free_text(prompt_),
           "Words, or a list of ids such as [464,3797]; without it, each line of standard input is one"},
          json_switch()},
         config_.settings()});
  }

  Texts prompts(Index vocab_size, bool typing) const {
    if (has_prompt_)
      return texts_in_list(Json::array({is_list_of_ids(prompt_) ? Json::parse(prompt_) : Json(prompt_)}),
                           vocab_size);
    return texts_in_lines(
        typing ? LineReader::interactive(File::standard_input()) : LineReader(File::standard_input()), "",
        vocab_size);
  }

  /// The lines of standard input get one line each.
  std::string line_for(const Text& output) const {
    const auto* words = std::get_if<std::string>(&output);
    if (words == nullptr) return to_text(json_of(output)) + "\n";
    return (!has_prompt_ ? replace_all(replace_all(*words, "\n", "\\n"), "\r", "\\r") : *words) + "\n";
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    require<UsageError>(flags.has("RUN"), "generate needs a RUN");
    config_.validate(flags);
    has_prompt_ = flags.has("PROMPT");
    Progress progress(caller);
    progress.stage("loading the model");
    source_.open(flags);
    const Transformer model = source_.model(flags);
    const Weights<float> weights = source_.load(model, config_.engine);
    Generator generate(source_.text_model(model), weights, config_);
    progress.stage("");

    const bool typing = isatty(STDIN_FILENO) != 0;
    const Texts texts = prompts(model.config().vocab_size, typing);
    Json outputs = Json::array();
    const Stopwatch watch;
    with_threads(static_cast<int>(config_.engine.threads), [&] {
      for (std::vector<Text> chunk; !(chunk = next_chunk(texts, typing ? 1 : 256)).empty();) {
        for (const Text& output : generate(chunk))
          wants_json() ? outputs.push_back(json_of(output)) : print_data(line_for(output));
      }
    });
    if (!wants_json()) return {};
    const Index tokens = generate.tokens_written();
    return {{{"outputs", outputs},
             {"tokens", tokens},
             {"tokens_per_second", static_cast<double>(tokens) / watch.seconds()}}};
  }

  ModelSource source_;
  GenerateConfig config_;
  std::string prompt_;
  bool has_prompt_ = false;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<GenerateCommand>(); }

}  // namespace deepnet::tools
