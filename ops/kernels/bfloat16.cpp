// Compiles the products for x86's two kinds of bfloat16 instruction, and finds out which this CPU has.
// Highway has neither, so these are written in intrinsics.

#include "ops/kernels/bfloat16.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#include <hwy/base.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ops/kernels/prefetch.hpp"
#include "ops/kernels/workspace.hpp"

#define DEEPNET_UNROLL _Pragma("GCC unroll 32")

HWY_PUSH_ATTRIBUTES("avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512bf16,amx-tile,amx-bf16")
namespace deepnet::kernels::pairs {

// clang-format off
#include "ops/kernels/bfloat16_pack-inl.hpp"
#include "ops/kernels/bfloat16_product-inl.hpp"
#include "ops/kernels/bfloat16_tiles-inl.hpp"
// clang-format on

}  // namespace deepnet::kernels::pairs
HWY_POP_ATTRIBUTES

namespace deepnet::kernels {
namespace {

/// Linux lets a process use AMX only after it has asked, because the tiles enlarge its signal frames.
bool may_use_amx() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;
  constexpr unsigned kAmxBf16 = 1U << 22;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  return (edx & kAmxBf16) != 0 && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

std::vector<Bfloat16Unit> find_units() {
  std::vector<Bfloat16Unit> units;
  if (!__builtin_cpu_supports("avx512bf16")) return units;
  if (may_use_amx()) units.push_back({"AMX", true, {pairs::amx_product, pairs::packed_bytes, pairs::pack_b}});
  // vdpbf16ps has twice the float32 peak on Zen 4 and Zen 5, and half of it on Xeons.
  const bool amd = __builtin_cpu_is("amd");
  units.push_back({"AVX512-BF16", amd, {pairs::vector_product, pairs::packed_bytes, pairs::pack_b}});
  return units;
}

}  // namespace
}  // namespace deepnet::kernels
#endif

const std::vector<deepnet::kernels::Bfloat16Unit>& deepnet::kernels::bfloat16_units() {
#ifdef __x86_64__
  static const std::vector<Bfloat16Unit> units = find_units();
#else
  static const std::vector<Bfloat16Unit> units;
#endif
  return units;
}
