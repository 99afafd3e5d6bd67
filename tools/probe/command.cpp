#include "tools/probe/run.hpp"

#include "tools/config/command.hpp"
#include "tools/data/batch_file.hpp"
#include "tools/io/progress.hpp"
#include "tools/probe/default_batch.hpp"
#include "tools/store/outputs.hpp"

namespace deepnet::tools {
namespace {

class ProbeCommand final : public Command {
  About about() const override {
    return {"probe", "One forward and backward pass: gradients and activations, layer by layer",
            "deepnet probe --scheme postnorm,prenorm,deepnorm --layers 500 --precision f64",
            "RUN scheme layers dim precision corpus batch all csv json"};
  }
  Settings settings() override {
    const Settings own{
        {"batch", &batch_,
         R"(A JSON file, {"source": [[ids]], "target": [[ids]]} with eos, or {"tokens": [[ids]]} as they are)"},
        {"batch-size", &batch_size_,
         "Pairs to run if there is no --batch; by default 8, or 64 for a trained run"},
        {"save-gradients", &request_.gradients_file, "Write the gradients to this safetensors file"},
        {"save-logits", &request_.logits_file,
         "Write the logits, [tokens, vocabulary], to this safetensors file"},
        {"precision", choice(request_.precision, kPrecisions),
         "The type of the numbers, f32 or f64; or bf16 or i16, for products as in train"},
        {"label-smoothing", &request_.label_smoothing, "Label smoothing, as PyTorch defines it"},
        {"skip-blocks", &skip_blocks_,
         "Cut each stack into this many blocks, and find the loss without each; by default 5 for a RUN"},
        {"show-tokens", &request_.show_tokens,
         "Also follow the first sentence's tokens: their cosines, their attention, and in the JSON their "
         "places in a plane"},
        {"all", &all_, "Show every layer, not a sample of a deep stack"},
        {"csv", &csv_, "Print CSV"},
        overwrite_switch(overwrite_),
        json_switch()};
    Settings model = source_.settings();
    std::ranges::find(model, "scheme", &Setting::name)->help =
        "The residual scheme; or several to compare, with commas between them, or all";
    return concat({model, corpus_.settings("corpus"), own, request_.engine.settings(),
                   without(toy_.settings(), {"length-warmup", "repetitive-games"})});
  }

  Batch choose_batch(const Flags& flags) {
    ModelConfig& model = source_.config;
    if (!batch_.empty()) {
      request_.batch_name = "the batch " + Path(batch_).filename().string();
      const std::optional<std::string> given = flags.document(batch_);
      Batch batch = given ? batch_from(parse_json(*given, batch_), batch_, model) : read_batch(batch_, model);
      const ForeignOrigin* origin = source_.origin();
      require(origin == nullptr || batch.verbatim || model.decoder_layers == 0 ||
                  origin->generation_setting("bos_token_id") == kBos,
              R"({} must be {{"tokens": [[ids]]}}, since this model does not start a sentence with id {})",
              batch_, kBos);
      return batch;
    }
    const bool has_task =
        flags.has("task") || flags.has("symbols") || flags.has("min-length") || flags.has("max-length");
    if (source_.snapshot() != nullptr && source_.is_run()) {
      const Snapshot& snapshot = *source_.snapshot();
      if (const std::optional<OwnPairs> own = snapshot.own_pairs()) {
        request_.batch_name = own->name;
        return first_pairs(own->pairs, batch_size_.value_or(64));
      }
      request_.batch_name = snapshot.config.data.name();
      if (!request_.batch_name.starts_with(kPathNotStored))
        return pairs_from_data(snapshot, batch_size_.value_or(64));
    }
    const bool knows_text = source_.origin() != nullptr ||
                            (source_.snapshot() != nullptr && source_.snapshot()->config.data.text.used());
    if (knows_text || !has_task) {
      const Key key = Key(request_.engine.seed).fold("batch");
      request_.batch_name = knows_text ? "random tokens" : "the reverse task";
      request_.tokens_are_random = knows_text;
      if (!has_task) return random_tokens(model, batch_size_.value_or(8), source_.origin() != nullptr, key);
    }
    RunConfig config;
    config.model = model;
    config.schemes = flags.schemes;
    config.engine = request_.engine;
    config.data.toy = toy_;
    config.data.batch_size = batch_size_.value_or(8);
    config.resolve();
    config.warn_of_unused();
    request_.batch_name = config.data.name();
    const std::unique_ptr<Dataset> data = load_dataset(config.data, config.key("data"));
    if (!source_.stored && !flags.has("vocab-size")) model.vocab_size = data->vocabulary.size();
    DataPosition start;
    Batch batch;
    data->next(start, batch);
    return batch;
  }

