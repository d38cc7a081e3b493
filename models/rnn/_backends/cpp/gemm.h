// Small matrix products on one thread: C (m x n) = A (m x k) B (k x n).
//
// B is read, and C written, in whole vectors, so their rows must have room for n rounded up.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "prefetch.h"

namespace seqwgan {

// The tile of C that stays in registers.
constexpr int kTileRows = 6, kTileVectors = kRegisters == 32 ? 4 : 2;
template <class Real>
constexpr int kPanel = kTileVectors * kLanes<Real>;

template <class Real>
struct Left {
  const Real* data;
  Index row_stride, depth_stride;
};

// Read in panels of kPanel columns.
template <class Real>
struct Right {
  const Real* data;
  Index panel_stride, depth_stride;
};

template <class Real>
struct Rows {
  Real* data;
  Index stride;

  SEQWGAN_INLINE Real* operator[](Index row) const { return data + row * stride; }
  Rows from(Index row) const { return {(*this)[row], stride}; }
  Left<Real> left() const { return {data, stride, 1}; }
  Left<Real> left_transposed() const { return {data, 1, stride}; }
  Right<Real> right() const { return {data, kPanel<Real>, stride}; }
};

enum class Mode { kSet, kAdd };

struct PlainProduct {
  template <class Real>
  static SEQWGAN_INLINE Vec<Real> add(Vec<Real> sum, const Real* left, Vec<Real> right) {
    return sum + *left * right;
  }
};

template <class Real, class Product, int kRows, int kVectors>
void multiply_tile(const Left<Real>& a, const Right<Real>& b, const Rows<Real>& c, Index depth,
                   Mode mode, Prefetch& prefetch) {
  Vec<Real> sum[kRows][kVectors] = {};
  const Real *a_column = a.data, *b_row = b.data;
  const Index a_row_stride = a.row_stride, a_step = a.depth_stride, b_step = b.depth_stride;
  const auto accumulate = [&]() SEQWGAN_LAMBDA {
    Vec<Real> right[kVectors];
    SEQWGAN_UNROLL for (int j = 0; j < kVectors; ++j) right[j] = load(b_row + j * kLanes<Real>);
    SEQWGAN_UNROLL for (int i = 0; i < kRows; ++i) {
      SEQWGAN_UNROLL for (int j = 0; j < kVectors; ++j) {
        sum[i][j] = Product::add(sum[i][j], a_column + i * a_row_stride, right[j]);
      }
    }
    a_column += a_step;
    b_row += b_step;
  };
  while (depth > 0) {
    const auto [first, count] = prefetch.take(depth);
    if (count == 0) break;
    for (Index line = 0; line < count; ++line) {
      __builtin_prefetch(first + line * kLineBytes, 0, 2);
      accumulate();
    }
    depth -= count;
  }
  for (; depth > 0; --depth) accumulate();

  Real* c_row = c.data;
  const Index c_stride = c.stride;
  SEQWGAN_UNROLL for (int i = 0; i < kRows; ++i, c_row += c_stride) {
    asm("" : "+r"(c_row));  // or GCC works out every address beforehand, and spills them
    SEQWGAN_UNROLL for (int j = 0; j < kVectors; ++j) {
      Real* to = c_row + j * kLanes<Real>;
      store(to, mode == Mode::kAdd ? sum[i][j] + load(to) : sum[i][j]);
    }
  }
}

template <class Real, class Product, int... kShapes>
constexpr auto tile_table(std::integer_sequence<int, kShapes...>) {
  return std::array{
      &multiply_tile<Real, Product, kShapes / kTileVectors + 1, kShapes % kTileVectors + 1>...};
}

template <class Real, class Product = PlainProduct>
void multiply(Left<Real> a, Right<Real> b, Rows<Real> c, Index m, Index n, Index k, Mode mode,
              Prefetch& prefetch) {
  static constexpr auto kTiles =
      tile_table<Real, Product>(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  if (m == 0) return;
  // Tiles of nearly equal height: a last tile of one row would run at a fraction of the peak.
  const Index tiles = ceil_div(m, kTileRows), height = m / tiles, taller = m % tiles;
  for (Index column = 0; column < n; column += kPanel<Real>, b.data += b.panel_stride) {
    const Index vectors = std::min<Index>(kTileVectors, ceil_div(n - column, kLanes<Real>));
    Left<Real> a_tile = a;
    Rows<Real> c_tile{c.data + column, c.stride};
    for (Index tile = 0; tile < tiles; ++tile) {
      const Index rows = height + (tile < taller);
      kTiles[(rows - 1) * kTileVectors + vectors - 1](a_tile, b, c_tile, k, mode, prefetch);
      a_tile.data += rows * a.row_stride;
      c_tile.data += rows * c.stride;
    }
  }
}

}  // namespace seqwgan
