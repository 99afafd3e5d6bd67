#include "tools/lab/session.hpp"

#include "tools/commands.hpp"
#include "tools/data/scored_corpus.hpp"
#include "tools/io/text.hpp"
#include "tools/probe/reach.hpp"
#include "tools/report/measurements.hpp"
#include "tools/train/command.hpp"
#include "tools/train/run.hpp"
#include "tools/translate/translator.hpp"

namespace deepnet::lab {
namespace {

using namespace tools;

constexpr std::array kCommands{train_command, probe_command, verify_command, plane_command, schemes_command};

std::unique_ptr<Command> command_called(const std::string& name) {
  for (const auto make : kCommands) {
    if (std::unique_ptr<Command> command = make(); command->about().name == name) return command;
  }
  fail<UsageError>("the lab has no command '{:.40}'", name);
}

bool needs_files(const Setting& setting) {
  const std::set<std::string> named{"RUN",         "config", "batch",    "weights", "save-gradients",
                                    "save-logits", "output", "save-dir", "resume",  "tensorboard"};
  return setting.persistence == Persistence::path || setting.group == "Text data" ||
         setting.group == CorpusConfig::kGroup || named.contains(setting.name);
}

/// From an object with the keys of a config file.
Flags flags_for(const Settings& settings, const Json& given) {
  require<UsageError>(given.is_object(), "the flags must be an object, as in {{layers: 50}}");
  Flags flags;
  for (const auto& [key, value] : given.items()) {
    const Setting& setting = find_setting(settings, key);
    require<UsageError>(!needs_files(setting), "{} needs files, and so the program: the lab has none", key);
    std::vector<std::string> words;
    for (const Json& item : value.is_array() ? value : Json::array({value})) {
      require<UsageError>(item.is_primitive() && !item.is_null(),
                          "{} needs a number, a string, true or false", key);
      words.push_back(item.is_string() ? item.get<std::string>() : item.dump());
    }
    flags.set(setting.name, {join(words, ",")});
  }
  return flags;
}

Json describe_lab() {
  Json json{{"measurements", drawn_measurements()}};
  for (const auto make : kCommands) {
    const std::unique_ptr<Command> command = make();
    for (const Setting& setting : command->flags()) {
      if (needs_files(setting)) continue;
      const auto* parsed = std::get_if<Parsed>(&setting.value);
      json["settings"][command->about().name].push_back(
          {{"name", setting.name},
           {"group", setting.group},
           {"help", setting.help},
           {"default", setting.text()},
           {"is_switch", setting.is_switch()},
           {"choices", parsed != nullptr ? parsed->choices : std::vector<std::string>()}});
    }
  }
  return json;
}

}  // namespace

Session::Session(std::function<void(const Json&)> on_event) : on_event_(std::move(on_event)) {
  use_listener(*this);
}

Json Session::answer(const std::string& request) {
  try {
    forget_warnings();
    return {{"result", carry_out(parse_json(request, "the request"))}};
  } catch (const std::exception& error) {
    return {{"error", printable(message_of(error))}};
  }
}

Json Session::carry_out(const Json& request) {
  const std::string action = request.at("do");
  const Json flags = request.value("flags", Json::object());
  if (action == "describe") return describe_lab();
  if (action == "start") return start(flags);
  if (action == "step" || action == "finish" || action == "translate" || action == "reach") {
    require(trainer_ != nullptr, "no run has started");
    if (action == "reach") return reach(flags);
    return action == "step" ? step() : action == "finish" ? finish() : translate(request.at("lines"));
  }
  const std::unique_ptr<Command> command = command_called(action);
  return command->call(flags_for(command->flags(), flags), *this).json;
}

Json Session::start(const Json& flags) {
  // Its folder is in memory, and ends with the worker.
  setup_ = std::make_unique<Setup>(gather_config(flags_for(train_command()->flags(), flags)));
  trainer_ = std::make_unique<Trainer>(*setup_, alone_);
  return {{"model", to_json(describe(*setup_->model))}, {"updates", setup_->config.max_update}};
}

Json Session::step() {
  Json row;
  if (!trainer_->can_step()) return row;
  trainer_->step([&](const StepRecord& record) {
    std::string line;
    append_metrics_row(line, record);
    row = Json::parse(line);
    if (record.layers == nullptr) return;
    for (const LayerStats& layer : record.layers->layers) {
      row["layers"]["grad_norm"].push_back(layer.grad_norm);
      row["layers"]["token_similarity"].push_back(or_null(layer.token_similarity));
    }
  });
  return row;
}

Json Session::finish() {
  const Summary summary = conclude(*setup_, trainer_->end(), trainer_->weights(), ignore_stage);
  return {{"summary", to_json(summary)}, {"verdict", verdict_text(summary)}};
}

Json Session::reach(const Json& flags) const {
  ReachRequest request;
  flags_for(request.settings(), flags).apply(request.settings());
  return measure_reach(setup_->stored(trainer_->weights()), request);
}

Json Session::translate(const std::vector<std::string>& lines) const {
  Translator translator(setup_->stored(trainer_->weights()), "");
  Json outputs = Json::array();
  for (const Translator::Result& result : translator.translate(lines, translator.default_options()))
    outputs.push_back(result.outputs.front().text);
  return outputs;
}

}  // namespace deepnet::lab
