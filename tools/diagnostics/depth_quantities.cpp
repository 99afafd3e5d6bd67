#include "tools/diagnostics/depth_quantities.hpp"

#include "tools/diagnostics/model_update.hpp"
#include "tools/diagnostics/recorder.hpp"

namespace deepnet::tools {

Batch reversal_batch(Index vocab_size, Index pairs, Index tokens, Key key) {
  require(vocab_size > kFirstWord, "a vocabulary of {} has no words to make a batch from", vocab_size);
  Draws draws(key);
  Batch batch;
  for (Index pair = 0; pair < pairs; ++pair) {
    std::vector<Token> source(tokens, kEos);
    for (Index i = 0; i + 1 < tokens; ++i)
      source[i] = static_cast<Token>(kFirstWord + draws.below(vocab_size - kFirstWord));
    std::vector<Token> target = source;
    std::reverse(target.begin(), target.end() - 1);
    batch.add(source, target);
  }
  return batch;
}

Measurement measure_at_initialisation(const Transformer& model, const Batch& batch, Key key, Index recompute,
                                      Products products) {
  const Weights<double> weights = model.initial_weights<double>(key);
  const std::vector<TensorInfo>& tensors = model.layout()->tensors();
  Gradients<double> gradients(model.layout());
  Recorder<double> recorder(model);
  recorder.begin(1);
  gradients.sum_over(1, [&](Index, Tape<double>& tape, GradientSink<double>& sink) {
    tape.use(products);
    tape.backward(model.loss<double>({tape, weights, &sink, &recorder.observer(0), {}, recompute}, batch));
  });
  recorder.finish(gradients, nullptr, weights);

  Measurement result;
  for (Index i = 0; i < length(tensors); ++i) {
    if (tensors[i].role == Role::ffn_out) result.fc2_gradients.push_back(gradients.norm(i));
  }
  const ModelConfig& config = model.config();
  result.values["grad_last"] = result.fc2_gradients.back();
  if (config.decoder_layers > 0) result.values["grad_first"] = result.fc2_gradients[config.encoder_layers];
  if (config.encoder_layers > 0) result.values["encoder_grad_first"] = result.fc2_gradients.front();
  const StackPlan& plan = model.plan(model.stacks().back());
  const Figures& last = recorder.layers().back();
  if (plan.final_norm || last.norm_input_rms) {
    result.values["norm_input"] =
        (plan.final_norm ? last.output_rms : last.norm_input_rms.value_or(0)) / plan.alpha;
  }

  Tape<double> tape;
  tape.use(products);
  const Scope<double> inference(tape, Recording::off);
  const View<const double> before = model.features<double>({tape, weights}, batch).value();
  Weights<double> moved(model.layout());
  const auto change_after = [&](OptimizerConfig::Kind kind, double rate, double vector_scale) {
    moved.copy_from(weights);
    Optimizer<double> optimizer(model.layout(),
                                {.kind = kind, .vector_lr_scale = vector_scale, .embedding_lr_scale = 0});
    if (!optimizer.update(moved, gradients, 1, rate)) return std::nan("");
    const Scope<double> scope(tape);
    return rms_difference<double>({before.begin(), before.end()},
                                  model.features<double>({tape, moved}, batch).value()) /
           rate;
  };
  result.values["update_sgd"] = change_after(OptimizerConfig::Kind::sgd, 1e-7, 0);
  result.values["update_sgd_all"] = change_after(OptimizerConfig::Kind::sgd, 1e-7, 1);
  result.values["update_adam"] = change_after(OptimizerConfig::Kind::adam, 1e-9, 0);
  return result;
}

double update_bound(const Transformer& model) {
  // A sublayer with gains v = w = β adds (v² + w²)/α². The encoder's sum reaches the output through each of
  // the decoder's cross-attentions, scaled by v·w/α.
  double bound = 0;
  for (const Stack stack : model.stacks()) {
    const Depth depth{model.config(), stack};
    const StackPlan& plan = model.plan(stack);
    bound *= depth.layers() * plan.beta * plan.beta / plan.alpha;
    bound += depth.sublayers() * 2 * std::pow(plan.beta / plan.alpha, 2);
  }
  return bound;
}

}  // namespace deepnet::tools