  void check_outputs(const Flags& flags) const {
    Outputs outputs = Outputs::with_flag(flags.said("overwrite"));
    for (const std::string& input : {batch_, corpus_.file, corpus_.targets}) outputs.reads(input);
    for (const Path& input : source_.inputs()) outputs.reads(input);
    outputs.writes(request_.gradients_file, FileKind::gradients);
    outputs.writes(request_.logits_file, FileKind::logits);
  }

  ProbeReport measure(const Flags& flags, Caller& caller) {
    require_within("batch-size", batch_size_.value_or(1), 1, 100'000);
    require_within("label-smoothing", request_.label_smoothing, 0.0, 1.0);
    require_within("skip-blocks", skip_blocks_.value_or(0), 0);
    request_.engine.validate();

    Progress progress(caller);
    progress.stage("preparing the model");
    request_.on_stage = progress.on_stage();
    source_.or_diverged = true;
    source_.open(flags);
    if (!flags.has("dropout")) source_.config.dropout = 0;
    if (!batch_.empty()) flags.refuse({"batch-size"}, "--batch gives the pairs");
    if (!batch_.empty() || source_.is_run())
      flags.refuse({"task", "symbols", "min-length", "max-length"}, "the pairs come from --batch or the run");
    check_outputs(flags);
    if (corpus_.file.empty()) {
      for (const Setting& setting : corpus_.settings("corpus"))
        flags.refuse({setting.name.c_str()}, "it is for --corpus");
      request_.batch = choose_batch(flags);
    } else {
      flags.refuse({"batch", "batch-size", "task", "symbols", "min-length", "max-length"},
                   "--corpus gives the texts");
      flags.refuse({"show-tokens", "save-logits"}, "it is for one --batch");
      request_.batch_name = Path(corpus_.file).filename().string();
    }
    if (request_.tokens_are_random) {
      require<UsageError>(
          skip_blocks_.value_or(0) == 0,
          "random tokens cannot show which layers this model needs; give real text as --corpus");
      warn("without --corpus or --batch the tokens are random, so there is no lens and no layer is skipped");
    }
    request_.skip_blocks = skip_blocks_.value_or(source_.is_run() && !request_.tokens_are_random ? 5 : 0);
    const Transformer model = source_.model(flags);
    const TextModel reader = source_.text_model(model);
    std::optional<ScoredCorpus> corpus;
    if (!corpus_.file.empty()) request_.corpus = &corpus.emplace(corpus_, flags, reader);
    ProbeReport report;
    with_threads(static_cast<int>(request_.engine.threads),
                 [&] { report = run_probe(model, source_, request_); });
    return report;
  }

  /// Each of several schemes gets a command of its own, without the options that are for the others.
  std::vector<ProbeReport> measure_each(const Flags& flags, Caller& caller) {
    const std::vector<Scheme> schemes = flags.schemes.list(source_.config.scheme);
    if (schemes.size() == 1) return {measure(flags, caller)};
    flags.refuse({"save-gradients", "save-logits"}, "it is for one scheme");
    validate_for(source_.config, schemes);
    std::vector<ProbeReport> reports;
    for (const Scheme& scheme : schemes) {
      Flags own = flags;
      own.set("scheme", {scheme.name});
      for (const auto& [option, value] : source_.config.scheme_options()) {
        if (!scheme.takes(option)) own.erase(option);
      }
      ProbeCommand one;
      own.apply(one.settings());
      reports.push_back(one.measure(own, caller));
    }
    return reports;
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    require<UsageError>(!(csv_ && wants_json()), "csv and json exclude each other");
    if (csv_) flags.refuse({"show-tokens"}, "the CSV has a row for each layer");
    const std::vector<ProbeReport> reports = measure_each(flags, caller);
    Json each;
    bool finite = true;
    for (const ProbeReport& report : reports) {
      each.push_back(to_json(report));
      finite = finite && std::isfinite(report.result.loss + report.result.grad_norm);
    }
    return {each.size() == 1 ? std::move(each.front())
                             : Json{{"kind", "probes"}, {"format_version", 1}, {"probes", std::move(each)}},
            csv_ ? probe_csv(reports) : probe_text(reports, all_), Outcome::faulted_unless(finite)};
  }

  ModelSource source_;
  CorpusConfig corpus_;
  ToyConfig toy_;
  ProbeRequest request_;
  std::string batch_;
  std::optional<Index> batch_size_, skip_blocks_;
  bool all_ = false, csv_ = false, overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> probe_command() { return std::make_unique<ProbeCommand>(); }

}  // namespace deepnet::tools
