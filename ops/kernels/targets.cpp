// Compiles the kernels once for each instruction set, and finds out at run time which of them this CPU has.

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <tuple>

#include "ops/kernels/int16.hpp"
#include "ops/kernels/kernels.hpp"
#include "ops/kernels/prefetch.hpp"
#include "ops/kernels/workspace.hpp"

#ifndef DEEPNET_UNROLL
#define DEEPNET_UNROLL _Pragma("GCC unroll 32")
// A lambda that handles vectors must be compiled for its caller's instruction set.
#define DEEPNET_LAMBDA __attribute__((always_inline)) HWY_ATTR
// The tiles are arrays of vectors, which needs vectors of a size known when compiling.
// The bits below HWY_AVX3 are later editions of AVX-512, which add nothing that these kernels use.
#define DEEPNET_UNUSED_TARGETS \
  ((HWY_AVX3 - 1) | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#ifdef DEEPNET_SKIPPED_TARGETS
#define HWY_DISABLED_TARGETS (DEEPNET_UNUSED_TARGETS | DEEPNET_SKIPPED_TARGETS)
#else
#define HWY_DISABLED_TARGETS DEEPNET_UNUSED_TARGETS
#endif
#endif

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/targets.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace deepnet::kernels::HWY_NAMESPACE {

#include "ops/kernels/lanes-inl.hpp"
#include "ops/kernels/tile-inl.hpp"
#include "ops/kernels/pack-inl.hpp"
#include "ops/kernels/product-inl.hpp"
#include "ops/kernels/int16_pack-inl.hpp"
#include "ops/kernels/int16_product-inl.hpp"
#include "ops/kernels/softmax-inl.hpp"
#include "ops/kernels/window-inl.hpp"
#include "ops/kernels/short_attention-inl.hpp"
#include "ops/kernels/long_attention-inl.hpp"
#include "ops/kernels/attention-inl.hpp"
#include "ops/kernels/sum-inl.hpp"
#include "ops/kernels/norm-inl.hpp"
#include "ops/kernels/activation-inl.hpp"
#include "ops/kernels/rotation-inl.hpp"
#include "ops/kernels/streams-inl.hpp"
#include "ops/kernels/depth_mix-inl.hpp"
#include "ops/kernels/update-inl.hpp"
#include "ops/kernels/table-inl.hpp"
// clang-format on

Target this_target() {
  return {.name = hwy::TargetName(HWY_TARGET),
          .vector_bits = static_cast<int>(32 * kLanes<float>),
          .floats = table(kMultiplier<float>),
          .doubles = table(kMultiplier<double>),
          .rounding = kMultiplier<float, Precision::bf16>,
          .integers = kIntegerMultiplier<false>,
          .vnni_integers = kIntegerMultiplier<kMayHaveVnni>,
          .spin_multiply_adds = spin_multiply_adds};
}

}  // namespace deepnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace deepnet::kernels {

#if HWY_TARGETS == HWY_STATIC_TARGET  // as in WebAssembly, which then needs none of Highway's compiled code

const std::vector<Target>& targets() {
  static const std::vector<Target> only{HWY_STATIC_DISPATCH(this_target)()};
  return only;
}

#else

HWY_EXPORT(this_target);

const std::vector<Target>& targets() {
  static const std::vector<Target> found = [] {
    std::vector<Target> list;
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::ChosenTarget choice;  // our own, so that other users of Highway in the process keep theirs
      choice.Update(target);
      list.push_back(HWY_DISPATCH_TABLE(this_target)[choice.GetIndex()]());
    }
    return list;
  }();
  return found;
}

#endif

template <>
const Table<float>& fastest() {
  return targets().front().floats;
}
template <>
const Table<double>& fastest() {
  return targets().front().doubles;
}

template <Real T>
const Table<T>& fastest_at(Index width) {
  for (const Target& target : targets()) {
    if (target.vector_bits >= 128 && (width * Index{8 * sizeof(T)} & (target.vector_bits - 1)) == 0)
      return std::get<const Table<T>&>(std::tie(target.floats, target.doubles));
  }
  return fastest<T>();
}
template const Table<float>& fastest_at(Index);
template const Table<double>& fastest_at(Index);

}  // namespace deepnet::kernels
#endif
