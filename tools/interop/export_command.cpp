#include "tools/interop/export.hpp"

#include "models/transformer/untie.hpp"
#include "tools/config/command.hpp"
#include "tools/store/outputs.hpp"
#include "tools/store/snapshot.hpp"
#include "tools/translate/search_config.hpp"

namespace deepnet::tools {
namespace {

enum class Format { torchscale, transformers };
const Names<Format> kFormats{"torchscale", "transformers"};

bool is_directly_in(const Path& file, const Path& folder) {
  const auto resolved = [](const Path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  return resolved(file) == resolved(folder / file.filename());
}

class ExportCommand final : public Command {
  About about() const override {
    return {"export",
            "Write a run's model as a folder for transformers, or its weights as one safetensors file",
            "deepnet export runs/deep deep --format transformers"};
  }
  Settings settings() override {
    return {{"RUN", &run_, "A run folder or a snapshot"},
            {"FILE", &file_, "The file to write, or for transformers the folder"},
            {"format", choice(format_, kFormats),
             "torchscale for one file of weights, or transformers for a folder with a Marian or a Llama and "
             "its tokenizer"},
            snapshot_setting(snapshot_),
            {"untie", &untie_,
             "Write so many of a looped model's loops as layers of their own, to train on with --weights"},
            {"vocabulary", &vocabulary_,
             "Also write the SentencePiece model, or a toy task's words, to this file"},
            overwrite_switch(overwrite_),
            json_switch()};
  }

  Outcome run(const Flags& flags, Caller& /*caller*/) override {
    require<UsageError>(!file_.empty(), "export needs a RUN and a FILE");
    const Path from = find_snapshot(run_, snapshot_);
    const Snapshot snapshot(from);
    const std::string vocabulary = snapshot.vocabulary.to_share();
    const bool vocabulary_is_inside =
        format_ == Format::transformers && !vocabulary_.empty() && is_directly_in(vocabulary_, file_);
    Outputs outputs = Outputs::with_flag(flags.said("overwrite"));
    for (const Path& input : {Path(run_), from}) outputs.reads(input);
    if (format_ == Format::torchscale) outputs.writes(file_, FileKind::exported_weights);
    if (!vocabulary_is_inside) outputs.writes(vocabulary_, FileKind::vocabulary, vocabulary);

    RunConfig config = snapshot.config;
    Transformer model = config.transformer();
    Weights<float> weights = weights_in<float>(snapshot.file, model);
    if (untie_) {
      UntiedModel untied = untie(model, weights, *untie_);
      model = untied.model;
      weights = std::move(untied.weights);
      config.model = model.config();
    }
    const StoredModel stored{config, snapshot.vocabulary, model, weights};
    Json result{{"file", file_}, {"from", from.string()}};
    std::string text = one_line(fmt::format("wrote {} from {}", file_, from.string()));

    if (format_ == Format::transformers) {
      const std::string architecture = export_to_transformers(
          file_, stored, outputs, vocabulary_is_inside ? Path(vocabulary_).filename() : "");
      result["architecture"] = architecture;
      text += ", as a " + architecture;
    } else {
      ModelFile::to_export(stored).write(file_);
    }
    if (!vocabulary_.empty() && !vocabulary_is_inside) write_file(vocabulary_, vocabulary);
    return {result, text + "\n"};
  }

  std::string run_, file_, vocabulary_;
  Format format_ = Format::torchscale;
  std::optional<SnapshotKind> snapshot_;
  std::optional<Index> untie_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace deepnet::tools
