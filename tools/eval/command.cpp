#include "tools/eval/evaluation.hpp"

#include "tools/interop/model_source.hpp"
#include "tools/io/progress.hpp"

namespace deepnet::tools {
namespace {

class EvalCommand final : public Command {
  About about() const override {
    return {"eval", "The loss, the perplexity and the bits per byte of a model on a corpus",
            "deepnet eval openai-community/gpt2 valid.txt --skip-layers 5,6",
            "RUN CORPUS skip-layers max-positions stride targets precision json"};
  }
  Settings settings() override {
    // The layers are skipped as the model runs, which every scheme allows.
    return concat({without(source_.stored_settings(), {"skip-layers"}), config_.settings(), {json_switch()}});
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    require<UsageError>(!config_.corpus.file.empty(), "eval needs a RUN and a CORPUS");
    require<UsageError>(config_.skipped.empty() || !source_.layers.changes(),
                        "skip-layers and keep-layers exclude each other");
    config_.engine.validate();
    std::optional<Progress> progress(std::in_place, caller);
    progress->stage("loading the model");
    source_.open(flags);
    const Transformer model = source_.model(flags);
    const Weights<float> weights = source_.load(model, config_.engine);
    progress.reset();
    return evaluate_corpus(source_.text_model(model), weights, config_, flags, caller);
  }

  ModelSource source_;
  EvalConfig config_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace deepnet::tools
