// Products of float32 matrices whose factors are rounded to bfloat16. The sums stay float32.
//
// One instruction multiplies two neighbours along the depth, and adds both products. So a pair of
// them is kept in the place of one float, and the tiles of gemm.h serve at half the depth.
#pragma once

#include "gemm.h"

namespace seqwgan {

struct PairProduct {
  static SEQWGAN_INLINE Vec<float> add(Vec<float> sum, const float* left, Vec<float> right) {
    std::int32_t pair;
    std::memcpy(&pair, left, sizeof(pair));
    return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_epi32(pair), (__m512bh)right);
  }
};

// Row k of `to` gets the pairs of rows 2k and 2k + 1, in whole vectors. It may be `from`.
inline void pair_rows(Rows<float> to, Rows<float> from, Index rows, Index width) {
  const __m512i in_turn =
      _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,  //
                       23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  for (Index k = 0; k < rows; k += 2) {
    for (Index j = 0; j < width; j += kLanes<float>) {
      const Vec<float> second = k + 1 < rows ? load(from[k + 1] + j) : Vec<float>{};
      const __m512i halves = (__m512i)_mm512_cvtne2ps_pbh(second, load(from[k] + j));
      store(to[k / 2] + j, (Vec<float>)_mm512_permutexvar_epi16(in_turn, halves));
    }
  }
}

inline void pair_columns(Rows<float> to, Rows<float> from, Index rows, Index width) {
  for (Index r = 0; r < rows; ++r) {
    for (Index j = 0; j < width; j += 2 * kLanes<float>) {
      const auto half = [&](Index first) {
        const int count = std::clamp<Index>(width - first, 0, kLanes<float>);
        return Lanes<float, true>{first, count}.load(from[r]);
      };
      store(to[r] + j / 2, (Vec<float>)_mm512_cvtne2ps_pbh(half(j + kLanes<float>), half(j)));
    }
  }
}

// As `ExactProducts` in products.h. The factors are rounded a block at a time, on the stack.
template <Index kMostRows>
struct RoundedProducts {
  static constexpr Index kPairs = 128, kStride = kPairs + kLanes<float>;

  static void prepare(Rows<float> panel, Index depth) {
    pair_rows(panel, panel, depth, kPanel<float>);
  }

  static void by_panels(Rows<float> a, Right<float> b, Rows<float> c, Index m, Index n, Index k,
                        Mode mode, Prefetch& prefetch) {
    alignas(kLineBytes) float block[kMostRows * kStride];
    const Rows<float> pairs{block, kStride};
    for (Index first = 0; first < k; first += 2 * kPairs, mode = Mode::kAdd) {
      const Index depth = std::min(2 * kPairs, k - first);
      pair_columns(pairs, {a.data + first, a.stride}, m, depth);
      multiply<float, PairProduct>(pairs.left(), b, c, m, n, ceil_div(depth, 2), mode, prefetch);
      b.data += kPairs * b.depth_stride;
    }
  }

  static void outer_sum(Rows<float> a, Rows<float> b, Rows<float> c, Index m, Index n, Index k,
                        Mode mode, Prefetch& prefetch) {
    alignas(kLineBytes) float a_block[kMostRows * kStride], b_block[kMostRows * kPanel<float>];
    const Rows<float> left{a_block, kStride}, right{b_block, kPanel<float>};
    for (Index row = 0; row < m; row += kStride) {
      const Index height = std::min(kStride, m - row);
      pair_rows(left, {a.data + row, a.stride}, k, height);
      for (Index column = 0; column < n; column += kPanel<float>) {
        const Index width = std::min<Index>(kPanel<float>, n - column);
        pair_rows(right, {b.data + column, b.stride}, k, width);
        multiply<float, PairProduct>(left.left_transposed(), right.right(),
                                     {c[row] + column, c.stride}, height, width, ceil_div(k, 2),
                                     mode, prefetch);
      }
    }
  }
};

}  // namespace seqwgan
