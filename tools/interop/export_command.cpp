#include "tools/interop/export.hpp"

#include "tools/config/command.hpp"
#include "tools/interop/model_source.hpp"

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
            "Write a model as a folder for transformers, or as one safetensors file, with all its layers or "
            "others",
            "deepnet export runs/deep deep --format transformers"};
  }
  Settings settings() override {
    return concat(
        {source_.stored_settings(),
         {{"FILE", &file_, "The file to write, or for transformers the folder"},
          {"format", choice(format_, kFormats),
           "torchscale for one file of weights; or transformers for a folder with the tokenizer, and a "
           "Marian, "
           "a Llama or the family that the model came from"},
          {"untie", &untie_,
           "Write so many of a looped model's loops as layers of their own, to train on with --weights"},
          {"vocabulary", &vocabulary_,
           "Also write the SentencePiece model, or a toy task's words, to this file"},
          overwrite_switch(overwrite_),
          json_switch()}});
  }

  Outcome run(const Flags& flags, Caller& /*caller*/) override {
    require<UsageError>(!file_.empty(), "export needs a RUN and a FILE");
    source_.open(flags);
    const StoredWeights& from = source_.stored.value();
    const bool has_own_words = from.snapshot && from.origin() == nullptr;
    if (!has_own_words) flags.refuse({"vocabulary"}, "this model has no vocabulary of deepnet's");
    const std::string vocabulary = has_own_words ? from.snapshot->vocabulary.to_share() : "";
    const bool vocabulary_is_inside =
        format_ == Format::transformers && !vocabulary_.empty() && is_directly_in(vocabulary_, file_);
    Outputs outputs = Outputs::with_flag(flags.said("overwrite"));
    for (const Path& input : from.own_files()) outputs.reads(input);
    if (format_ == Format::torchscale) outputs.writes(file_, FileKind::exported_weights);
    if (!vocabulary_is_inside) outputs.writes(vocabulary_, FileKind::vocabulary, vocabulary);

    const Transformer model = source_.model(flags);
    Rearranged exported{model, source_.load(model, {})};
    if (untie_) exported = untie(model, exported.weights, *untie_);
    const std::string architecture =
        write(from, exported, outputs, vocabulary_is_inside ? Path(vocabulary_).filename() : "");
    if (!vocabulary_.empty() && !vocabulary_is_inside) write_file(vocabulary_, vocabulary);

    Json result{{"file", file_}, {"from", from.name()}};
    if (!architecture.empty()) result["architecture"] = architecture;
    return {result, one_line(fmt::format("wrote {} from {}{}", file_, from.name(),
                                         architecture.empty() ? "" : ", as a " + architecture)) +
                        "\n"};
  }

  /// Returns the class that it has in transformers, if that is its format.
  std::string write(const StoredWeights& from, const Rearranged& exported, Outputs& outputs,
                    const std::string& vocabulary_file) const {
    const auto& [model, weights] = exported;
    if (format_ == Format::transformers && from.origin() != nullptr)
      return export_to_transformers(file_, model, weights, *from.origin(), outputs);
    if (!from.snapshot) {
      require<UsageError>(
          format_ == Format::torchscale,
          "this model cannot be written for transformers: it has no vocabulary, since it was never trained");
      ModelFile::to_export(model, weights, from.origin()).write(file_);
      return "";
    }
    RunConfig config = from.snapshot->config;
    config.model = model.config();
    config.scheme_fingerprint = model.fingerprint();
    const StoredModel stored{config, from.snapshot->vocabulary, model, weights};
    if (format_ == Format::transformers)
      return export_to_transformers(file_, stored, outputs, vocabulary_file);
    ModelFile::to_export(stored).write(file_);
    return "";
  }

  ModelSource source_;
  std::string file_, vocabulary_;
  Format format_ = Format::torchscale;
  std::optional<Index> untie_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace deepnet::tools
