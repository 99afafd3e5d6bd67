#include "tools/python/commands/model.hpp"

#include "tools/config/model_description.hpp"
#include "tools/eval/evaluation.hpp"
#include "tools/generate/generator.hpp"
#include "tools/io/progress.hpp"
#include "tools/probe/inspect.hpp"
#include "tools/store/outputs.hpp"
#include "tools/translate/search_config.hpp"

namespace deepnet::python {
namespace {

/// For each line, the text and the score of its outputs.
using Translations = std::vector<std::vector<std::pair<std::string, double>>>;

Translations translate(Model& model, Call& call, const std::vector<std::string>& lines,
                       const Keywords& keywords) {
  tools::SearchConfig search;
  const tools::Flags flags = flags_from(keywords, search.settings());
  const nb::gil_scoped_release released;
  const Model::Lock lock(model);
  flags.apply(search.settings());
  search.resolve(flags);
  const std::optional<tools::StoredModel> stored = model.stored();
  require<UsageError>(model.text_model().origin() == nullptr,
                      "this model came from transformers, so use generate");
  if (!stored) fail("only a run's model can translate; this one has no vocabulary of deepnet's");

  Translations all;
  with_threads(static_cast<int>(search.engine.threads), [&] {
    tools::Progress progress(call);
    progress.stage("translating");
    tools::TextTranslator translator(*stored, search,
                                     [&](double done) { progress.stage("translating", done); });
    for (const std::vector<tools::Translation>& outputs : translator.translate(lines)) {
      all.emplace_back();
      for (const tools::Translation& output : outputs) all.back().emplace_back(output.text, output.score);
    }
    translator.warn_of_unknown_tokens();
  });
  return all;
}

/// The flags of `eval`, with the corpus among them.
Reply evaluate(Model& model, Call& call, const Keywords& keywords) {
  tools::EvalConfig config;
  const tools::Flags flags = flags_from(keywords, config.settings());
  const nb::gil_scoped_release released;
  const Model::Lock lock(model);
  flags.apply(config.settings());
  return reply_from(evaluate_corpus(model.text_model(), model.weights(), config, flags, call));
}

/// `prompts` is a list in JSON.
std::vector<tools::Text> generate(Model& model, Call& call, const std::string& prompts,
                                  const Keywords& keywords) {
  tools::GenerateConfig config;
  const tools::Flags flags = flags_from(keywords, config.settings());
  const nb::gil_scoped_release released;
  const Model::Lock lock(model);
  flags.apply(config.settings());
  config.validate(flags);
  const tools::Texts texts =
      tools::texts_in_list(parse_json(prompts, "the prompts"), model.transformer().config().vocab_size);

  std::vector<tools::Text> outputs;
  with_threads(static_cast<int>(config.engine.threads), [&] {
    tools::Progress progress(call);
    tools::Generator generator(model.text_model(), model.weights(), config,
                               [&](double done) { progress.stage("generating", done); });
    for (std::vector<tools::Text> chunk; !(chunk = tools::next_chunk(texts)).empty();)
      std::ranges::move(generator(chunk), std::back_inserter(outputs));
  });
  return outputs;
}

using Arrays = std::vector<NumpyArray>;
using Tokens = std::map<std::string, std::vector<std::pair<Token, std::string>>>;

/// The loss; the layers, with an activation and a gradient for each; and each stack's token ids with their
/// text.
std::tuple<double, std::vector<tools::LayerChoice>, Arrays, Arrays, Tokens> inspect(
    Model& model, Call& call, const tools::Sentence& source, const std::optional<tools::Sentence>& target,
    const std::optional<std::vector<tools::LayerChoice>>& layers, const std::string& language) {
  const Model::Lock lock(model);
  const std::optional<tools::StoredModel> stored =
      model.text_model().origin() == nullptr ? model.stored() : std::nullopt;
  tools::Inspection seen;
  {
    const nb::gil_scoped_release released;
    tools::Progress progress(call);
    progress.stage("running forward and backward");
    with_threads(0, [&] {
      const Batch batch =
          batch_of(model.transformer(), stored ? &*stored : nullptr, source, target, language);
      seen = tools::inspect(model.transformer(), model.weights(), batch, layers);
    });
  }
  Arrays activations;
  Arrays gradients;
  for (const tools::Inspection::Output& output : seen.outputs) {
    activations.push_back(to_numpy<float>({output.activation.data(), output.shape}));
    gradients.push_back(to_numpy<float>({output.gradient.data(), output.shape}));
  }
  Tokens tokens;
  for (const auto& [stack, ids] : seen.tokens) {
    for (const Token id : ids)
      tokens[name_of(stack)].emplace_back(id, stored ? tools::printable(stored->vocabulary.piece(id)) : "");
  }
  return {seen.loss, seen.layers, activations, gradients, tokens};
}

const TensorInfo& tensor_called(const Model& model, const std::string& name) {
  const Layout& layout = *model.transformer().layout();
  try {
    return layout.tensors()[layout.find(name)];
  } catch (const Error& error) {
    throw nb::key_error(tools::printable(error.what()).c_str());
  }
}

std::vector<std::string> tensor_names(const Model& model) {
  std::vector<std::string> names;
  for (const TensorInfo& tensor : model.transformer().layout()->tensors()) names.push_back(tensor.name);
  return names;
}

NumpyArray get_tensor(Model& model, const std::string& name) {
  const Model::Lock lock(model);
  return to_numpy<float>(model.weights()[tensor_called(model, name)]);
}

void set_tensor(Model& model, const std::string& name, nb::handle values) {
  const TensorInfo& tensor = tensor_called(model, name);
  const std::optional<Array<float>> array = from_numpy<float>(values);
  if (!array) throw nb::type_error("weights must be real numbers");
  require<UsageError>(array->shape == tensor.shape, "{} is {}, not {}", name, tensor.shape, array->shape);
  const Model::Lock lock(model);
  std::ranges::copy(array->values, model.weights_to_change()[tensor].begin());
}

void save(Model& model, Call& call, const nb::bytes& name, std::optional<bool> overwrite) {
  const Path path(std::string(name.c_str(), name.size()));
  const nb::gil_scoped_release released;
  const Model::Lock lock(model);
  require<UsageError>(!path.empty() && path.native().find('\0') == std::string::npos,
                      "save needs a file's name");
  tools::Outputs outputs = tools::Outputs::with_flag(overwrite);
  for (const Path& input : model.inputs()) outputs.reads(input);
  outputs.writes(path, tools::FileKind::exported_weights);
  tools::Progress progress(call);
  progress.stage("saving");
  model.file(false).write(path);
}

nb::bytes to_bytes(Model& model) {
  const std::shared_ptr<const File> file = model.in_memory();
  std::string bytes(file->size(), '\0');
  file->read_at(0, bytes.data(), length(bytes));
  return nb::bytes(bytes.data(), bytes.size());
}

/// tokenizer.json and tokenizer_config.json, if the model is from transformers.
std::optional<std::pair<nb::bytes, nb::bytes>> tokenizer_files(const Model& model) {
  const tools::ForeignOrigin* origin = model.text_model().origin();
  if (origin == nullptr) return std::nullopt;
  const auto as_bytes = [](std::string_view text) { return nb::bytes(text.data(), text.size()); };
  return std::pair(as_bytes(origin->bytes("tokenizer.json")),
                   as_bytes(origin->bytes("tokenizer_config.json")));
}

}  // namespace

std::shared_ptr<const File> Model::in_memory() {
  const nb::gil_scoped_release released;
  const Lock lock(*this);
  const auto held = std::make_shared<File>(File::in_memory("the model in memory"));
  file(true).write_to([&](std::string_view bytes) { held->write(bytes); });
  return held;
}

void bind_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("translate", translate, "call"_a, "lines"_a, "keywords"_a)
      .def("evaluate", evaluate, "call"_a, "keywords"_a)
      .def("generate", generate, "call"_a, "prompts"_a, "keywords"_a)
      .def("inspect", inspect, "call"_a, "source"_a, "target"_a.none(), "layers"_a.none(), "language"_a)
      .def("text", [](const Model& model) { return tools::model_text(tools::describe(model.transformer())); })
      .def("tensor_names", tensor_names)
      .def("get_tensor", get_tensor, "name"_a)
      .def("set_tensor", set_tensor, "name"_a, "values"_a)
      .def("save", save, "call"_a, "name"_a, "overwrite"_a.none())
      .def("to_bytes", to_bytes)
      .def("tokenizer_files", tokenizer_files);
  module.def("describe_evaluate", [] { return describe(tools::EvalConfig().settings()); });
  module.def("describe_generate", [] { return describe(tools::GenerateConfig().settings()); });
  module.def("describe_search", [] { return describe(tools::SearchConfig().settings()); });
}

}  // namespace deepnet::python
