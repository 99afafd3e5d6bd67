#include "tools/cli/command.hpp"
#include "tools/io/json.hpp"
#include "tools/train/snapshot.hpp"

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
            {"snapshot", &snapshot_, "last, best or average; by default the one that validated best"},
            {"vocabulary", &vocabulary_,
             "Also write the SentencePiece model, or a toy task's words, to this file"},
            json_switch(json_)};
  }

  int run(const Flags& /*flags*/) override {
    require<UsageError>(!file_.empty(), "export needs a RUN and a FILE");
    const Path from = find_snapshot(run_, snapshot_);
    for (const Path output : {file_, vocabulary_}) {
      for (const char* name : {"last.safetensors", "best.safetensors", "average.safetensors"})
        require_distinct(output, from.parent_path() / name);
      require_distinct(output, from);
    }
    const Snapshot snapshot(from);
    const Transformer model(snapshot.config.model);
    export_weights(file_,
                   {snapshot.config, snapshot.vocabulary, model, load_weights<float>(snapshot.file, model)});
    if (!vocabulary_.empty()) write_file(vocabulary_, snapshot.vocabulary.stored());
    fmt::print("{}\n", json_ ? to_text({{"file", file_}, {"from", from.string()}})
                             : fmt::format("wrote {} from {}", file_, from.string()));
    return kDone;
  }

  std::string run_, file_, snapshot_, vocabulary_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace deepnet::tools
