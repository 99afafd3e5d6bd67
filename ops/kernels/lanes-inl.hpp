// Vector helpers for the kernels. Like every *-inl.hpp file, targets.cpp includes it once for each target.

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;
template <typename T>
constexpr Index kLanes = static_cast<Index>(hn::MaxLanes(Tag<T>()));

/// A number that a generic lambda can use as a constant.
template <int N>
constexpr std::integral_constant<int, N> kConstant;

template <typename T>
HWY_INLINE Vector<T> splat(T x) {
  return hn::Set(Tag<T>(), x);
}
template <typename T>
HWY_INLINE T lane_sum(Vector<T> x) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), x));
}

/// 0, 1, 2, ... Highway's Iota fills the stack a number at a time, at every call.
template <typename D>
HWY_INLINE hn::Vec<D> lane_numbers(D tag) {
  static constexpr hn::TFromD<D> kNumbers[kMostLanes] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                         8, 9, 10, 11, 12, 13, 14, 15};
  return hn::LoadU(tag, kNumbers);
}

/// Calls body(count). Where the count is one of `Usual`, it is a constant, which unrolls the loops of a
/// narrow model. Only floats repay the time to compile that.
template <typename T, int... Usual, typename Body>
HWY_INLINE void with_constant(Index count, const Body& body) {
  if constexpr (std::is_same_v<T, float> && kLanes<T> != 1 && ((Usual % kLanes<T> == 0) && ...)) {
    if (((count == Usual && (body(kConstant<Usual>), true)) || ...)) return;
  }
  body(count);
}

/// Zero in place of what is below `least`, on WebAssembly. Other targets have a mode that flushes subnormal
/// numbers, and so need nothing: see with_threads.
template <typename T>
HWY_INLINE Vector<T> flushed(Vector<T> x, T least = std::numeric_limits<T>::min()) {
  if constexpr (HWY_ARCH_WASM) return hn::IfThenZeroElse(hn::Lt(hn::Abs(x), splat(least)), x);
  return x;
}

/// Access to a whole vector.
template <typename T>
struct Whole {
  static constexpr Index size() { return kLanes<T>; }
  HWY_INLINE Vector<T> load(const T* from) const { return hn::LoadU(Tag<T>(), from); }
  HWY_INLINE void store(Vector<T> x, T* to) const { hn::StoreU(x, Tag<T>(), to); }
  HWY_INLINE Vector<T> valid_or(Vector<T> x, T /*filler*/) const { return x; }
};

/// Access to the last few numbers of a row, through the stack. The other lanes load as zero.
template <typename T>
struct Tail {
  Index count;
  Index size() const { return count; }
  HWY_INLINE Vector<T> load(const T* from) const {
    T lanes[kLanes<T>] = {};
    std::copy_n(from, std::min(count, kLanes<T>), lanes);
    return hn::LoadU(Tag<T>(), lanes);
  }
  HWY_INLINE void store(Vector<T> x, T* to) const {
    T lanes[kLanes<T>];
    hn::StoreU(x, Tag<T>(), lanes);
    std::copy_n(lanes, std::min(count, kLanes<T>), to);
  }
  HWY_INLINE Vector<T> valid_or(Vector<T> x, T filler) const {
    return hn::IfThenElse(hn::FirstN(Tag<T>(), count), x, splat(filler));
  }
};

/// Calls body(access, i) for i = 0, lanes, 2·lanes, ... below `count`.
template <typename T, typename Body>
HWY_INLINE void for_vectors(Index count, const Body& body) {
  Index i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) body(Whole<T>(), i);
  if (HWY_UNLIKELY(i < count)) body(Tail<T>{count - i}, i);
}
template <typename T, int N, typename Body>
HWY_INLINE void for_vectors(std::integral_constant<int, N> /*count*/, const Body& body) {
  static_assert(N % kLanes<T> == 0);
  DEEPNET_UNROLL for (Index i = 0; i < N; i += kLanes<T>) body(Whole<T>(), i);
}

