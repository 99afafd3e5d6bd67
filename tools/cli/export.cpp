#include "tools/cli/command.hpp"
#include "tools/io/json.hpp"
#include "tools/io/outputs.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {
namespace {

class ExportCommand final : public Command {
  About about() const override {
    return {"export", "Write a run's weights as safetensors under torchscale's names",
            "deepnet export runs/deep deep.safetensors"};
  }
  Settings settings() override {
    return {{"RUN", &run_, "A run folder or a snapshot"},
            {"FILE", &file_, "The file to write"},
            {"snapshot", choice(snapshot_, kKept),
             "last, best or average; by default the one that validated best"},
            {"vocabulary", &vocabulary_,
             "Also write the SentencePiece model, or a toy task's words, to this file"},
            overwrite_switch(overwrite_),
            json_switch(json_)};
  }

  int run(const Flags& /*flags*/) override {
    require<UsageError>(!file_.empty(), "export needs a RUN and a FILE");
    const Path from = find_snapshot(run_, snapshot_);
    const Snapshot snapshot(from);
    Outputs outputs = Outputs::with_flag(overwrite_);
    for (const Path& input : {Path(run_), from}) outputs.reads(input);
    outputs.writes(file_, FileKind::exported_weights);
    outputs.writes(vocabulary_, FileKind::vocabulary, snapshot.vocabulary.stored());
    const Transformer model(snapshot.config.model);
    export_weights(file_,
                   {snapshot.config, snapshot.vocabulary, model, weights_in<float>(snapshot.file, model)});
    if (!vocabulary_.empty()) write_file(vocabulary_, snapshot.vocabulary.stored());
    print((json_ ? to_text({{"file", file_}, {"from", from.string()}})
                 : fmt::format("wrote {} from {}", file_, from.string())) +
          "\n");
    return kDone;
  }

  std::string run_, file_, vocabulary_;
  std::optional<Kept> snapshot_;
  bool overwrite_ = false, json_ = false;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace deepnet::tools
