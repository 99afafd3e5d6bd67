// The Table of the kernels in the namespace that includes this: an instruction set's, or the slow twins'.

template <Real T>
constexpr Table<T> table(Multiplier<T> multiplier) {
  return {multiplier,
          attend<T>,
          attend_backward<T>,
          attend_cached<T>,
          sum<T>,
          norm<T>,
          norm_backward<T>,
          add_column_sums<T>,
          scale_columns<T>,
          relu_backward<T>,
          gelu<T>,
          gelu_backward<T>,
          gelu_tanh<T>,
          gelu_tanh_backward<T>,
          swiglu<T>,
          swiglu_backward<T>,
          rotate<T>,
          mix<T>,
          mix_backward<T>,
          mix_weight_gradient<T>,
          sinkhorn<T>,
          sinkhorn_backward<T>,
          mix_depth<T>,
          mix_depth_backward<T>,
          log_sum_exp<T>,
          exponentiate_logits<T>,
          scale_and_shift<T>,
          dot<T>,
          update<T>};
}
