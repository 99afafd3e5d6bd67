#include "tools/python/commands/call.hpp"

#include <mutex>

#include "models/measure/measurements.hpp"
#include "tools/io/python_helper.hpp"
#include "tools/io/text.hpp"
#include "tools/python/autograd/scheme.hpp"
#include "tools/python/commands/model.hpp"

namespace deepnet::python {
namespace {

/// Keeps the messages for the waiting thread, so that no other needs the GIL to speak, and a notebook shows
/// them under the right cell.
class Mailbox final : public tools::Listener {
 public:
  using Messages = std::vector<std::pair<std::string, std::string>>;  // the kind, and the text

  void note(const std::string& line) override { post("note", line); }
  void warn(const std::string& message) override { post("warning", message); }
  bool can_redraw() const override { return redraws; }
  void redraw(const std::string& line) override { post("progress", line); }

  Messages take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(messages_, {});
  }

  std::atomic<bool> redraws{false};

 private:
  void post(const char* kind, const std::string& text) {
    const std::lock_guard lock(mutex_);
    messages_.emplace_back(kind, text);
  }

  std::mutex mutex_;
  Messages messages_;
};

Mailbox mailbox;

std::string ask_helper(const std::string& request) {
  const nb::gil_scoped_acquire held;
  const auto reply = nb::cast<nb::bytes>(
      nb::module_::import_("deepnet._helper").attr("reply_to")(nb::bytes(request.data(), request.size())));
  return {reply.c_str(), reply.size()};
}

/// "max_update" for --max-update, and "run" for RUN.
std::string keyword_of(const tools::Setting& setting) {
  return tools::lower_case(tools::replace_all(setting.name, "-", "_"));
}

/// A function or a document joins the `flags`, and its name stands for it there.
std::string word_for(nb::handle item, tools::Flags& flags) {
  if (nb::isinstance<nb::bytes>(item)) {
    const auto bytes = nb::borrow<nb::bytes>(item);
    return {bytes.c_str(), bytes.size()};
  }
  const auto [identifier, value] = nb::cast<std::pair<std::string, nb::object>>(item);
  if (nb::isinstance<nb::str>(value)) {
    flags.set_document(identifier, nb::cast<std::string>(value));
    return identifier;
  }
  std::string name = std::string(tools::SchemeTable::kFunctionPrefix) + identifier;
  flags.schemes.add(scheme_of_function(name, nb::cast<nb::callable>(value)));
  return name;
}

Reply run_command(Call& call, const std::string& name, const Keywords& keywords) {
  const std::unique_ptr<tools::Command> command = find_command(name);
  const tools::Flags flags = flags_from(keywords, command->flags());
  const nb::gil_scoped_release released;
  return reply_from(command->call(flags, call));
}

/// Each command's summary, example and settings.
auto describe_commands() {
  std::map<std::string, std::tuple<std::string, std::string, Described>> commands;
  for (const auto& command : tools::all_commands()) {
    const tools::Command::About about = command->about();
    commands[about.name] = {about.summary, about.example, describe(command->flags())};
  }
  return commands;
}

/// Each measurement's name and meaning, and whether layers.csv, sublayers.csv and probe have it.
auto describe_measurements() {
  std::vector<std::tuple<std::string, std::string, bool, bool, bool>> rows;
  rows.reserve(kLayerColumns.size());
  for (const LayerColumn& column : kLayerColumns)
    rows.emplace_back(column.name, column.meaning, column.has(LayerColumn::kLog), column.sublayer_log > 0,
                      column.has(LayerColumn::kProbe));
  return rows;
}

}  // namespace

tools::Flags flags_from(const Keywords& keywords, const tools::Settings& all) {
  const tools::Settings settings = typed_only(all);
  std::vector<std::string> known;
  for (const tools::Setting& setting : settings) known.push_back(keyword_of(setting));
  tools::Flags flags;
  flags.from_python = true;
  std::vector<Scheme> of_models;
  for (const auto& [keyword, items] : keywords) {
    const auto found = std::ranges::find(known, keyword);
    require<UsageError>(found != known.end(), "unknown argument '{:.60}'{}", keyword,
                        suggestion(keyword, known));
    const tools::Setting& setting = settings[found - known.begin()];
    if (items.size() == 1 && nb::isinstance<Model>(items.front())) {
      Model& model = nb::cast<Model&>(items.front());
      flags.set_model(setting.name, model.in_memory());
      of_models.push_back(model.transformer().scheme());
      continue;
    }
    std::vector<std::string> words;
    for (const nb::object& item : items) {
      const std::string& word = words.emplace_back(word_for(item, flags));
      require<UsageError>(word.find('\0') == std::string::npos, "{} holds a null character", keyword);
    }
    flags.set(setting.name, setting.is_list() ? words : std::vector{tools::join(words, ",")});
  }
  for (Scheme& scheme : of_models)
    flags.schemes.add(std::move(scheme));  // after the call's own, which go first
  return flags;
}

Reply reply_from(const tools::Outcome& outcome) {
  if (outcome.kind == tools::Outcome::Kind::interrupted) tools::note(outcome.text);
  return {to_text(outcome.json), tools::printable(outcome.text)};
}

Described describe(const tools::Settings& settings) {
  Described rows;
  for (const tools::Setting& setting : typed_only(settings)) {
    rows.emplace_back(setting.name, keyword_of(setting), setting.type_name(), setting.text(), setting.help,
                      setting.group);
  }
  return rows;
}

std::unique_ptr<tools::Command> find_command(const std::string& name) {
  for (std::unique_ptr<tools::Command>& command : tools::all_commands()) {
    if (command->about().name == name) return std::move(command);
  }
  fail<UsageError>("unknown command '{}'", name);
}

void bind_calls(nb::module_& module) {
  tools::use_listener(mailbox);
  tools::use_python_helper(ask_helper);
  nb::class_<Call>(module, "Call").def(nb::init<>()).def("stop", &Call::stop);
  module.def("run_command", run_command, "call"_a, "name"_a, "keywords"_a);
  module.def("describe_commands", describe_commands);
  module.def("describe_measurements", describe_measurements);
  module.def("take_messages", [] { return mailbox.take(); });
  module.def(
      "let_redraw", [](bool allowed) { mailbox.redraws = allowed; }, "allowed"_a);
}

}  // namespace deepnet::python
