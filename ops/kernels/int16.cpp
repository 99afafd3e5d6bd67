#include "ops/kernels/int16.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace deepnet::kernels {
namespace {

bool has_vnni([[maybe_unused]] int vector_bits) {
#ifdef __x86_64__
  constexpr unsigned kAvx512Vnni = 1U << 11;
  constexpr unsigned kAvxVnni = 1U << 4;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, vector_bits == 512 ? 0 : 1, &eax, &ebx, &ecx, &edx);
  return vector_bits == 512 ? (ecx & kAvx512Vnni) != 0 : vector_bits == 256 && (eax & kAvxVnni) != 0;
#else
  return false;
#endif
}

std::vector<Int16Unit> find_int16_units() {
  std::vector<Int16Unit> units;
  for (const Target& target : targets()) {
    if (has_vnni(target.vector_bits))
      units.push_back({fmt::format("{} with VNNI", target.name), true, target.vnni_integers});
    units.push_back({target.name, target.vector_bits >= 256, target.integers});
  }
  return units;
}

}  // namespace

const std::vector<Int16Unit>& int16_units() {
  static const std::vector<Int16Unit> units = find_int16_units();
  return units;
}

}  // namespace deepnet::kernels
