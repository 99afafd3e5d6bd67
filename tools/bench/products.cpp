// Measures the cores' FMA peak, and the tile kernel, OpenBLAS, bfloat16 and 16-bit integers at the models'
// shapes, on every core at once. With --peak, prints only the peak in GFLOP/s.

#include <cstdio>
#include <functional>

#include "engine/tape.hpp"
#include "engine/threads.hpp"
#include "models/training/profile.hpp"
#include "ops/kernels/multiply.hpp"

namespace deepnet::tools {
namespace {

/// The best GFLOP/s of a few short trials, in each of which every thread repeats `work` for a while.
double best_rate(const std::function<double(Index)>& work) {
  double best = 0;
  for (int trial = 0; trial < 5; ++trial) {
    std::vector<double> operations(thread_count());
    const Stopwatch watch;
    parallel_for(thread_count(), [&](Index thread) {
      while (watch.seconds() < 0.03) operations[thread] += work(thread);
    });
    double total = 0;
    for (const double count : operations) total += count;
    best = std::max(best, total / watch.seconds() / 1e9);
  }
  return best;
}

/// The three products of a linear layer: y = x Wᵀ, dx = dy W and dW = dyᵀ x.
void compare(Index tokens, Index in, Index out) {
  using kernels::matrix;
  const Index size = tokens * in + out * in + tokens * out;
  Tape<float> tape;  // for memory that is aligned as a step's is
  float* memory = tape.scratch(size * thread_count()).data();
  fmt::print("{:>6} {:>5} {:>5}", tokens, in, out);
  for (const auto kernel : {kernels::fastest<float>().multiplier.product, kernels::multiply_with_blas<float>,
                            kernels::tiles<float>(ProductPrecision::bf16).product,
                            kernels::tiles<float>(ProductPrecision::i16).product}) {
    fmt::print("  ");
    for (int form = 0; form < 3; ++form) {
      std::fill_n(memory, size * thread_count(), 0.01F);
      fmt::print(" {:>4.0f}", best_rate([&](Index thread) {
                   const auto x = matrix(memory + thread * size, tokens, in);
                   const auto w = matrix(x.data + tokens * in, out, in);
                   const auto y = matrix(w.data + out * in, tokens, out);
                   const std::array<kernels::Product<float>, 3> forms{
                       {{y, x, w.transposed()}, {x, y, w}, {w, y.transposed(), x}}};
                   kernel(forms[form]);
                   return 2.0 * static_cast<double>(tokens * in * out);
                 }));
    }
  }
  fmt::print("  {}\n",
             kernels::chosen({}, tokens, out, in).products == Products::blas ? "OpenBLAS" : "tiles");
}

void measure(bool peak_only) {
  const double peak = best_rate([](Index) { return kernels::targets().front().spin_multiply_adds(10'000); });
  if (peak_only) return fmt::print("{:.1f}\n", peak);
  fmt::print("{}\n{} on {} threads: the FMA peak is {:.0f} GFLOP/s\n", kernels::blas_description(),
             kernels::targets().front().name, thread_count(), peak);
  fmt::print("tokens    in   out {:>16} {:>16} {:>16} {:>16}  chosen in f32\n", "tiles: y, dx, dW",
             "OpenBLAS", "bf16", "i16");
  for (const auto [tokens, in, out] : std::vector<std::array<Index, 3>>{{16, 32, 16},
                                                                        {128, 64, 64},
                                                                        {128, 64, 192},
                                                                        {256, 128, 64},
                                                                        {512, 128, 384},
                                                                        {256, 128, 8000},
                                                                        {512, 256, 256},
                                                                        {512, 512, 512},
                                                                        {512, 512, 2048},
                                                                        {512, 2048, 512},
                                                                        {1024, 1024, 1024}}) {
    compare(tokens, in, out);
  }
}

}  // namespace
}  // namespace deepnet::tools

int main(int argc, char** argv) {
  try {
    deepnet::with_threads(
        0, [&] { deepnet::tools::measure(argc > 1 && argv[1] == std::string_view("--peak")); });
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
