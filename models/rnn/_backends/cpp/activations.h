// Vector sigmoid and tanh, accurate to a few units in the last place. NaN stays NaN.
#pragma once

#include <limits>

#include "simd.h"

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "These kernels need IEEE arithmetic. Build them without -ffast-math or -ffinite-math-only."
#endif

namespace seqwgan {

template <class V>
using RealOf = std::decay_t<decltype(V{}[0])>;

template <class V>
SEQWGAN_INLINE V clamp(V x, RealOf<V> low, RealOf<V> high) {
  const V lows = low - V{}, highs = high - V{};
#if defined(__AVX512F__)  // These instructions return their second operand when one is NaN.
  if constexpr (sizeof(low) == 4) return _mm512_min_ps(highs, _mm512_max_ps(lows, x));
#elif defined(__AVX2__)
  if constexpr (sizeof(low) == 4) return _mm256_min_ps(highs, _mm256_max_ps(lows, x));
#endif
  x = x < lows ? lows : x;
  return x > highs ? highs : x;
}

// exp(x) = scale * (1 + excess), where scale is a power of two.
template <class V>
struct Exponential {
  V scale, excess;
};

constexpr double inverse_factorial(int n) { return n < 2 ? 1.0 : inverse_factorial(n - 1) / n; }

// 1/k! + r/(k+1)! + ... up to the term of 1/kLast!.
template <int k, int kLast, class V>
SEQWGAN_INLINE V taylor(V r) {
  constexpr RealOf<V> coefficient = inverse_factorial(k);
  if constexpr (k == kLast) return coefficient - V{};
  else return coefficient + r * taylor<k + 1, kLast>(r);
}

// x / ln 2 must round to an exponent that the type has, or to the next, which gives infinity.
template <class V>
SEQWGAN_INLINE Exponential<V> exponential(V x) {
  using Real = RealOf<V>;
  using Bits = Vec<std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>>;
  constexpr int kMantissa = std::numeric_limits<Real>::digits - 1;
  constexpr int kBias = std::numeric_limits<Real>::max_exponent - 1;
  // Adding this rounds to an integer and leaves the biased exponent in the lowest bits.
  constexpr Real kRounder = Real(3 * (std::uint64_t(1) << (kMantissa - 1)) + kBias);
  constexpr Real kLn2High = 0.693145751953125, kLn2Low = 1.42860682030941723212e-6;

  const V rounded = x * Real(1.44269504088896340736) + kRounder;
  const V n = rounded - kRounder;
  const V r = x - n * kLn2High - n * kLn2Low;
  return {(V)((Bits)rounded << kMantissa), r * taylor<1, sizeof(Real) == 4 ? 7 : 13>(r)};
}

template <class V>
SEQWGAN_INLINE V sigmoid(V x) {
  // Beyond this limit the exponential is infinite, and the result exactly zero.
  constexpr RealOf<V> kOverflow = sizeof(RealOf<V>) == 4 ? 88.7 : 709.7;
  const auto e = exponential(clamp(-x, -80, kOverflow));
  return 1 / (1 + e.scale * (1 + e.excess));
}

template <class V>
SEQWGAN_INLINE V tanh(V x) {
  const auto e = exponential(clamp(x + x, -40, 40));
  const V expm1 = e.scale * e.excess + (e.scale - 1);  // keeps the digits of a tiny x
  return expm1 / (expm1 + 2);
}

}  // namespace seqwgan
