// Matrix transposition, which every call needs for its weights or their gradients.
#pragma once

#include "gemm.h"

namespace seqwgan {

// Four rows of four values. Compilers turn the element lists into shuffles.
template <class Real>
SEQWGAN_INLINE void transpose_block(Real* to, Index to_stride, const Real* from, Index stride) {
  typedef Real Four __attribute__((vector_size(4 * sizeof(Real))));
  Four row[4];
  SEQWGAN_UNROLL for (int i = 0; i < 4; ++i) std::memcpy(&row[i], from + i * stride, sizeof(Four));
  SEQWGAN_UNROLL for (int round = 0; round < 2; ++round) {
    const Four a = row[0], b = row[1], c = row[2], d = row[3];
    row[0] = Four{a[0], c[0], a[1], c[1]};
    row[1] = Four{a[2], c[2], a[3], c[3]};
    row[2] = Four{b[0], d[0], b[1], d[1]};
    row[3] = Four{b[2], d[2], b[3], d[3]};
  }
  SEQWGAN_UNROLL for (int i = 0; i < 4; ++i) std::memcpy(to + i * to_stride, &row[i], sizeof(Four));
}

// to[j][i] = from[i][j]
template <class Real>
void transpose(Rows<Real> to, Rows<Real> from, Index rows, Index columns) {
  const Index whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
  constexpr Index kStrip = kLineBytes / sizeof(Real);  // so that each line of `to` is written once
  for (Index first = 0; first < whole_rows; first += kStrip) {
    for (Index j = 0; j < whole_columns; j += 4) {
      for (Index i = first; i < std::min(first + kStrip, whole_rows); i += 4) {
        transpose_block(to[j] + i, to.stride, from[i] + j, from.stride);
      }
    }
  }
  for (Index i = 0; i < rows; ++i) {
    for (Index j = i < whole_rows ? whole_columns : 0; j < columns; ++j) to[j][i] = from[i][j];
  }
}

}  // namespace seqwgan