/// Σ x·y in T, which is exact enough for a head or a row.
template <typename T>
HWY_INLINE T short_dot(Index count, const T* x, const T* y) {
  Vector<T> sum = splat(T{0});
  for_vectors<T>(
      count, [&](auto io, Index i) DEEPNET_LAMBDA { sum = hn::MulAdd(io.load(x + i), io.load(y + i), sum); });
  return lane_sum<T>(sum);
}

/// exp(x) for x ≤ 0. Highway's turns NaN into 0, which would hide a diverged model, and for float it spends
/// half its time on a range that a softmax never has.
template <typename T>
HWY_INLINE Vector<T> exp_keeping_nan(Vector<T> x) {
  if constexpr (std::is_same_v<T, double>) {
    return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(Tag<T>(), x));
  } else {
    // x = n·ln 2 + r. Adding 1.5·2²³ rounds, and leaves n + 127 in the low bits, ready to be an exponent.
    const Vector<T> rounder = splat(0x1.8p23F + 127);
    const Vector<T> shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
    const Vector<T> n = hn::Sub(shifted, rounder);
    const Vector<T> r = hn::MulAdd(n, splat(2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
    Vector<T> series = splat(1.0F / 720);  // Taylor's, within 2e-7 for |r| ≤ ½ ln 2
    DEEPNET_UNROLL for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) series =
        hn::MulAdd(series, r, splat(term));
    const auto power = hn::ShiftLeft<23>(hn::BitCast(hn::Rebind<std::uint32_t, Tag<T>>(), shifted));
    return hn::IfThenZeroElse(hn::Lt(x, splat(-87.0F)), hn::Mul(series, hn::BitCast(Tag<T>(), power)));
  }
}

/// 2ˣ for x ≤ 0, which takes four steps fewer than exp(x).
template <typename T>
HWY_INLINE Vector<T> exp2_keeping_nan(Vector<T> x) {
  if constexpr (std::is_same_v<T, double>) {
    return exp_keeping_nan<T>(hn::Mul(x, splat(std::numbers::ln2)));
  } else {
    const Vector<T> rounder = splat(0x1.8p23F + 127);
    const Vector<T> shifted = hn::Add(x, rounder);
    const Vector<T> r = hn::Sub(x, hn::Sub(shifted, rounder));
    Vector<T> series = splat(0.00132647352F);  // fitted, within 1e-7 for |r| ≤ ½
    DEEPNET_UNROLL for (const float term : {0.00967151753F, 0.0555073377F, 0.24022242F, 0.693146978F, 1.0F})
        series = hn::MulAdd(series, r, splat(term));
    const auto power = hn::ShiftLeft<23>(hn::BitCast(hn::Rebind<std::uint32_t, Tag<T>>(), shifted));
    return hn::IfThenZeroElse(hn::Lt(x, splat(-125.0F)), hn::Mul(series, hn::BitCast(Tag<T>(), power)));
  }
}

/// Max would lose a NaN.
template <typename T>
HWY_INLINE Vector<T> relu_keeping_nan(Vector<T> x) {
  return hn::IfThenZeroElse(hn::Lt(x, splat(T{0})), x);
}

/// Σ x·y in double, lane by lane.
template <typename T>
struct WideSum {
  Vector<double> low;
  Vector<double> high;

  // Written out, because an implicit constructor is not compiled for the target.
  HWY_INLINE WideSum() : low(splat(0.0)), high(splat(0.0)) {}

  HWY_INLINE void add(Vector<T> x, Vector<T> y) {
    if constexpr (std::is_same_v<T, double>) {
      low = hn::MulAdd(x, y, low);
    } else {
      const Tag<double> wide;
#if HWY_TARGET == HWY_SCALAR
      low = hn::MulAdd(hn::PromoteTo(wide, x), hn::PromoteTo(wide, y), low);
#else
      const hn::Half<Tag<T>> half;
      low = hn::MulAdd(hn::PromoteTo(wide, hn::LowerHalf(half, x)),
                       hn::PromoteTo(wide, hn::LowerHalf(half, y)), low);
      high = hn::MulAdd(hn::PromoteTo(wide, hn::UpperHalf(half, x)),
                        hn::PromoteTo(wide, hn::UpperHalf(half, y)), high);
#endif
    }
  }
  HWY_INLINE double total() const { return lane_sum<double>(hn::Add(low, high)); }
};
