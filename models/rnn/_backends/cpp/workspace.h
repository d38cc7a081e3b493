// Scratch memory, cut from one block that the caller lends.
#pragma once

#include "gemm.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace seqwgan {

// With a null block it hands out null pointers and only counts, which tells the caller how much
// to lend.
class Workspace {
 public:
  explicit Workspace(char* block) : block_(block) {}
  Workspace(const Workspace&) = delete;

  Index bytes() const { return used_; }

  template <class Real>
  Real* take(Index count) {
    const Index start = used_, size = count * sizeof(Real);
    used_ += round_up(size, kLineBytes) + kLineBytes;
    if (!block_) return nullptr;
#if defined(__SANITIZE_ADDRESS__)
    ASAN_POISON_MEMORY_REGION(block_ + start + size, used_ - start - size);
#endif
    return reinterpret_cast<Real*>(block_ + start);
  }

  // The stride is an odd number of cache lines, so that a column spreads over all cache sets.
  template <class Real>
  Rows<Real> rows(Index count, Index width) {
    constexpr Index kLine = kLineBytes / sizeof(Real);
    const Index stride = (ceil_div(width, kLine) | 1) * kLine;
    return {take<Real>(count * stride), stride};
  }

#if defined(__SANITIZE_ADDRESS__)
  ~Workspace() {
    if (block_) ASAN_UNPOISON_MEMORY_REGION(block_, used_);
  }
#endif

 private:
  char* block_;
  Index used_ = 0;
};

}  // namespace seqwgan
